package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// silencer is a listener whose open connections can be made to swallow what the server sends.
type silencer struct {
	net.Listener
	generation atomic.Int64
}

type silenced struct {
	net.Conn
	born int64
	by   *silencer
}

func (s *silencer) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	return silenced{conn, s.generation.Load(), s}, err
}

func (c silenced) Write(data []byte) (int, error) {
	if c.born != c.by.generation.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestSilentConnectionsAreReplaced(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}")
	}))
	listener := &silencer{Listener: server.Listener}
	server.Listener, server.EnableHTTP2 = listener, true
	server.StartTLS()
	defer server.Close()
	defer server.CloseClientConnections()
	for name := range pingSeconds {
		t.Setenv(name, "1")
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil,
		"clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]\ncontexts: [{name: c, context: {cluster: c}}]", server.URL), 0o600))
	client, err := Connect(Options{Kubeconfig: path, Context: "c"})
	require.NoError(t, err)
	lease := func(within time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		_, err := client.leases.Leases("ns").Get(ctx, "lease", metav1.GetOptions{})
		return err
	}
	require.NoError(t, lease(time.Minute))
	require.NoError(t, EnsureNamespace(t.Context(), client, "ns"))

	listener.generation.Add(1)
	require.Error(t, lease(50*time.Millisecond))
	assert.NoError(t, lease(time.Minute), "the next renewal has a new connection")
	assert.Eventually(t, func() bool { return EnsureNamespace(t.Context(), client, "ns") == nil }, 30*time.Second, 10*time.Millisecond)
}
