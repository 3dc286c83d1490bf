package service

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pipes is a network without buffers, on which the clock can be fake.
type pipes struct {
	net.Listener
	t       *testing.T
	dialled chan net.Conn
	open    atomic.Int64
}

type countedConn struct {
	net.Conn
	closed atomic.Bool
	open   *atomic.Int64
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return c.Conn.Close()
}

func (p *pipes) Accept() (net.Conn, error) {
	conn, open := <-p.dialled
	if !open {
		return nil, net.ErrClosed
	}
	p.open.Add(1)
	return &countedConn{Conn: conn, open: &p.open}, nil
}

func (p *pipes) Close() error {
	close(p.dialled)
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{} }

// send opens a connection, and returns once the server has done all that it can with a text.
func (p *pipes) send(text string) net.Conn {
	near, far := net.Pipe()
	p.t.Cleanup(func() { near.Close() })
	p.dialled <- far
	if text != "" {
		_, err := io.WriteString(near, text)
		require.NoError(p.t, err)
	}
	synctest.Wait()
	return near
}

func requestFor(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n" }

func bodyFrom(conn io.Reader) (string, error) {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

var longAnswer = strings.Repeat("x", 1<<20)

func servePipes(t *testing.T) *pipes {
	p, mux, answer := &pipes{t: t, dialled: make(chan net.Conn)}, http.NewServeMux(), []byte(longAnswer)
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	mux.HandleFunc("/long", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer) })
	mux.HandleFunc("/brief", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, http.NewResponseController(w).SetWriteDeadline(time.Now().Add(3*clientTimeout)))
		_, _ = w.Write(answer)
	})
	mux.HandleFunc("/stream", func(w http.ResponseWriter, request *http.Request) {
		for i := range 3 {
			time.Sleep(time.Minute)
			assert.NoError(t, request.Context().Err())
			fmt.Fprint(w, i)
			assert.NoError(t, http.NewResponseController(w).Flush())
		}
	})
	go func() {
		assert.NoError(t, serveHTTP(t.Context(), p, mux, slog.New(slog.DiscardHandler), func(ctx context.Context) { <-ctx.Done() }))
	}()
	return p
}

func TestClientsThatOnlyWaitAreBoundedAndKeepNobodyOut(t *testing.T) {
	waiters := []string{"", "GET /long HT", requestFor("/long"), requestFor("/healthz"), "POST /healthz HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n"}
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t)
		stream := p.send(requestFor("/stream"))
		for i := range maxClients + 100 {
			if conn := p.send(waiters[i%len(waiters)]); i%(2*len(waiters)) == 3 {
				_, err := bodyFrom(conn) // and then it is idle
				require.NoError(t, err)
			}
		}
		assert.EqualValues(t, maxClients, p.open.Load())
		body, err := bodyFrom(p.send(requestFor("/healthz")))
		require.NoError(t, err)
		assert.Equal(t, "ok", body)

		// A request that never ends is waited for, and then so is the taking of its answer.
		time.Sleep(2*clientTimeout + time.Second)
		assert.EqualValues(t, 1, p.open.Load())
		body, err = bodyFrom(stream)
		require.NoError(t, err)
		assert.Equal(t, "012", body, "the oldest connection was being served, and outlasted every limit")
	})
}

type slowReader struct{ io.Reader }

func (s slowReader) Read(into []byte) (int, error) {
	time.Sleep(time.Second)
	return s.Reader.Read(into[:min(len(into), writeStep/4)])
}

func TestASlowClientIsServedUnlessTheHandlerSetsADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := servePipes(t)
		read := func(path string) (string, error) {
			return bodyFrom(bufio.NewReaderSize(slowReader{p.send(requestFor(path))}, writeStep))
		}
		body, err := read("/long")
		require.NoError(t, err)
		assert.Len(t, body, len(longAnswer))
		_, err = read("/brief")
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}
