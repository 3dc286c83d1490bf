package main

import (
	"log/slog"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
)

func TestEmbeddedNATSListensOnLoopbackOnly(t *testing.T) {
	for _, address := range []string{":4222", "0.0.0.0:4222", "[::]:4222", "nats.example:4222", "127.0.0.1", "127.0.0.1:99999", "a:s3cret@127.0.0.1:1"} {
		err := listenOn(&server.Options{}, address)
		require.Error(t, err, address)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	for _, address := range []string{"127.0.0.1:4222", "localhost:4222", "[::1]:4222"} {
		assert.NoError(t, listenOn(&server.Options{}, address))
	}
}

func TestEmbeddedNATSCleansUpAndReportsABusyPort(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	embedded, err := startNATS("127.0.0.1:0", log)
	require.NoError(t, err)
	for _, way := range []bus.Server{{InProcess: embedded}, {URL: embedded.ClientURL()}} {
		conn, err := bus.Dial(way, "test")
		require.NoError(t, err)
		conn.Close()
	}
	_, err = startNATS(embedded.Addr().String(), log)
	assert.ErrorContains(t, err, "address already in use")

	require.DirExists(t, embedded.storeDir)
	embedded.stop()
	assert.NoDirExists(t, embedded.storeDir)
}

func TestEmbeddedRedisNeedsItsPassword(t *testing.T) {
	embedded, url, err := startRedis()
	require.NoError(t, err)
	defer embedded.Close()
	ping := func(url string) error {
		options, err := redis.ParseURL(url)
		require.NoError(t, err)
		client := redis.NewClient(options)
		defer client.Close()
		return client.Ping(t.Context()).Err()
	}
	assert.NoError(t, ping(url))
	assert.ErrorContains(t, ping("redis://"+embedded.Addr()), "NOAUTH")
}
