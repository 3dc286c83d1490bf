// Package link is a TCP relay on loopback that stands for a bad network between a client and a test's server.
package link

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Link relays connections until the test ends.
type Link struct {
	// Address is where clients connect.
	Address string

	silences, accepted, open, bytesPerSecond atomic.Int64
}

// To starts a relay to HOST:PORT.
func To(t testing.TB, target string) *Link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &Link{Address: listener.Addr().String()}
	ended := make(chan struct{})
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			born := l.silences.Load()
			l.accepted.Add(1)
			relays.Go(func() { l.relay(near, target, born, ended) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		close(ended)
		relays.Wait()
	})
	return l
}

// Silence makes the open connections swallow everything, even their end. New ones work.
func (l *Link) Silence() { l.silences.Add(1) }

// Throttle limits each direction of each connection.
func (l *Link) Throttle(bytesPerSecond int) { l.bytesPerSecond.Store(int64(bytesPerSecond)) }

// Accepted counts the connections that there have been.
func (l *Link) Accepted() int { return int(l.accepted.Load()) }

// Open counts the connections that their clients have not closed.
func (l *Link) Open() int { return int(l.open.Load()) }

func (l *Link) relay(near net.Conn, target string, born int64, ended <-chan struct{}) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	l.open.Add(1)
	go func() {
		l.pump(near, far, born)
		l.open.Add(-1)
	}()
	go l.pump(far, near, born)
	<-ended
}

func (l *Link) pump(from, to net.Conn, born int64) {
	buffer := make([]byte, 16<<10)
	for {
		count, err := from.Read(buffer)
		if rate := l.bytesPerSecond.Load(); rate > 0 {
			time.Sleep(time.Duration(count) * time.Second / time.Duration(rate))
		}
		if l.silences.Load() == born {
			_, _ = to.Write(buffer[:count]) // The other pump sees that side's end.
			if err != nil {
				_ = to.Close()
			}
		}
		if err != nil {
			_ = from.Close()
			return
		}
	}
}
