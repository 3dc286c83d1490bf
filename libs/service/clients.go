package service

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
)

const (
	maxClients = 512
	// sendBuffer bounds what the kernel holds for a client, which would else be megabytes. Linux doubles it.
	sendBuffer = 128 << 10
	// writeStep is the least that a client must take within clientTimeout.
	writeStep = 32 << 10
)

// clients bounds the open connections. It makes room for a new one instead of refusing it, or clients that
// only wait would keep out the kubelet's probes.
type clients struct {
	net.Listener
	mu sync.Mutex
	// open is in the order of their last requests.
	open []*client
}

func (l *clients) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if tcp, is := conn.(*net.TCPConn); is {
		_ = tcp.SetWriteBuffer(sendBuffer) // It fails only for a client that has gone.
	}
	c := &client{Conn: conn, of: l}
	if oldest := l.admit(c); oldest != nil {
		oldest.drop()
	}
	return c, nil
}

// admit returns the client that must go, if any: the first that keeps the server waiting, or else the first.
func (l *clients) admit(c *client) (oldest *client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) == maxClients {
		at := max(0, slices.IndexFunc(l.open, func(c *client) bool { return !c.served.Load() || c.writing.Load() }))
		oldest = l.open[at]
		l.open = slices.Delete(l.open, at, at+1)
	}
	l.open = append(l.open, c)
	return oldest
}

// remove takes a client out of the order, and with again puts it at the end.
func (l *clients) remove(c *client, again bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.Index(l.open, c); at >= 0 {
		l.open = slices.Delete(l.open, at, at+1)
		if again {
			l.open = append(l.open, c)
		}
	}
}

// client is a connection whose writes must make progress.
type client struct {
	net.Conn
	of *clients
	// served is true while a handler runs.
	served, writing atomic.Bool
	// deadline is the handler's own for writes, or nil.
	deadline atomic.Pointer[time.Time]
}

func (c *client) SetWriteDeadline(at time.Time) error {
	c.deadline.Store(&at)
	return c.Conn.SetWriteDeadline(at)
}

func (c *client) Write(data []byte) (written int, err error) {
	c.writing.Store(true)
	defer c.writing.Store(false)
	for step := range slices.Chunk(data, writeStep) {
		deadline := time.Now().Add(clientTimeout)
		if own := c.deadline.Load(); own != nil {
			deadline = alarms.Earliest(deadline, *own)
		}
		_ = c.Conn.SetWriteDeadline(deadline) // If it fails, so does the write.
		n, err := c.Conn.Write(step)
		written += n
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.drop()
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite lets net/http end an answer before the rest of a refused request resets the connection.
func (c *client) CloseWrite() error {
	if tcp, is := c.Conn.(*net.TCPConn); is {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *client) Close() error {
	c.of.remove(c, false)
	return c.Conn.Close()
}

// drop resets a connection that is being written to. After a plain close, the kernel would keep what the client has not taken.
func (c *client) drop() {
	if tcp, is := c.Conn.(*net.TCPConn); is && c.writing.Load() {
		_ = tcp.SetLinger(0)
	}
	_ = c.Close()
}

type clientKey struct{}

func withClient(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, clientKey{}, conn)
}

func markServed(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		c := request.Context().Value(clientKey{}).(*client)
		c.of.remove(c, true)
		c.served.Store(true)
		defer c.served.Store(false)
		handler.ServeHTTP(w, request)
	})
}
