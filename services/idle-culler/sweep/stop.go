package sweep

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

func (s *Sweep) stopDue(ctx context.Context, id culling.ID) {
	if !s.reserve(1) {
		return
	}
	if !s.recheck(ctx, id, false) {
		s.release(1)
	} else if stop, confirmed := s.confirm(id, ""); confirmed {
		s.stop(ctx, stop)
	} else {
		s.release(1)
	}
}

// reserve takes stops from the pass's allowance before a server is asked, so that none is disturbed
// that could not be stopped. A dry run lists everything.
func (s *Sweep) reserve(count int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failuresLeft <= 0 {
		return false
	}
	for s.stopsLeft < count && s.undecided > 0 && !s.Policy.DryRun {
		s.decided.Wait()
	}
	if s.stopsLeft < count && !s.Policy.DryRun {
		s.capped = true
		return false
	}
	s.stopsLeft, s.undecided = s.stopsLeft-count, s.undecided+count
	return true
}

// release gives back stops that were reserved.
func (s *Sweep) release(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopsLeft, s.undecided = s.stopsLeft+count, s.undecided-count
	s.decided.Broadcast()
}

// recheck looks a server up afresh and asks it. It returns false if it is gone or cannot be looked up.
func (s *Sweep) recheck(ctx context.Context, id culling.ID, pressure bool) bool {
	server, runs, err := s.Platform.Look(ctx, id)
	s.mu.Lock()
	if !runs {
		s.Source.Postpone(id, now())
		s.noteFailure(ctx, err)
		s.mu.Unlock()
		return false
	}
	question, needed := s.Source.Looked(server, pressure, now())
	s.mu.Unlock()
	if needed {
		s.ask(ctx, question)
	}
	return true
}

func (s *Sweep) confirm(id culling.ID, relief string) (culling.Stop, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Source.Confirm(id, relief, now())
}

// stop spends one reserved stop.
func (s *Sweep) stop(ctx context.Context, stop culling.Stop) {
	if ctx.Err() != nil || !s.MayAct() {
		s.release(1)
		return
	}
	result, err := state.Done, error(nil)
	if !s.Policy.DryRun {
		result, err = s.send(ctx, stop)
		if s.Pressure != nil && stop.Pod != nil && (result == state.Done || result == state.Unknown) {
			s.Pressure.stopping(stop.Pod.UID)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.undecided--
	s.decided.Broadcast()
	s.Source.Stopped(stop, result, now())
	s.flush()
	s.noteFailure(ctx, err)
	if s.Policy.DryRun {
		s.Log.Info("would stop a server", "user", stop.User, "server", stop.Name, "why", stop.Message)
	} else if result == state.Done {
		s.stopping.Clear()
		s.Log.Info("stopped a server", "user", stop.User, "server", stop.Name, "why", stop.Message)
	}
}

// send waits for the reply even past the end of the context, or the stop would go unannounced.
func (s *Sweep) send(ctx context.Context, stop culling.Stop) (state.Result, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	return s.Platform.Stop(detached, stop.Server)
}

func (s *Sweep) noteFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.failure = err
		s.failuresLeft--
		s.stopping.Report(err)
	}
}
