// Package natswatch ends a connection to NATS that has fallen silent. It is here, and not in libs,
// because the package consumer uses it too.
package natswatch

import (
	"cmp"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	pingInterval = time.Second
	// silentPings is for how many intervals nothing may arrive.
	silentPings = 7
	// maxPingsOut is for a connection that carries data but is far behind. The client's own check counts
	// only answers to pings, which wait behind all else on a slow link, so it cannot be made quick.
	maxPingsOut = 120
)

// ErrSilent is the last error of a connection that was ended here.
var ErrSilent = errors.New("it fell silent")

// Options surrounds a caller's options with those that end a connection on which nothing at all
// arrives. The caller's may change the interval of pings, and with it how long that takes.
func Options(callers ...nats.Option) []nats.Option {
	options := append([]nats.Option{nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(maxPingsOut)}, callers...)
	return append(options, func(o *nats.Options) error {
		if o.PingInterval <= 0 {
			return nil
		}
		inner := o.CustomDialer
		if inner == nil {
			inner = cmp.Or(o.Dialer, &net.Dialer{Timeout: cmp.Or(o.Timeout, nats.DefaultTimeout)})
		}
		o.CustomDialer = dialer{inner, o.PingInterval}
		return nil
	})
}

type dialer struct {
	inner    nats.CustomDialer
	interval time.Duration
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := d.inner.Dial(network, address)
	if err != nil {
		return nil, err
	}
	return watch(conn, d.interval), nil
}

// SkipTLSHandshake passes on the word of a caller's dialer that does its own TLS.
func (d dialer) SkipTLSHandshake() bool {
	inner, says := d.inner.(interface{ SkipTLSHandshake() bool })
	return says && inner.SkipTLSHandshake()
}

// watchedConn closes itself after a silence, which also frees a write that is stuck.
type watchedConn struct {
	net.Conn
	heard, silent atomic.Bool
	closed        chan struct{}
	closing       sync.Once
}

func watch(conn net.Conn, interval time.Duration) *watchedConn {
	c := &watchedConn{Conn: conn, closed: make(chan struct{})}
	go func() {
		// Counting waits, not time, keeps a process that was frozen from blaming the network.
		for quiet := 0; quiet < silentPings; {
			select {
			case <-c.closed:
				return
			case <-time.After(interval):
			}
			if quiet++; c.heard.Swap(false) {
				quiet = 0
			}
		}
		c.silent.Store(true)
		_ = c.Close()
	}()
	return c
}

func (c *watchedConn) Read(into []byte) (int, error) {
	count, err := c.Conn.Read(into)
	if count > 0 {
		c.heard.Store(true)
	}
	return count, c.blame(err)
}

func (c *watchedConn) Write(data []byte) (int, error) {
	count, err := c.Conn.Write(data)
	return count, c.blame(err)
}

func (c *watchedConn) blame(err error) error {
	if err != nil && c.silent.Load() {
		return ErrSilent
	}
	return err
}

func (c *watchedConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
