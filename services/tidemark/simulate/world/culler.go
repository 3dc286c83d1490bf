package world

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/pressure"
)

// culler plays the hub, and the passes over it.
type culler struct {
	*world
	rules  config.CullPolicy
	source *culling.Source
	gauge  *pressure.Gauge
	// listed holds the notebooks that have been idle for leastIdle or are leastAge old. Nothing
	// could stop the others, and leaving them out makes a pass cheap.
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
	if rules == nil || rules.DryRun {
		return
	}
	c := &culler{world: w, rules: *rules, source: culling.NewSource("hub", *rules, culling.Removal{})}
	idle, age := []*time.Duration{&rules.Timeout, &rules.PressureTimeout}, []*time.Duration{&rules.MaxAge}
	for _, override := range rules.Overrides {
		idle, age = append(idle, override.Timeout, override.PressureTimeout), append(age, override.MaxAge)
	}
	if c.leastIdle, c.leastAge = least(idle), least(age); rules.UsesPressure() {
		c.gauge = pressure.New()
		w.cores = append(w.cores, &core{reads: pressure.Reads, apply: c.gauge.Apply})
	}
	w.culler = c
	w.every(max(rules.Every, time.Second), c.pass)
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

func (c *culler) ask(question culling.Question) {
	last, busy := c.activity(c.pods[question.Name])
	c.source.Answered(question, culling.Answer{Reading: culling.Reading{Busy: busy, Sessions: 1, Worked: last}, From: c.now, Until: c.now})
}

func (c *culler) pass() {
	c.listed = slices.DeleteFunc(c.listed, func(p *pod) bool { return p.gone })
	servers := make([]culling.Server, len(c.listed))
	for i, p := range c.listed {
		servers[i] = c.server(p)
	}
	c.source.Listed(servers, culling.CPU{}, c.now)
	for _, question := range c.source.Questions(c.now) {
		c.ask(question)
	}
	left := c.rules.MaxStops
	for _, due := range c.source.Due(c.now) {
		left -= c.stopAll([]string{due.Name}, "", left)
	}
	if c.gauge != nil {
		var idle []pressure.Candidate
		for _, candidate := range c.source.Candidates(c.now) {
			idle = append(idle, pressure.Candidate{PodUID: candidate.Name, IdleFor: candidate.IdleFor})
		}
		if len(idle) > 0 {
			for _, relief := range c.gauge.Choose(idle, c.now) {
				left -= c.stopAll(relief.PodUIDs, relief.Message, left)
			}
		}
	}
	c.source.TakeEffects()
}

// stopAll stops all of the notebooks or none, as a sweep does, and returns how many.
func (c *culler) stopAll(uids []string, relief string, most int) int {
	if len(uids) > most {
		return 0
	}
	var stops []culling.Stop
	for _, uid := range uids {
		server := c.server(c.pods[uid])
		if question, needed := c.source.Looked(server, relief != "", c.now); needed {
			c.ask(question)
		}
		stop, confirmed := c.source.Confirm(server.ID, relief, c.now)
		if !confirmed {
			return 0
		}
		stops = append(stops, stop)
	}
	for _, stop := range stops {
		p := c.pods[stop.Name]
		if _, busy := c.activity(p); busy || p.inUse {
			c.meter.count(c.now, &c.meter.CulledWorking)
		}
		c.meter.count(c.now, &c.meter.Culls)
		if c.source.Stopped(stop, state.Done, c.now); c.gauge != nil {
			c.gauge.Stopping(p.UID, c.now)
		}
		c.remove(p)
	}
	return len(stops)
}
