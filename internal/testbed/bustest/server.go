// Package bustest runs a NATS server on loopback for tests.
package bustest

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// Server is a NATS server with JetStream. It stops with the test.
type Server struct {
	*server.Server
	t       testing.TB
	options server.Options
}

// Start starts a server, after letting each change adjust its options.
func Start(t testing.TB, changes ...func(*server.Options)) *Server {
	port, err := loopback.FreePort()
	require.NoError(t, err)
	s := &Server{t: t, options: server.Options{
		Host: "127.0.0.1", Port: port, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true,
	}}
	for _, change := range changes {
		change(&s.options)
	}
	s.Resume()
	t.Cleanup(s.Stop)
	return s
}

// Stop stops the server, and with it every stream in memory.
func (s *Server) Stop() {
	s.Shutdown()
	s.WaitForShutdown()
}

// Resume starts a stopped server at the same address.
func (s *Server) Resume() {
	started, err := server.NewServer(s.options.Clone())
	require.NoError(s.t, err)
	started.Start()
	require.True(s.t, started.ReadyForConnections(30*time.Second))
	s.Server = started
}

// Client returns a connection of the test's own.
func (s *Server) Client() jetstream.JetStream {
	conn, err := nats.Connect(s.ClientURL(), nats.NoReconnect())
	require.NoError(s.t, err)
	s.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(s.t, err)
	return js
}
