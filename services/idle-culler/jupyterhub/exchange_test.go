package jupyterhub

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/link"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyter"
)

// behindLink gives a hub with little patience. The version and the rest of its API have a handler each.
func behindLink(t *testing.T, version, rest func(*link.Link, http.ResponseWriter, *http.Request)) *Hub {
	t.Setenv("HUB_TOKEN", "s3cret")
	server := httptest.NewUnstartedServer(nil)
	t.Cleanup(server.Close)
	network := link.To(t, server.Listener.Addr().String())
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/hub/api/" {
			rest(network, w, r)
		} else if assert.Empty(t, r.Header.Get("Authorization")); version != nil {
			version(network, w, r)
		}
	})
	server.Start()
	hub := New(Options{Hub: config.Hub{URL: "http://" + network.Address + "/hub/api", TokenEnv: "HUB_TOKEN"}}, slog.New(slog.DiscardHandler))
	hub.client, hub.patience = jupyter.NewClient(nil, 4), patience{quiet: 50 * time.Millisecond, deletion: 50 * time.Millisecond, grace: time.Millisecond}
	t.Cleanup(hub.Close)
	return hub
}

func TestARequestWhoseConnectionFallsSilentIsRepeatedOnANewOne(t *testing.T) {
	for name, begun := range map[string]string{"before the reply": "", "within the reply": `{"token":`} {
		t.Run(name, func(t *testing.T) {
			var tries atomic.Int32
			hub := behindLink(t, nil, func(network *link.Link, w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				assert.Contains(t, string(body), "access:servers")
				if tries.Add(1) > 1 {
					_, _ = io.WriteString(w, `{"token": "lent"}`)
					return
				}
				if begun != "" {
					_, _ = io.WriteString(w, begun)
					w.(http.Flusher).Flush()
					<-r.Context().Done()
					return
				}
				network.Silence()
			})
			token, err := hub.lendToken(t.Context(), culling.ID{User: "ada"})
			require.NoError(t, err)
			assert.Equal(t, "lent", token)
		})
	}
}

func TestAStopWhoseConnectionFallsSilentIsUnknownAndNotRepeated(t *testing.T) {
	var stops atomic.Int32
	hub := behindLink(t, nil, func(network *link.Link, _ http.ResponseWriter, _ *http.Request) {
		stops.Add(1)
		network.Silence()
	})
	result, err := hub.Stop(t.Context(), culling.Stop{Server: culling.Server{ID: culling.ID{User: "ada"}}})
	assert.Equal(t, state.Unknown, result)
	assert.ErrorIs(t, err, errSilent)
	assert.LessOrEqual(t, stops.Load(), int32(1))
}

func TestAHubThatIsBusyIsWaitedFor(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		var tries atomic.Int32
		asked := make(chan struct{})
		hub := behindLink(t, func(_ *link.Link, _ http.ResponseWriter, r *http.Request) {
			select {
			case asked <- struct{}{}:
			case <-r.Context().Done():
			}
			<-r.Context().Done()
		}, func(*link.Link, http.ResponseWriter, *http.Request) {
			tries.Add(1)
			for range maxTries {
				<-asked
			}
		})
		require.NoError(t, hub.call(t.Context(), method, "/users/ada", nil, nil))
		assert.EqualValues(t, 1, tries.Load())
	}
}

func TestASlowReplyStillCountsAfterItsRequestWasRepeated(t *testing.T) {
	var tries atomic.Int32
	spent := make(chan struct{})
	hub := behindLink(t, nil, func(_ *link.Link, w http.ResponseWriter, r *http.Request) {
		switch tries.Add(1) {
		case 1:
			<-spent
			_, _ = io.WriteString(w, `{"name": "ada"}`)
			return
		case maxTries:
			close(spent)
		}
		<-r.Context().Done()
	})
	user, err := hub.lookUp(t.Context(), "ada", "")
	require.NoError(t, err)
	assert.Equal(t, "ada", user.Name)
}
