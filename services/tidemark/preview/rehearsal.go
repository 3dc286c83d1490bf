package preview

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/accounting"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// maxSteps is far above what the largest cluster takes.
const maxSteps = 2_000_000

// rehearsal plays the services' own cores on a cluster in which nothing happens but what they do.
// A pod that is given a node keeps it, and a victim is gone at once.
type rehearsal struct {
	scheduler  *scheduling.Scheduler
	accountant *accounting.Accountant
	signaler   *signaling.Signaler
	cores      [3]core
	sequence   uint64
	began, now time.Time
	steps      int

	usages  usages
	waits   map[string]wait
	victims map[string]victim
}

type core struct {
	reads []state.Kind
	apply func(state.Record) error
	step  func() (next time.Time)
	// next is when to step it, or zero.
	next time.Time
}

// wait is what has become of a pod that was waiting.
type wait struct {
	reason, message string
	// barred and outgrown mean that waiting will not help: for what the pod is, or for its size beside a limit.
	barred, outgrown bool
}

// Starts stands for the reason of a pod that has been given a node.
const Starts = "Starts"

type victim struct {
	scheduling.Eviction
	after time.Duration
}

func rehearse(records []state.Record, configuration *state.Config, now time.Time) (*rehearsal, error) {
	r := &rehearsal{
		scheduler: scheduling.New(), accountant: accounting.New(), signaler: signaling.New(), began: now, now: now,
		usages: usages{}, waits: map[string]wait{}, victims: map[string]victim{},
	}
	r.accountant.Observe(r.usages)
	r.cores = [...]core{
		{reads: scheduling.Reads, apply: r.scheduler.Apply, step: r.stepScheduler},
		{reads: accounting.Reads, apply: r.accountant.Apply, step: r.stepAccountant},
		{reads: signaling.Reads, apply: func(record state.Record) error { r.signaler.Apply(record); return nil }, step: r.stepSignaler},
	}
	err := r.publish(nil, state.Record{Kind: state.KindConfig, Key: state.Only, Value: configuration})
	for _, record := range records {
		if pod := state.ValueOf[cluster.Pod](record); pod != nil && pod.IsAsk() && !pod.Placeholder {
			r.waits[pod.UID] = wait{reason: pod.Condition.Reason, message: pod.Condition.Message}
			// Outside any limit, the scheduler tells of a placement only if the pod has had an attempt.
			err = errors.Join(err, r.scheduler.Apply(state.Record{Kind: state.KindAttempt, Key: pod.UID, Value: &state.Attempt{Outcome: state.Blocked}}))
		}
		if record.Kind != state.KindConfig {
			r.deliver(nil, record)
		}
	}
	return r, err
}

// publish gives a record to every core but its publisher. Only a configuration can be refused.
func (r *rehearsal) publish(from *core, record state.Record) (err error) {
	r.sequence++
	record.Sequence = r.sequence
	for i := range r.cores {
		if c := &r.cores[i]; c != from && slices.Contains(c.reads, record.Kind) {
			err, c.next = errors.Join(err, c.apply(record)), r.now
		}
	}
	return err
}

func (r *rehearsal) deliver(from *core, records ...state.Record) {
	for _, record := range records {
		r.note(record)
		_ = r.publish(from, record)
	}
}

func (r *rehearsal) note(record state.Record) {
	w, waiting := r.waits[record.Key]
	if !waiting {
		return
	}
	switch value := record.Value.(type) {
	case *state.Attempt:
		w.barred = value.Never || value.Outcome == state.NoMatchingPool || strings.HasPrefix(value.Message, state.NoNodeCouldHold)
		if value.Charged() && value.Outcome != state.Preempting {
			w = wait{reason: Starts}
		}
	case *state.Grant:
		w.outgrown = value.Never
	}
	r.waits[record.Key] = w
}

// playFor steps the first core that has work, so that each acts on all that those before it have to say.
func (r *rehearsal) playFor(span time.Duration) error {
	for ; r.steps < maxSteps; r.steps++ {
		if i := slices.IndexFunc(r.cores[:], func(c core) bool { return !c.next.IsZero() && !c.next.After(r.now) }); i >= 0 {
			r.cores[i].next = r.cores[i].step()
			continue
		}
		next := alarms.Earliest(r.cores[0].next, r.cores[1].next, r.cores[2].next)
		if next.IsZero() || next.After(r.began.Add(span)) {
			return nil
		}
		r.now = next
	}
	return errors.New("the rehearsal does not come to rest")
}

func (r *rehearsal) stepScheduler() time.Time {
	effects := r.scheduler.Step(r.now)
	r.deliver(&r.cores[0], effects.Records...)
	for _, bind := range effects.Binds {
		r.scheduler.BindEnded(bind, state.Done, "", r.now)
	}
	for _, eviction := range effects.Evictions {
		r.scheduler.EvictionEnded(eviction, state.Done, r.now)
		r.victims[eviction.Pod.UID] = victim{eviction, r.now.Sub(r.began)}
		r.deliver(nil, state.Record{Kind: state.KindPod, Key: eviction.Pod.UID})
	}
	if len(effects.Binds)+len(effects.Evictions) > 0 {
		return r.now
	}
	return effects.Next
}

func (r *rehearsal) stepAccountant() time.Time {
	effects := r.accountant.Step(r.now)
	r.deliver(&r.cores[1], effects.Records...)
	return effects.Next
}

func (r *rehearsal) stepSignaler() time.Time {
	effects := r.signaler.Step(r.now)
	for _, patch := range effects.Patches {
		r.signaler.PatchEnded(patch, patch.Version, r.now)
		if w, waiting := r.waits[patch.Pod.UID]; waiting && w.reason != Starts {
			w.reason, w.message = patch.Reason(), patch.Condition.Message
			r.waits[patch.Pod.UID] = w
		}
	}
	if len(effects.Patches) > 0 {
		return r.now
	}
	return effects.Next
}

// usages is what the accountant has charged.
type usages map[*accounting.Usage]bool

func (u usages) Recounting()                      { clear(u) }
func (u usages) Charged(usage *accounting.Usage)  { u[usage] = true }
func (u usages) Refunded(usage *accounting.Usage) { delete(u, usage) }
func (usages) Bound(*accounting.Usage)            {}
func (usages) WaitChanged(_, _ *accounting.Wait)  {}
func (usages) LimitChanged(*quota.Scope)          {}
