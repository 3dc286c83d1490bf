package lab

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// Direction is a way along a Link, as its client sees it.
type Direction int

// The directions.
const (
	Outbound Direction = 1 << iota
	Inbound
	BothWays = Outbound | Inbound
)

// A link holds up to packetsHeld reads of packetSize for each direction of a connection, and then stops reading.
const packetSize, packetsHeld = 32 << 10, 1024

// Link is the network between one client and the servers of one kind. It relays TCP, and can be cut or
// slowed. A cut is silent: nothing is refused or reset. As with TCP's retransmissions, what was sent
// meanwhile arrives once the link is mended, and so does the news that its sender has closed.
type Link struct {
	lifetime context.Context
	end      context.CancelFunc
	relays   sync.WaitGroup
	hits     atomic.Int64

	mutex sync.Mutex
	cut   Direction
	delay time.Duration
	// changed is closed and replaced with each change.
	changed chan struct{}
}

// NewLink returns a link that leads nowhere yet.
func NewLink() *Link {
	l := &Link{changed: make(chan struct{})}
	l.lifetime, l.end = context.WithCancel(context.Background())
	return l
}

// ToStores returns URLs, separated by commas, that reach the stores through the link.
func (l *Link) ToStores(stores ...*Store) (string, error) {
	var urls []string
	for _, store := range stores {
		address, err := l.to(store.address)
		if err != nil {
			return "", err
		}
		urls = append(urls, strings.Replace(store.URL, store.address, address, 1))
	}
	return strings.Join(urls, ","), nil
}

// ToProxy returns a kubeconfig that reaches the proxy through the link, as Scheduler.
func (l *Link) ToProxy(plane *ControlPlane, proxy *Proxy) (string, error) {
	address, err := l.to(proxy.Address)
	if err != nil {
		return "", err
	}
	return plane.kubeconfigFor(Scheduler, address)
}

// Cut lets nothing pass in these directions until Mend.
func (l *Link) Cut(directions Direction) { l.set(directions, 0) }

// Slow delays everything by this much, each way, until Mend.
func (l *Link) Slow(delay time.Duration) { l.set(0, delay) }

// Mend ends a cut or a delay.
func (l *Link) Mend() { l.set(0, 0) }

// Hits counts the times that something had to wait.
func (l *Link) Hits() int { return int(l.hits.Load()) }

// Close cuts every connection. What is held never arrives.
func (l *Link) Close() {
	l.end()
	l.relays.Wait()
}

func (l *Link) set(cut Direction, delay time.Duration) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	close(l.changed)
	l.cut, l.delay, l.changed = cut, delay, make(chan struct{})
}

func (l *Link) to(server string) (address string, err error) {
	if address, err = loopback.FreeAddress(); err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	context.AfterFunc(l.lifetime, func() { _ = listener.Close() })
	l.relays.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			l.relays.Go(func() { l.relay(client, server) })
		}
	})
	return address, nil
}

func (l *Link) relay(client net.Conn, address string) {
	defer client.Close()
	// A handshake needs both directions.
	if !l.pass(BothWays, time.Now()) {
		return
	}
	server, err := net.DialTimeout("tcp", address, requestTimeout)
	if err != nil {
		return
	}
	defer server.Close()
	var directions sync.WaitGroup
	directions.Go(func() { l.carry(Outbound, client, server) })
	directions.Go(func() { l.carry(Inbound, server, client) })
	defer context.AfterFunc(l.lifetime, func() { _, _ = client.Close(), server.Close() })()
	directions.Wait()
}

type packet struct {
	// data is empty for the end of the connection.
	data []byte
	sent time.Time
}

// carry returns once the sender's close has been passed on.
func (l *Link) carry(direction Direction, from, to net.Conn) {
	packets := make(chan packet, packetsHeld)
	l.relays.Go(func() {
		defer close(packets)
		buffer := make([]byte, packetSize)
		for size := 1; size > 0; {
			size, _ = from.Read(buffer) // any error is the end
			packets <- packet{append([]byte(nil), buffer[:size]...), time.Now()}
		}
	})
	for next := range packets {
		if l.pass(direction, next.sent) {
			_, _ = to.Write(next.data) // the other direction tells the sender that the receiver has gone
		}
	}
	_ = to.Close()
}

// pass waits until what was sent at this time may arrive. It reports false if the link is closed first.
func (l *Link) pass(direction Direction, sent time.Time) bool {
	for {
		l.mutex.Lock()
		isCut, left, changed := l.cut&direction != 0, l.delay-time.Since(sent), l.changed
		l.mutex.Unlock()
		if !isCut && left <= 0 {
			return true
		}
		l.hits.Add(1)
		var due <-chan time.Time
		if !isCut {
			due = time.After(left)
		}
		select {
		case <-l.lifetime.Done():
			return false
		case <-changed:
		case <-due:
		}
	}
}
