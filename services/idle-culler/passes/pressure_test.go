package passes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/hubtest"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
	"github.com/tidemark-dev/tidemark/services/idle-culler/pressure"
)

// pairGauge wants the pods a and b, together.
type pairGauge struct {
	needed   func() bool
	stopping []string
}

func (g *pairGauge) Apply(state.Record) {}

func (g *pairGauge) Settled(time.Time) bool { return true }

func (g *pairGauge) Stopping(uid string, _ time.Time) { g.stopping = append(g.stopping, uid) }

func (g *pairGauge) Choose([]pressure.Candidate, time.Time) []pressure.Relief {
	if !g.needed() {
		return nil
	}
	return []pressure.Relief{{PodUIDs: []string{"a", "b"}, Message: "it admits a pod"}}
}

func TestAReliefStopsAllOfItsServersOrNone(t *testing.T) {
	for _, c := range []struct {
		kernel     string
		needPasses bool
		stopped    []string
	}{{"idle", false, []string{"a", "b"}}, {"busy", false, nil}, {"idle", true, nil}} {
		hub := hubtest.New(t)
		hub.Add("a", "", 30*time.Minute)
		hub.Add("b", "", 20*time.Minute).Kernel = c.kernel
		hub.Add("c", "", 40*time.Minute)
		s := runnerOf(t, hub, func(o *jupyterhub.Options) {
			o.PressureTimeout, o.Join = 10*time.Minute, func(s *culling.Server) { s.Pod = &cluster.Pod{UID: s.User} }
		})
		gauge := &pairGauge{needed: func() bool { return !c.needPasses || hub.Count("GET /user/") == 0 }}
		s.Pressure = NewPressure(gauge)
		require.NoError(t, s.Pass(t.Context()))
		assert.ElementsMatch(t, c.stopped, gauge.stopping)
		assert.Len(t, hub.Running(), 3-len(c.stopped))
	}
}

func TestAReliefWarnsAllOfItsServersAndWaits(t *testing.T) {
	hub := hubtest.New(t)
	hub.Add("a", "", 30*time.Minute)
	hub.Add("b", "", 20*time.Minute)
	s := runnerOf(t, hub, func(o *jupyterhub.Options) {
		o.WarnBefore, o.PressureTimeout, o.Join = 10*time.Minute, 4*time.Minute, func(s *culling.Server) { s.Pod = &cluster.Pod{UID: s.User} }
	})
	now := time.Now()
	s.Now, s.Pressure = func() time.Time { return now }, NewPressure(&pairGauge{needed: func() bool { return true }})
	for _, left := range []int{2, 2, 0} {
		require.NoError(t, s.Pass(t.Context()))
		assert.Len(t, hub.Running(), left)
		now = now.Add(time.Minute)
	}
}
