package jupyter

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"
)

const (
	// shellPatience is how long an idle kernel has to answer, and shellsTimeout how long all of a server's have.
	shellPatience = 5 * time.Second
	shellsTimeout = 15 * time.Second
	shellsAtOnce  = 16
)

var (
	errShellBusy = errors.New("the shell does not answer")
	errNoShell   = errors.New("there is no channel to the kernel")
)

// askShells finds a kernel that Jupyter lists as idle although it runs a cell, as it does after any side request.
func (e Endpoint) askShells(ctx context.Context, kernels []session) (busy, connected bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, shellsTimeout)
	defer cancel()
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(shellsAtOnce)
	var reached atomic.Bool
	for _, kernel := range kernels {
		asking.Go(func() error {
			if err := e.askShell(ctx, kernel.ID); !errors.Is(err, errNoShell) {
				reached.Store(true)
				return err
			}
			return nil
		})
	}
	if err = asking.Wait(); errors.Is(err, errShellBusy) {
		return true, true, nil
	}
	return false, reached.Load(), err
}

// askShell sends kernel_info_request to the main shell. That runs no code, and waits behind any cell.
func (e Endpoint) askShell(ctx context.Context, id string) error {
	patience, cancel := context.WithTimeout(ctx, shellPatience)
	defer cancel()
	failed := func(err error) error {
		if ctx.Err() == nil && patience.Err() != nil {
			return errShellBusy
		}
		return fmt.Errorf("asking a kernel: %w", unanswered(err))
	}
	// A session of its own leaves the user's connections open.
	session, header := rand.Text(), http.Header{}
	e.authorize(header)
	address := e.Base + "api/kernels/" + url.PathEscape(id) + "/channels?no_track_activity=1&session_id=" + session
	channel, response, err := websocket.Dial(patience, address, &websocket.DialOptions{HTTPClient: e.Client, HTTPHeader: header, Host: e.Host}) //nolint:bodyclose // Dial does
	switch {
	case err == nil:
	case response == nil:
		return failed(err)
	case response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusOK:
		// The kernel has gone, or the server only imitates Jupyter's list of kernels.
		return errNoShell
	default:
		return fmt.Errorf("asking a kernel: %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	defer channel.CloseNow() //nolint:errcheck // the answer is in
	channel.SetReadLimit(maxReply)

	empty := struct{}{}
	err = wsjson.Write(patience, channel, map[string]any{
		"channel": "shell", "parent_header": empty, "metadata": empty, "content": empty,
		"header": map[string]string{
			"msg_id": session, "msg_type": "kernel_info_request", "session": session, "username": "tidemark",
			"date": time.Now().UTC().Format(time.RFC3339Nano), "version": "5.3",
		},
	})
	for err == nil {
		var text []byte
		var message struct {
			Channel string
			Parent  struct {
				ID string `json:"msg_id"`
			} `json:"parent_header"`
		}
		// Other clients' traffic comes too, some of it binary.
		if _, text, err = channel.Read(patience); json.Unmarshal(text, &message) == nil && message.Channel == "shell" && message.Parent.ID == session {
			return nil
		}
	}
	return failed(err)
}
