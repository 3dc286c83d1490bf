package world

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/pooling"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// core is one of the product's pure cores, with the shell that a service would give it.
type core struct {
	reads []state.Kind
	apply func(state.Record)
	// step is nil for a core that only listens.
	step func(c *core) (next time.Time)
	// owed is true if something happened that no step has seen.
	owed bool
	next time.Time
}

// publish delivers records at once to every core but their publisher.
func (w *world) publish(from *core, records ...state.Record) {
	for _, record := range records {
		w.sequence++
		record.Sequence = w.sequence
		if record.Kind == state.KindAttempt {
			w.noteAttempt(record.Key, state.ValueOf[state.Attempt](record))
		}
		for _, c := range w.cores {
			if c != from && slices.Contains(c.reads, record.Kind) {
				c.apply(record)
				c.owed = true
			}
		}
	}
}

// stepCores steps the first core that has work, so that each acts on all that those before it have to say.
func (w *world) stepCores() (stepped bool) {
	for _, c := range w.cores {
		if c.step != nil && (c.owed || !c.next.IsZero() && !c.next.After(w.now)) {
			c.owed = false
			c.next = c.step(c)
			return true
		}
	}
	return false
}

func (w *world) startCores(parsed *config.Config) {
	w.startScheduler()
	if w.policy.marking != everyWaiting {
		w.startAccountant()
		w.startSignaler()
	}
	if w.policy.warms || len(parsed.Settings.Buffers) > 0 {
		w.startWarmer()
	}
	w.startCuller(parsed.Settings.Culling)
}

// Apply fails only for a configuration that does not parse, and this one has been parsed.
func unfailing(apply func(state.Record) error) func(state.Record) {
	return func(record state.Record) { _ = apply(record) }
}

func (w *world) startScheduler() {
	scheduler := scheduling.New()
	w.cores = append(w.cores, &core{reads: scheduling.Reads, apply: unfailing(scheduler.Apply), step: func(c *core) time.Time {
		effects := scheduler.Step(w.now)
		w.publish(c, effects.Records...)
		for _, eviction := range effects.Evictions {
			scheduler.EvictionEnded(eviction, state.Done, w.now)
			w.displace(w.pods[eviction.Pod.UID], &w.meter.Preempted)
		}
		for _, bind := range effects.Binds {
			scheduler.BindEnded(bind, state.Done, "", w.now)
			w.bind(bind)
		}
		return effects.Next
	}})
}

func (w *world) startAccountant() {
	accountant := accounting.New()
	w.cores = append(w.cores, &core{reads: accounting.Reads, apply: unfailing(accountant.Apply), step: func(c *core) time.Time {
		effects := accountant.Step(w.now)
		w.publish(c, effects.Records...)
		return effects.Next
	}})
}

func (w *world) startSignaler() {
	signaler := signaling.New()
	w.cores = append(w.cores, &core{reads: signaling.Reads, apply: signaler.Apply, step: func(*core) time.Time {
		effects := signaler.Step(w.now)
		for _, patch := range effects.Patches {
			p := w.pods[patch.Pod.UID]
			w.setCondition(p, patch.Condition, patch.Nominated, patch.Marks)
			signaler.PatchEnded(patch, p.Version, w.now)
		}
		return effects.Next
	}})
}

func (w *world) startWarmer() {
	tracker, warmer := pooling.New(), warming.New(home)
	warmer.Remember(w.Imported)
	// Only shapes and boot times are wanted of the tracker, and only nodes and marks change those.
	poolsMoved := true
	w.cores = append(w.cores, &core{
		reads: slices.Concat(pooling.Reads, warming.Reads),
		apply: func(record state.Record) {
			tracker.Apply(record)
			warmer.Apply(record)
			pod := state.ValueOf[cluster.Pod](record)
			poolsMoved = poolsMoved || record.Kind == state.KindNode || pod != nil && pod.Marked()
		},
		step: func(c *core) time.Time {
			if poolsMoved {
				poolsMoved = false
				tracker.Step(w.now)
				warmer.SetPools(warming.PoolsOf(tracker.Catalog(), tracker.BootTime))
			}
			effects := warmer.Step(w.now)
			w.publish(c, effects.Records...)
			for _, write := range effects.Writes {
				warmer.Ended(write, state.Done, "", w.now)
				w.write(write)
				c.owed = true
			}
			return effects.Next
		},
	})
}
