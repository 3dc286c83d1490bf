package telemetry

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/tidemark-dev/tidemark/internal/testbed/link"
)

// With HTTP/2 a timeout ends only the request, and the next would take the same connection.
func TestASilentConnectionToTheCollectorCostsNoBatch(t *testing.T) {
	var batches atomic.Int32
	collector := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, 2, r.ProtoMajor)
		batches.Add(1)
	}))
	collector.EnableHTTP2 = true
	collector.StartTLS()
	t.Cleanup(collector.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: collector.Certificate().Raw}), 0o600))
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", authority)
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "1000")
	network := link.To(t, collector.Listener.Addr().String())
	exporter, err := newExporter(t.Context(), "https://"+network.Address, quiet)
	require.NoError(t, err)
	export := func() {
		require.NoError(t, exporter.ExportSpans(t.Context(), tracetest.SpanStubs{{Name: "span"}}.Snapshots()))
	}

	export()
	network.Silence()
	export()
	export()
	assert.EqualValues(t, 3, batches.Load())
	assert.Equal(t, 2, network.Accepted())
}
