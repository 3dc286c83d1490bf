package lab

import (
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func linked(t *testing.T) (link *Link, client, server net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	link = NewLink()
	t.Cleanup(link.Close)
	address, err := link.to(listener.Addr().String())
	require.NoError(t, err)
	client, err = net.Dial("tcp", address)
	require.NoError(t, err)
	server, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return link, client, server
}

func requireArrives(t *testing.T, from, to net.Conn) {
	_, err := from.Write([]byte("x"))
	require.NoError(t, err)
	_, err = io.ReadFull(to, make([]byte, 1))
	require.NoError(t, err)
}

func TestACutHoldsOneDirectionUntilItIsMended(t *testing.T) {
	for _, direction := range []Direction{Outbound, Inbound} {
		link, sender, receiver := linked(t)
		if direction == Inbound {
			sender, receiver = receiver, sender
		}
		link.Cut(direction)
		requireArrives(t, receiver, sender)
		_, err := sender.Write([]byte("late"))
		require.NoError(t, err)
		require.NoError(t, sender.Close())
		require.Eventually(t, func() bool { return link.Hits() > 0 }, Patience, time.Millisecond)

		require.NoError(t, receiver.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
		_, err = receiver.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		link.Mend()
		require.NoError(t, receiver.SetReadDeadline(time.Time{}))
		text, err := io.ReadAll(receiver)
		require.NoError(t, err)
		require.Equal(t, "late", string(text))
	}
}

func TestASlowLinkDelaysBothDirections(t *testing.T) {
	const delay = 30 * time.Millisecond
	link, client, server := linked(t)
	link.Slow(delay)
	began := time.Now()
	requireArrives(t, client, server)
	requireArrives(t, server, client)
	require.GreaterOrEqual(t, time.Since(began), 2*delay)
}
