package askstore

import (
	"log/slog"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/link"
)

func TestAPoolOfSilentConnectionsCostsOneCall(t *testing.T) {
	t.Parallel()
	network := link.To(t, miniredis.RunT(t).Addr())
	store, err := OpenRedis("redis://"+network.Address+"?conn_max_idle_time=1s", slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer store.Close()
	var pool []*redis.Conn
	for range 8 {
		pool = append(pool, store.client.Conn())
		require.NoError(t, pool[len(pool)-1].Ping(t.Context()).Err())
	}
	for _, conn := range pool {
		require.NoError(t, conn.Close())
	}
	require.Equal(t, len(pool), network.Open())

	network.Silence()
	if _, err = store.Get(t.Context(), "uid"); err != nil {
		_, err = store.Get(t.Context(), "uid")
	}
	assert.NoError(t, err)
}
