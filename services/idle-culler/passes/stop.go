package passes

import (
	"context"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

const (
	// maxFailures is how many calls to the platform may fail before a pass leaves it in peace.
	maxFailures = 10
	// stopGrace outlasts the ten seconds for which a hub may hold its reply to a stop.
	stopGrace = 12 * time.Second
)

func (r *Runner) stopDue(ctx context.Context, id culling.ID) {
	if !r.reserve(1) {
		return
	}
	spent := 0
	defer func() { r.settle(1, spent) }()
	if !r.recheck(ctx, id, false) {
		return
	}
	if stop, confirmed := r.confirm(id, ""); confirmed && r.takeLeave(ctx, stop) && r.stop(ctx, stop) {
		spent = 1
	}
}

// reserve takes stops from the pass's allowance before a server is asked, so that none is disturbed
// that could not be stopped. A dry run lists everything.
func (r *Runner) reserve(count int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failuresLeft <= 0 {
		return false
	}
	for r.stopsLeft < count && r.undecided > 0 && !r.Policy.DryRun {
		r.decided.Wait()
	}
	if r.stopsLeft < count && !r.Policy.DryRun {
		r.capped = true
		return false
	}
	r.stopsLeft, r.undecided = r.stopsLeft-count, r.undecided+count
	return true
}

// settle ends a reservation, and gives back the stops that were not spent.
func (r *Runner) settle(reserved, spent int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopsLeft, r.undecided = r.stopsLeft+reserved-spent, r.undecided-reserved
	r.decided.Broadcast()
}

// recheck looks a server up afresh and asks it. It returns false if it is gone or cannot be looked up.
func (r *Runner) recheck(ctx context.Context, id culling.ID, pressure bool) bool {
	server, runs, err := r.Platform.Look(ctx, id)
	if !runs {
		r.postpone(ctx, id, err)
		return false
	}
	if question, needed := r.looked(server, pressure); needed {
		r.ask(ctx, question)
	}
	if question, needed := r.verify(id, pressure); needed {
		r.ask(ctx, question)
	}
	return true
}

func (r *Runner) postpone(ctx context.Context, id culling.ID, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Source.Postpone(id, r.Now())
	r.noteFailure(ctx, err)
}

func (r *Runner) looked(server culling.Server, pressure bool) (culling.Question, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Source.Looked(server, pressure, r.Now())
}

func (r *Runner) verify(id culling.ID, pressure bool) (culling.Question, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Source.Verify(id, pressure, r.Now())
}

func (r *Runner) confirm(id culling.ID, relief string) (culling.Stop, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Source.Confirm(id, relief, r.Now())
}

// takeLeave has open documents saved. It returns false if the user has just put the stop off.
func (r *Runner) takeLeave(ctx context.Context, stop culling.Stop) bool {
	bulletin, needed := r.farewell(stop)
	return !needed || r.MayAct() && !r.tell(ctx, bulletin)
}

func (r *Runner) farewell(stop culling.Stop) (culling.Bulletin, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Source.Farewell(stop)
}

// stop reports whether it spent one of the reserved stops.
func (r *Runner) stop(ctx context.Context, stop culling.Stop) (spent bool) {
	if ctx.Err() != nil || !r.MayAct() {
		return false
	}
	result, err := state.Done, error(nil)
	if !r.Policy.DryRun {
		result, err = r.send(ctx, stop)
		if r.Pressure != nil && stop.Pod != nil && (result == state.Done || result == state.Unknown) {
			r.Pressure.stopping(stop.Pod.UID, r.Now())
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Source.Stopped(stop, result, r.Now())
	r.flush()
	r.noteFailure(ctx, err)
	if r.Policy.DryRun {
		r.Log.Info("would stop a server", "user", stop.User, "server", stop.Name, "why", stop.Message)
	} else if result == state.Done {
		r.stopping.Clear()
		r.Log.Info("stopped a server", "user", stop.User, "server", stop.Name, "why", stop.Message)
	}
	return true
}

// send waits for the reply even past the end of the context, or the stop would go unannounced.
func (r *Runner) send(ctx context.Context, stop culling.Stop) (state.Result, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	return r.Platform.Stop(detached, stop)
}

func (r *Runner) noteFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		r.failure = err
		r.failuresLeft--
		r.stopping.Report(err)
	}
}
