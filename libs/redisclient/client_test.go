package redisclient

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSentinelURL(t *testing.T) {
	options, err := parseSentinel("ada:p%40ss:w@one,two:5000,[::1]/main")
	require.NoError(t, err)
	assert.Equal(t, []string{"one:26379", "two:5000", "[::1]:26379"}, options.SentinelAddrs)
	assert.Equal(t, []string{"ada", "p@ss:w", "main"}, []string{options.Username, options.Password, options.MasterName})
}

func TestBadURLsAreRefusedWithoutTheirPassword(t *testing.T) {
	for _, url := range []string{
		"", "cache:6379", "http://:hunter2@cache", "redis://:hunter2%zz@cache", "redis://u:hunter2/x@cache",
		"redis://hunter2#x@cache", "redis://:#hunter2@cache",
		"redis+sentinel://:hunter2@one", "redis+sentinel://:hunter2@one,/main",
		"redis+sentinel://:hunter2%zz@one/main", "redis+sentinel://:hunter2@one:port/main",
	} {
		_, _, err := New(url)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestEveryKindOfURLLimitsHowLongAConnectionIdles(t *testing.T) {
	for url, want := range map[string]time.Duration{
		"redis://127.0.0.1:1":                          maxIdle,
		"rediss://127.0.0.1:1?conn_max_idle_time=1h":   maxIdle,
		"redis://127.0.0.1:1?conn_max_idle_time=-1":    maxIdle,
		"redis://127.0.0.1:1?conn_max_idle_time=200ms": 200 * time.Millisecond,
		"redis+sentinel://127.0.0.1:1/master":          maxIdle,
	} {
		client, _, err := New(url)
		require.NoError(t, err)
		assert.Equal(t, want, client.Options().ConnMaxIdleTime, url)
		require.NoError(t, client.Close())
	}
}
