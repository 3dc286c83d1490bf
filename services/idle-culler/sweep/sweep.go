// Package sweep runs passes over one source of servers: it feeds package culling from a platform,
// and carries out what that decides. The service and `tidemark cull` share it.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

const (
	// minStage is the least time that asking, and then stopping, may each go on starting requests.
	minStage       = time.Minute
	maxConcurrency = 256
	maxBackoff     = 5 * time.Minute
)

var errPaused = errors.New("the view of the cluster is stale")

// Platform is a hub, or the cluster's Notebook objects.
type Platform interface {
	// List returns every server that runs, or an error.
	List(ctx context.Context) ([]culling.Server, error)
	// Look returns a server as it is now, and whether it still runs.
	Look(ctx context.Context, id culling.ID) (culling.Server, bool, error)
	Ask(ctx context.Context, question culling.Question) culling.Answer
	// Stop stops a server that Look returned.
	Stop(ctx context.Context, stop culling.Stop) (state.Result, error)
	Close()
}

// Options describe a sweep. Those from Pressure on are optional.
type Options struct {
	Source   *culling.Source
	Policy   config.CullPolicy
	Platform Platform
	Log      *slog.Logger

	Pressure *Pressure
	// MayAct says whether the view is fresh and this process the leader.
	MayAct func() bool
	CPU    func(context.Context) culling.CPU
	// Hub is the platform again, if that is one.
	Hub Hub
	// Emit and Summarize are called in order, and must not block.
	Emit      func(culling.Effects)
	Summarize func(culling.Summary)
}

// Sweep runs the passes over one source.
type Sweep struct {
	Options
	listing, stopping, doubts, removing, problems *outage.Log

	// mu guards Source, and the count of what is left to this pass.
	mu                      sync.Mutex
	stopsLeft, failuresLeft int
	failure                 error
	capped                  bool
	// undecided counts the reserved stops that may yet be given back.
	undecided int
	decided   sync.Cond
}

// New returns a sweep that has done nothing yet.
func New(options Options) *Sweep {
	if options.MayAct == nil {
		options.MayAct = func() bool { return true }
	}
	log := options.Log
	s := &Sweep{
		Options:  options,
		listing:  outage.NewLog(log, "cannot list the servers, so none is stopped", "can list the servers again"),
		stopping: outage.NewLog(log, "cannot stop a server", "can stop servers again"),
		doubts:   outage.NewLog(log, "keeping servers whose state is unknown", "the state of every server is known again"),
		removing: outage.NewLog(log, "cannot remove what is abandoned", "can remove what is abandoned again"),
		problems: outage.NewLog(log, "the culler needs attention", "the culler needs no more attention"),
	}
	s.decided.L = &s.mu
	return s
}

// Run runs a pass at once and then at each interval, until the context ends. It slows down while
// the platform fails.
func (s *Sweep) Run(ctx context.Context) {
	defer s.Platform.Close()
	for failures := 0; ctx.Err() == nil; {
		began, delay := time.Now(), s.Policy.Every
		if err := s.Pass(ctx); err == nil || errors.Is(err, errPaused) {
			failures = 0
		} else {
			delay = max(delay, min(delay<<min(failures, 3), maxBackoff))
			failures++
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(delay-time.Since(began), delay/10)):
		}
	}
}

// Pass lists every server before it stops any, since stopping shifts a hub's pages.
func (s *Sweep) Pass(ctx context.Context) error {
	if !s.MayAct() {
		return errPaused
	}
	servers, err := s.Platform.List(ctx)
	if s.Hub != nil {
		s.Source.Lacks(s.Hub.Lacks())
	}
	var cpu culling.CPU
	if err == nil && s.CPU != nil {
		cpu = s.CPU(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s.listing.Report(err); err != nil {
		s.Source.Unlisted(err)
		s.review()
		return err
	}
	s.Source.Listed(servers, cpu, now())

	s.stopsLeft, s.failuresLeft, s.failure, s.capped = s.Policy.MaxStops, maxFailures, nil, false
	questions := s.Source.Questions(now())
	s.each(ctx, len(questions), func(i int) { s.ask(ctx, questions[i]) })

	due := s.Source.Due(now())
	s.each(ctx, len(due), func(i int) { s.stopDue(ctx, due[i].ID) })
	if s.Pressure != nil {
		s.relieve(ctx)
	}
	if s.capped {
		s.Log.Warn("more servers seem due than one pass may stop; the rest wait for the next", "limit", s.Policy.MaxStops)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s.review()
	if s.Hub != nil && s.Source.Removes(now()) {
		s.removing.Report(s.removeAbandoned(ctx))
	}
	if s.failuresLeft <= 0 {
		return s.failure
	}
	return nil
}

// Failure returns the last pass's last failure to look up or stop a server.
func (s *Sweep) Failure() error { return s.failure }

func (s *Sweep) ask(ctx context.Context, question culling.Question) {
	answer := s.Platform.Ask(ctx, question)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Source.Answered(question, answer)
}

func (s *Sweep) review() {
	summary := s.Source.Review(now())
	s.flush()
	if summary.Doubt != "" {
		s.doubts.Fail(summary.Doubt, fmt.Sprintf("%d of %d; for one, %s", summary.Unknown, summary.Servers, summary.Doubt))
	} else if summary.Error == "" {
		s.doubts.Clear()
	}
	for _, problem := range summary.Problems {
		// What cannot be seen has been said above.
		if problem.Code != state.ProblemCullerBlind {
			s.problems.Fail(problem.Message, problem.Message+"; "+problem.Fix)
		}
	}
	if len(summary.Problems) == 0 {
		s.problems.Clear()
	}
	if s.Summarize != nil {
		s.Summarize(summary)
	}
}

func (s *Sweep) flush() {
	if effects := s.Source.TakeEffects(); s.Emit != nil {
		s.Emit(effects)
	}
}

// each runs jobs in order, a few at once, for as long as a stage may last. What it does not reach
// is first in line in the next pass.
func (s *Sweep) each(ctx context.Context, count int, job func(i int)) {
	end := time.Now().Add(max(minStage, s.Policy.Every))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, s.Policy.Concurrency, maxConcurrency) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil && time.Now().Before(end); i = int(next.Add(1)) - 1 {
				s.contain(func() { job(i) })
			}
		})
	}
	workers.Wait()
}

// contain keeps a panic to the one server that caused it.
func (s *Sweep) contain(job func()) {
	defer func() {
		if cause := recover(); cause != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.failure = fmt.Errorf("panic: %v", cause)
			s.stopping.Fail(s.failure.Error(), fmt.Sprintf("%v\n%s", s.failure, debug.Stack()))
		}
	}()
	job()
}

// now is the wall clock alone, as the platforms' times are.
func now() time.Time { return time.Now().UTC() }
