package bus

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	defaultPingInterval = time.Second
	// silentPings is for how many intervals nothing may arrive.
	silentPings = 7
	// maxPingsOut is for a connection that carries data but is far behind. The client's own check counts
	// only answers to pings, which wait behind all else on a slow link, so it cannot be made quick.
	maxPingsOut = 120
	// connectTimeout is for each address of each server.
	connectTimeout = 2 * time.Second
)

var errSilent = errors.New("it fell silent")

// dropWhenSilent gives the options by which a connection ends once nothing at all arrives on it.
func dropWhenSilent(pingInterval time.Duration) []nats.Option {
	return []nats.Option{nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(maxPingsOut), nats.SetCustomDialer(watchingDialer{pingInterval})}
}

type watchingDialer struct{ interval time.Duration }

func (d watchingDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, connectTimeout)
	if err != nil {
		return nil, err
	}
	return watch(conn, d.interval), nil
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
		return errSilent
	}
	return err
}

func (c *watchedConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
