package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

func connectTo(t *testing.T, server string, qps float64) *Client {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `
clusters: [{name: c, cluster: {server: %q}}]
contexts: [{name: c, context: {cluster: c}}]
`, server), 0o600))
	client, err := Connect(Options{Kubeconfig: path, Context: "c", QPS: qps})
	require.NoError(t, err)
	return client
}

func TestOnlyTheMainClientIsThrottled(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	limited := connectTo(t, server.URL, 7)
	assert.InDelta(t, 7, limited.CoreV1().RESTClient().GetRateLimiter().QPS(), 0)
	assert.Nil(t, limited.leases.(*coordinationclient.CoordinationV1Client).RESTClient().GetRateLimiter())
}

func TestConnectRefusesBadOptions(t *testing.T) {
	_, err := Connect(Options{Kubeconfig: filepath.Join(t.TempDir(), "absent")})
	require.ErrorContains(t, err, "absent")
	_, err = Connect(Options{QPS: -1})
	require.ErrorContains(t, err, "0 (none) or more")
}

func TestEnsureNamespace(t *testing.T) {
	for name, test := range map[string]struct {
		get, create    int
		creates, fails bool
	}{
		"exists":         {get: http.StatusOK},
		"may not look":   {get: http.StatusForbidden},
		"missing":        {get: http.StatusNotFound, create: http.StatusCreated, creates: true},
		"lost the race":  {get: http.StatusNotFound, create: http.StatusConflict, creates: true},
		"may not create": {get: http.StatusNotFound, create: http.StatusForbidden, creates: true, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			created := false
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				status := test.get
				if r.Method == http.MethodPost {
					status, created = test.create, true
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(status)
				fmt.Fprint(w, "{}")
			}))
			err := EnsureNamespace(t.Context(), connectTo(t, server.URL, 0), "system")
			server.Close()
			assert.Equal(t, test.fails, err != nil, err)
			assert.Equal(t, test.creates, created)
		})
	}
}

func TestExplainNamesTheFault(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	unreachable := EnsureNamespace(t.Context(), connectTo(t, server.URL, 0), "system")
	assert.Contains(t, Explain(unreachable), "API server at "+server.URL+" is unreachable")
	assert.Contains(t, Explain(apierrors.NewNotFound(corev1.Resource("namespaces"), "system")), `namespace "system" does not exist`)
	assert.Regexp(t, "permission is missing.*cannot list", Explain(apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("cannot list"))))
}

func TestTroubleSaysEachCauseAndTheRecoveryOnce(t *testing.T) {
	var out bytes.Buffer
	trouble := NewTrouble(slog.New(slog.NewTextHandler(&out, nil)), "watch pods")
	refused := apierrors.NewUnauthorized("")
	for _, err := range []error{nil, refused, context.DeadlineExceeded, refused, context.Canceled, nil, nil, refused} {
		trouble.Report(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	require.Len(t, lines, 4)
	for i, want := range []string{"credentials", "in time", "can watch pods again", "credentials"} {
		assert.Contains(t, lines[i], want)
	}
}

func TestOnlyTheServersOwn429SlowsTheClient(t *testing.T) {
	for retryAfter, slowed := range map[string]bool{"1": true, "": false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		client := connectTo(t, server.URL, 0)
		require.Error(t, client.CoreV1().RESTClient().Get().MaxRetries(0).Do(t.Context()).Error())
		server.Close()
		assert.Equal(t, slowed, client.Config.RateLimiter.QPS() == slowestPace)
	}
}
