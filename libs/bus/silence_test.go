package bus

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/bustest"
	"github.com/tidemark-dev/tidemark/internal/testbed/link"
)

func TestASilentConnectionEndsAndANewOneWorks(t *testing.T) {
	t.Parallel()
	network := link.To(t, bustest.Start(t).Addr().String())
	server := Server{URL: network.Address, pingInterval: 100 * time.Millisecond}
	conn, err := Dial(server, "test")
	require.NoError(t, err)
	defer conn.Close()
	select {
	case <-conn.alive.Done():
		require.FailNow(t, "an idle connection was dropped")
	case <-time.After(2 * silentPings * server.pingInterval):
	}

	network.Silence()
	require.Eventually(t, func() bool { return conn.alive.Err() != nil }, patience, 10*time.Millisecond)
	assert.ErrorIs(t, context.Cause(conn.alive), errSilent)
	fresh, err := Dial(Server{URL: network.Address}, "test")
	require.NoError(t, err)
	defer fresh.Close()
	assert.NoError(t, fresh.EnsureCapacity(t.Context(), 1))
}

func TestATrickleKeepsAConnectionAndSilenceFreesAStuckWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := watch(near, defaultPingInterval)
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		for range 20 {
			time.Sleep(6*time.Second + time.Millisecond)
			_, err := far.Write([]byte{0})
			require.NoError(t, err)
		}
		lastHeard := time.Now()
		_, err := conn.Write([]byte("nobody reads this"))
		assert.ErrorIs(t, err, errSilent)
		assert.LessOrEqual(t, time.Since(lastHeard), 8*time.Second)
	})
}
