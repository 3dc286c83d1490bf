package faults

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

var churn = flag.Duration("churn", 0, "run the load this long, at least 15 minutes, and check that nothing grows")

const (
	sampleEvery = 10 * time.Second
	// history is the age at which CAPACITY is told to drop events. Its default of a week is too long to wait for.
	history = 5 * time.Minute
	// growthAllowed leaves room for noise. What leaks from the start grows by three quarters between the two spans.
	growthAllowed = 1.15
)

// The first two fifths fill what expires. The third is compared with the last.
func TestChurnLeavesNothingBehind(t *testing.T) {
	onlyWith(t, *churn > 0, "make test-churn")
	r := startTrial(t, false, tick/3)
	connection, err := nats.Connect(r.nats[0].URL)
	require.NoError(t, err)
	defer connection.Close()
	streams, err := jetstream.New(connection)
	require.NoError(t, err)
	capacity, err := streams.Stream(t.Context(), schemas.Stream)
	require.NoError(t, err)
	settings := capacity.CachedInfo().Config
	settings.MaxAge = history
	_, err = streams.UpdateStream(t.Context(), settings)
	require.NoError(t, err)

	series := map[string][]float64{}
	for end := time.Now().Add(*churn); time.Now().Before(end) && pause(t.Context(), sampleEvery); {
		for name, value := range r.sample(t, streams) {
			series[name] = append(series[name], value)
		}
	}
	r.finish(t)
	for _, name := range slices.Sorted(maps.Keys(series)) {
		fifth := len(series[name]) / 5
		middle, last := median(series[name][2*fifth:3*fifth]), median(series[name][4*fifth:])
		t.Logf("%-45s %12.0f %12.0f", name, middle, last)
		assert.LessOrEqual(t, last, middle*growthAllowed+5, name)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func (r *trial) sample(t *testing.T, streams jetstream.JetStream) map[string]float64 {
	values := map[string]float64{}
	for _, pair := range r.replicas {
		for _, replica := range pair {
			values[replica.Name+" live bytes"] = liveBytes(t, replica.Service)
			values[replica.Name+" goroutines"] = r.Metric(replica.Service, "go_goroutines")
		}
	}
	for _, name := range []string{bus.StateStream, schemas.Stream} {
		stream, err := streams.Stream(t.Context(), name)
		require.NoError(t, err)
		held := stream.CachedInfo().State
		values[name+" messages"], values[name+" consumers"] = float64(held.Msgs), float64(held.Consumers)
	}
	client := redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(r.redisURL(), "redis://")})
	defer client.Close()
	keys, err := client.DBSize(t.Context()).Result()
	require.NoError(t, err)
	// The pages of stories take long to fill, and have a fixed number.
	stories, err := client.Keys(t.Context(), "tidemark:v1:stories:*").Result()
	require.NoError(t, err)
	values["Redis keys"] = float64(keys) - float64(len(stories))
	return values
}

// liveBytes reads the heap as a collection left it. The metric would also count the buffers of the request for that.
func liveBytes(t *testing.T, replica *lab.Service) (bytes float64) {
	response, err := http.Get(replica.URL + "/debug/pprof/heap?gc=1&debug=1")
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(page), "# HeapAlloc = ")
	_, err = fmt.Sscan(rest, &bytes)
	require.NoError(t, err)
	return bytes
}
