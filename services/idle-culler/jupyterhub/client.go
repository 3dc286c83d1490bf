package jupyterhub

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/credentials"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	maxReply   = 64 << 20
	maxPages   = 10_000
	maxMessage = 200
	// maxClockLag is how far the hub's clock may be behind. All that it lags by would pass for idle time.
	maxClockLag = time.Minute
)

var errNotAHub = errors.New("the reply is not what the API of JupyterHub 2.0 or later sends: does the URL end in /hub/api?")

// statusError is a reply that is no success.
type statusError struct {
	code    int
	message string
}

func (e *statusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("the hub answered %d %s: %s", e.code, http.StatusText(e.code), e.message), ": ")
}

func resultOf(err error) state.Result {
	var status *statusError
	switch {
	case err == nil:
		return state.Done
	case errors.As(err, &status) && status.code < http.StatusInternalServerError:
		return state.Refused
	default:
		return state.Unknown
	}
}

// token is read for each request, so that a rotated file takes effect at once.
func (h *Hub) token() (string, error) {
	if h.options.TokenFile != "" {
		return credentials.Token(h.options.TokenFile)
	}
	return credentials.TokenIn(os.Getenv(h.options.TokenEnv), "$"+h.options.TokenEnv)
}

func (h *Hub) loadTLS() (*tls.Config, error) {
	authorities, err := credentials.Authorities(h.options.CAFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
	if h.options.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(h.options.CertFile, h.options.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// call sends one request to the hub's API, and decodes the reply if there is somewhere to put it.
func (h *Hub) call(ctx context.Context, method, path string, body, into any) error {
	token, err := h.token()
	if err != nil {
		return err
	}
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, h.options.RequestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, h.options.URL+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "token "+token)
	request.Header.Set("Accept", "application/jupyterhub-pagination+json")
	sent := time.Now()
	got := h.exchange(request, encoded)
	switch {
	case got.code == 0:
		return got.err
	case got.code >= http.StatusMultipleChoices:
		var problem struct{ Message string }
		_ = json.Unmarshal(got.body, &problem) // a page that is no JSON has no message
		message := strings.ReplaceAll(problem.Message, token, "[token]")
		return &statusError{got.code, strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")}
	case into == nil:
		return nil
	case got.err != nil:
		return fmt.Errorf("reading the hub's reply: %w", got.err)
	case len(got.body) > maxReply:
		return fmt.Errorf("the hub's reply is larger than %d MiB", maxReply>>20)
	case json.Unmarshal(got.body, into) != nil:
		return errNotAHub
	}
	if date, err := http.ParseTime(got.header.Get("Date")); err == nil && sent.Sub(date) > maxClockLag {
		return errors.New("the hub's clock is more than a minute behind, so its times cannot be judged")
	}
	return nil
}

// eachPage visits a whole list. The link to the next page is not followed, since it may name another host.
func eachPage[Items any](ctx context.Context, h *Hub, path string, query url.Values, visit func(Items)) error {
	offset := 0
	for range maxPages {
		query.Set("offset", strconv.Itoa(offset))
		query.Set("limit", strconv.Itoa(h.options.PageSize))
		var page struct {
			Items      *Items
			Pagination struct{ Next *struct{ Offset int } } `json:"_pagination"`
		}
		if err := h.call(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &page); err != nil {
			return err
		}
		if page.Items == nil {
			return errNotAHub
		}
		visit(*page.Items)
		switch next := page.Pagination.Next; {
		case next == nil:
			return nil
		case next.Offset <= offset:
			return errors.New("the hub's pages do not advance")
		default:
			offset = next.Offset
		}
	}
	return fmt.Errorf("the hub's list has more than %d pages", maxPages)
}
