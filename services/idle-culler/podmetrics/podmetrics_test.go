package podmetrics

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func TestSampleTellsAnAbsentAPIFromAFailingOne(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/namespaces/hub/pods", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"items": [{"metadata": {"namespace": "hub", "name": "ada"},
			"containers": [{"usage": {"cpu": "2500000000n", "memory": "1Gi"}}, {"usage": {"cpu": "500m"}}]}]}`)
	})
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/pods", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	server := httptest.NewServer(mux)
	defer server.Close()
	client, err := coreclient.NewForConfig(&rest.Config{Host: server.URL})
	require.NoError(t, err)

	assert.InDelta(t, 3, Sample(t.Context(), client.RESTClient(), "hub", "").Cores["hub/ada"], 1e-6)
	assert.Zero(t, Sample(t.Context(), client.RESTClient(), "absent", ""))
	assert.Error(t, Sample(t.Context(), client.RESTClient(), "", "notebook-name").Err)

	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/namespaces/closed/pods", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	assert.Zero(t, Sample(t.Context(), client.RESTClient(), "closed", ""), "nothing serves the group")
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	assert.Error(t, Sample(t.Context(), client.RESTClient(), "closed", "").Err)
}
