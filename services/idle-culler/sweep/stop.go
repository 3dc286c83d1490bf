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
	spent := 0
	defer func() { s.settle(1, spent) }()
	if !s.recheck(ctx, id, false) {
		return
	}
	if stop, confirmed := s.confirm(id, ""); confirmed && s.stop(ctx, stop) {
		spent = 1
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

// settle ends a reservation, and gives back the stops that were not spent.
func (s *Sweep) settle(reserved, spent int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopsLeft, s.undecided = s.stopsLeft+reserved-spent, s.undecided-reserved
	s.decided.Broadcast()
}

// recheck looks a server up afresh and asks it. It returns false if it is gone or cannot be looked up.
func (s *Sweep) recheck(ctx context.Context, id culling.ID, pressure bool) bool {
	server, runs, err := s.Platform.Look(ctx, id)
	if !runs {
		s.postpone(ctx, id, err)
		return false
	}
	if question, needed := s.looked(server, pressure); needed {
		s.ask(ctx, question)
	}
	if question, needed := s.verify(id, pressure); needed {
		s.ask(ctx, question)
	}
	return true
}

func (s *Sweep) postpone(ctx context.Context, id culling.ID, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Source.Postpone(id, now())
	s.noteFailure(ctx, err)
}

func (s *Sweep) looked(server culling.Server, pressure bool) (culling.Question, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Source.Looked(server, pressure, now())
}

func (s *Sweep) verify(id culling.ID, pressure bool) (culling.Question, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Source.Verify(id, pressure, now())
}

func (s *Sweep) confirm(id culling.ID, relief string) (culling.Stop, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Source.Confirm(id, relief, now())
}

// stop reports whether it spent one of the reserved stops.
func (s *Sweep) stop(ctx context.Context, stop culling.Stop) (spent bool) {
	if ctx.Err() != nil || !s.MayAct() {
		return false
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
	s.Source.Stopped(stop, result, now())
	s.flush()
	s.noteFailure(ctx, err)
	if s.Policy.DryRun {
		s.Log.Info("would stop a server", "user", stop.User, "server", stop.Name, "why", stop.Message)
	} else if result == state.Done {
		s.stopping.Clear()
		s.Log.Info("stopped a server", "user", stop.User, "server", stop.Name, "why", stop.Message)
	}
	return true
}

// send waits for the reply even past the end of the context, or the stop would go unannounced.
func (s *Sweep) send(ctx context.Context, stop culling.Stop) (state.Result, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	return s.Platform.Stop(detached, stop)
}

func (s *Sweep) noteFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.failure = err
		s.failuresLeft--
		s.stopping.Report(err)
	}
}
