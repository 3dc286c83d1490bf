package world

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/passes"
	"github.com/tidemark-dev/tidemark/services/idle-culler/pressure"
)

// culler plays the hub over which the idle-culler's own passes run.
type culler struct {
	*world
	// listed holds the notebooks that have been idle for leastIdle or are leastAge old. Nothing
	// could warn or stop the others, and leaving them out makes a pass cheap.
	listed              []*pod
	leastIdle, leastAge time.Duration
}

// startCuller takes the first hub's policy, or else that for Notebook objects.
func (w *world) startCuller(settings config.Culling) {
	var rules *config.CullPolicy
	if len(settings.Hubs) > 0 {
		rules = &settings.Hubs[0].CullPolicy
	} else if settings.Notebooks != nil {
		rules = &settings.Notebooks.CullPolicy
	}
	if rules == nil {
		return
	}
	// A dry run is how culling is tried in a cluster. Here everything is one, and the point is what the stops would save.
	rules = new(*rules)
	rules.DryRun = false
	c := &culler{world: w}
	options := passes.Options{
		Source: culling.NewSource("hub", *rules, culling.Removal{}), Policy: *rules, Platform: c,
		Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return w.now },
	}
	// One request at a time keeps a run repeatable.
	options.Policy.Concurrency = 1
	idle, age := []*time.Duration{&rules.Timeout, &rules.PressureTimeout}, []*time.Duration{&rules.MaxAge}
	for _, override := range rules.Overrides {
		idle, age = append(idle, override.Timeout, override.PressureTimeout), append(age, override.MaxAge)
	}
	// A server must be seen in time for its notice.
	ahead := func(limit time.Duration) time.Duration { return limit - min(rules.WarnBefore, limit/2) }
	c.leastIdle, c.leastAge = ahead(least(idle)), ahead(least(age))
	if rules.UsesPressure() {
		options.Pressure = passes.NewPressure(pressure.New())
		w.cores = append(w.cores, &core{reads: pressure.Reads, apply: options.Pressure.Apply})
	}
	w.culler = c
	runner := passes.New(options)
	w.every(max(rules.Every, time.Second), func() { _ = runner.Pass(context.Background()) }) // This hub never fails.
}

// least returns the least limit that is set, or zero.
func least(limits []*time.Duration) (found time.Duration) {
	for _, limit := range limits {
		if limit != nil && *limit > 0 && (found == 0 || *limit < found) {
			found = *limit
		}
	}
	return found
}

func (c *culler) follow(p *pod) {
	after := p.job.Runs + c.leastIdle
	if c.leastAge > 0 {
		after = min(after, c.leastAge)
	}
	if after < p.job.Runs+p.job.Lingers {
		c.later(p, c.now.Add(after), func(p *pod) { c.listed = append(c.listed, p) })
	}
}

// activity returns a notebook's last sign of use, and whether its kernel is busy. A cell prints only as it ends.
func (c *culler) activity(p *pod) (last time.Time, busy bool) {
	left := p.started.Add(p.job.Runs)
	switch done := left.Add(p.job.Computes); {
	case c.now.Before(left):
		return c.now, false
	case c.now.Before(done):
		return left, true
	default:
		return done, false
	}
}

func (c *culler) server(p *pod) culling.Server {
	last, _ := c.activity(p)
	return culling.Server{ID: culling.ID{User: p.job.User, Name: p.UID}, Started: p.started, LastActivity: last, Reach: culling.ReachDirect, Pod: p.Pod}
}

func (c *culler) List(context.Context) ([]culling.Server, error) {
	c.listed = slices.DeleteFunc(c.listed, func(p *pod) bool { return p.gone })
	servers := make([]culling.Server, len(c.listed))
	for i, p := range c.listed {
		servers[i] = c.server(p)
	}
	return servers, nil
}

func (c *culler) Look(_ context.Context, id culling.ID) (culling.Server, bool, error) {
	p := c.pods[id.Name]
	if p == nil {
		return culling.Server{}, false, nil
	}
	return c.server(p), true, nil
}

func (c *culler) Ask(_ context.Context, question culling.Question) culling.Answer {
	last, busy := c.activity(c.pods[question.Name])
	return culling.Answer{Reading: culling.Reading{Busy: busy, Sessions: 1, Worked: last}, From: c.now, Until: c.now}
}

// Tell reaches nobody: no simulated user puts a stop off.
func (*culler) Tell(context.Context, culling.Bulletin) culling.Receipt {
	return culling.Receipt{Ignored: true}
}

func (c *culler) Stop(_ context.Context, stop culling.Stop) (state.Result, error) {
	p := c.pods[stop.Name]
	if _, busy := c.activity(p); busy || p.inUse {
		c.meter.count(c.now, &c.meter.CulledWorking)
	}
	c.meter.count(c.now, &c.meter.Culls)
	c.remove(p)
	return state.Done, nil
}

func (*culler) Close() {}
