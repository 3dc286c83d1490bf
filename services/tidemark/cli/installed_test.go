package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheInstalledAPIIsFoundWithOnlyAKubeconfig(t *testing.T) {
	t.Setenv("TIDEMARK_SERVER", "")
	t.Setenv(TokenVariable, "")
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/home/secrets/tidemark-console", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Secret","data":{"token":"Y29uc29sZXM="}}`)
	})
	mux.HandleFunc("/api/v1/namespaces/home/services/tidemark-console:http/proxy/status", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), ", ", r.Header.Get(TokenHeader))
	})
	mux.HandleFunc("/api/v1/namespaces/closed/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	cluster := httptest.NewTLSServer(mux)
	defer cluster.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: c, user: {token: mine}}]
contexts: [{name: c, context: {cluster: c, user: c}}]`, cluster.URL), 0o600))

	find := func(flags ...string) string {
		var server Server
		command := &cobra.Command{}
		server.AddFlags(command)
		require.NoError(t, command.ParseFlags(append(flags, "--kubeconfig", kubeconfig, "--context", "c")))
		return server.URL()
	}
	read := func(url string) (string, error) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/status", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer stale")
		response, err := Client(url).Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		return string(body), err
	}

	body, err := read(find("--tidemark-namespace", "home"))
	require.NoError(t, err)
	assert.Equal(t, "Bearer mine, consoles", body)
	_, err = read(find("--tidemark-namespace", "closed"))
	assert.ErrorContains(t, err, "tidemark-viewer")
	assert.Equal(t, "http://"+DefaultListen, find("--tidemark-namespace", "empty"))
	assert.Equal(t, "http://localhost:1", find("--tidemark-namespace", "home", "--server", "localhost:1"))
}
