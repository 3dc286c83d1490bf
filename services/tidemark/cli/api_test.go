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
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// fakeCluster returns a kubeconfig. The console is installed in the namespace home.
func fakeCluster(t *testing.T) string {
	for _, name := range []string{"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "TIDEMARK_SERVER", "TIDEMARK_KUBECONFIG", "TIDEMARK_CONTEXT", "TIDEMARK_NAMESPACE", api.TokenVariable} {
		t.Setenv(name, "")
	}
	useHomeKubeconfig(t, filepath.Join(t.TempDir(), "none"))
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/home/secrets/tidemark-console", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Secret","data":{"token":"Y29uc29sZXM="}}`)
	})
	mux.HandleFunc("/api/v1/namespaces/home/services/tidemark-console:http/proxy/status", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), ", ", r.Header.Get(api.TokenHeader))
	})
	mux.HandleFunc("/api/v1/namespaces/closed/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	mux.HandleFunc("/api/v1/namespaces/expired/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	cluster := httptest.NewTLSServer(mux)
	t.Cleanup(cluster.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: c, user: {token: mine}}]
contexts: [{name: c, context: {cluster: c, user: c}}]
current-context: c`, cluster.URL), 0o600))
	return kubeconfig
}

func useHomeKubeconfig(t *testing.T, path string) {
	before := clientcmd.RecommendedHomeFile
	clientcmd.RecommendedHomeFile = path
	t.Cleanup(func() { clientcmd.RecommendedHomeFile = before })
}

func find(t *testing.T, flags ...string) (api.Client, error) {
	var server API
	command := &cobra.Command{}
	server.AddFlags(command)
	require.NoError(t, command.ParseFlags(flags))
	return server.Client(t.Context())
}

func TestTheInstalledAPIIsFoundHoweverTheClusterIsNamed(t *testing.T) {
	for name, naming := range map[string]func(t *testing.T, kubeconfig string) []string{
		"--kubeconfig":        func(_ *testing.T, file string) []string { return []string{"--kubeconfig", file} },
		"KUBECONFIG":          func(t *testing.T, file string) []string { t.Setenv("KUBECONFIG", file); return nil },
		"TIDEMARK_KUBECONFIG": func(t *testing.T, file string) []string { t.Setenv("TIDEMARK_KUBECONFIG", file); return nil },
		"the current context": func(t *testing.T, file string) []string { useHomeKubeconfig(t, file); return nil },
		"--context over TIDEMARK_SERVER": func(t *testing.T, file string) []string {
			t.Setenv("KUBECONFIG", file)
			t.Setenv("TIDEMARK_SERVER", "localhost:1")
			return []string{"--context", "c"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			client, err := find(t, append(naming(t, fakeCluster(t)), "--tidemark-namespace", "home")...)
			require.NoError(t, err)
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, client.URL+"/status", nil)
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer stale")
			response, err := client.HTTP.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			assert.Equal(t, "Bearer mine, consoles", string(body))
		})
	}
}

func TestAnotherClustersTidemarkNeverStandsIn(t *testing.T) {
	kubeconfig := fakeCluster(t)
	t.Setenv("TIDEMARK_SERVER", fakeUp(t, fakeCluster(t)))
	for want, flags := range map[string][]string{
		"no console in the namespace empty": {"--tidemark-namespace", "empty"},
		"tidemark-viewer":                   {"--tidemark-namespace", "closed"},
		"credentials":                       {"--tidemark-namespace", "expired"},
		`"typo" does not exist`:             {"--context", "typo"},
		"no such file":                      {"--kubeconfig", kubeconfig + ".typo"},
	} {
		client, err := find(t, append([]string{"--kubeconfig", kubeconfig}, flags...)...)
		assert.ErrorContains(t, err, want)
		assert.Zero(t, client)
	}
	t.Setenv("TIDEMARK_SERVER", "")
	t.Setenv("KUBECONFIG", kubeconfig+".typo")
	_, err := find(t)
	assert.Error(t, err)
}

func TestTidemarkUpAnswersForItsOwnCluster(t *testing.T) {
	kubeconfig := fakeCluster(t)
	up := fakeUp(t, kubeconfig)
	t.Setenv("TIDEMARK_SERVER", up)
	t.Setenv(api.TokenVariable, "s3cret")
	client, err := find(t, "--kubeconfig", kubeconfig)
	require.NoError(t, err)
	assert.Equal(t, api.Client{URL: up, Token: "s3cret"}, client)
}

func TestAnAddressIsTakenAsGiven(t *testing.T) {
	kubeconfig := fakeCluster(t)
	found := func(flags ...string) string {
		client, err := find(t, flags...)
		require.NoError(t, err)
		return client.URL
	}
	assert.Equal(t, "http://"+DefaultListen, found(), "with no cluster at all")
	assert.Equal(t, "http://localhost:1", found("--kubeconfig", kubeconfig, "--server", "localhost:1"))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("TIDEMARK_SERVER", "https://localhost:2/")
	assert.Equal(t, "https://localhost:2", found())
}

// fakeUp returns the URL of something that says it serves the cluster.
func fakeUp(t *testing.T, kubeconfig string) string {
	client, err := kube.Connect(kube.Options{Kubeconfig: kubeconfig})
	require.NoError(t, err)
	up := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(t, FingerprintPath, request.URL.Path)
		assert.Empty(t, request.Header.Get("Authorization"))
		fmt.Fprintln(w, Fingerprint(client))
	}))
	t.Cleanup(up.Close)
	return up.URL
}
