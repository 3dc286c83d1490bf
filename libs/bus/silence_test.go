package bus

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/natswatch"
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
	case <-time.After(10 * server.pingInterval):
	}

	network.Silence()
	require.Eventually(t, func() bool { return conn.alive.Err() != nil }, patience, 10*time.Millisecond)
	assert.ErrorIs(t, context.Cause(conn.alive), natswatch.ErrSilent)
	fresh, err := Dial(Server{URL: network.Address}, "test")
	require.NoError(t, err)
	defer fresh.Close()
	assert.NoError(t, fresh.EnsureCapacity(t.Context(), 1))
}
