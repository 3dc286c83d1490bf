package jupyterhub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// maxTries bounds how often one request is sent.
const maxTries = 3

var errSilent = errors.New("the connection fell silent, although the hub answers on a new one")

// patience says when a connection is suspected of having fallen silent.
type patience struct {
	// quiet is for a request that is safe to repeat, and deletion for one that is not.
	quiet, deletion time.Duration
	// grace lets a hub that was only busy send the reply that it owed.
	grace time.Duration
}

// A hub may hold its reply to a stop for ten seconds.
var defaultPatience = patience{quiet: 7 * time.Second, deletion: 12 * time.Second, grace: time.Second}

// reply has no code if the hub was not reached, and may have an error about its body either way.
type reply struct {
	code   int
	header http.Header
	body   []byte
	err    error
}

// exchange gets the reply to a request, within the request's context.
//
// HTTP/1.1 has no ping, so a slow hub is told from a dead connection by whether the hub answers on
// another. The request is then sent again, and the first reply counts. A deletion is given up
// instead, since what it would delete may have come into use.
func (h *Hub) exchange(request *http.Request, body []byte) reply {
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	client, wait := h.client, h.patience.quiet
	if request.Method == http.MethodDelete {
		wait = h.patience.deletion
	}
	quiet := time.NewTimer(wait)
	defer quiet.Stop()
	replies, passedOver := make(chan reply, maxTries), make(chan bool, 1)
	try := func() { replies <- send(client, request.Clone(ctx), body, func() { quiet.Reset(wait) }) }
	go try()
	for tries, failed := 1, 0; ; {
		select {
		case got := <-replies:
			if failed++; got.err == nil || failed == tries {
				return got
			}
		case <-quiet.C:
			go func() {
				select {
				case passedOver <- h.answersOthers(ctx, client):
				case <-ctx.Done():
				}
			}()
		case passed := <-passedOver:
			switch {
			case !passed:
				quiet.Reset(h.patience.grace)
			case request.Method == http.MethodDelete:
				return reply{err: errSilent}
			case tries < maxTries:
				tries++
				quiet.Reset(wait)
				go try()
			}
		}
	}
}

// answersOthers asks for the hub's version, which costs it nothing and needs no token.
func (h *Hub) answersOthers(ctx context.Context, client *http.Client) bool {
	asking, cancel := context.WithTimeout(ctx, h.patience.quiet)
	defer cancel()
	client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(asking, http.MethodGet, h.options.URL+"/", nil)
	if err != nil || send(client, request, nil, func() {}).code == 0 {
		return false
	}
	select {
	case <-time.After(h.patience.grace):
		return true
	case <-ctx.Done():
		return false
	}
}

func send(client *http.Client, request *http.Request, body []byte, heard func()) reply {
	if len(body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{err: fmt.Errorf("the hub is unreachable: %w", errors.Unwrap(err))}
	}
	defer response.Body.Close()
	got := reply{code: response.StatusCode, header: response.Header}
	got.body, got.err = io.ReadAll(io.LimitReader(notingReader{response.Body, heard}, maxReply+1))
	return got
}

// notingReader tells of each read, so that a reply that comes slowly is not taken for silence.
type notingReader struct {
	io.Reader
	note func()
}

func (r notingReader) Read(into []byte) (int, error) {
	r.note()
	return r.Reader.Read(into)
}
