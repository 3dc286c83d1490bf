// Package passes runs passes over one source of servers: it feeds package culling from a platform,
// and carries out what that decides. The service, `tidemark cull` and the simulator share it.
package passes

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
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
	// Tell gives a server something to show its user.
	Tell(ctx context.Context, bulletin culling.Bulletin) culling.Receipt
	// Stop stops a server that Look returned.
	Stop(ctx context.Context, stop culling.Stop) (state.Result, error)
	Close()
}

// Options describe a runner. Those from Pressure on are optional.
type Options struct {
	Source   *culling.Source
	Policy   config.CullPolicy
	Platform Platform
	Log      *slog.Logger

	Pressure *Pressure
	// Now is the clock by which servers are judged.
	Now func() time.Time
	// MayAct says whether the view is fresh and this process the leader.
	MayAct func() bool
	CPU    func(context.Context) culling.CPU
	// GPUs reads their use over the last span of time.
	GPUs func(context.Context, time.Duration) culling.GPUs
	// Pods returns those that say they run a listed server, if the listing is of everyone's.
	Pods func() []*cluster.Pod
	// Accounts is the platform again, if that is one.
	Accounts Accounts
	// Emit and Summarize are called in order, and must not block.
	Emit      func(culling.Effects)
	Summarize func(culling.Summary)
}

// Runner runs the passes over one source.
type Runner struct {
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

// New returns a runner that has done nothing yet.
func New(options Options) *Runner {
	if options.MayAct == nil {
		options.MayAct = func() bool { return true }
	}
	if options.Now == nil {
		// The wall clock alone, as the platforms' times are.
		options.Now = func() time.Time { return time.Now().UTC() }
	}
	log := options.Log
	r := &Runner{
		Options:  options,
		listing:  outage.NewLog(log, "cannot list the servers, so none is stopped", "can list the servers again"),
		stopping: outage.NewLog(log, "cannot stop a server", "can stop servers again"),
		doubts:   outage.NewLog(log, "keeping servers whose state is unknown", "the state of every server is known again"),
		removing: outage.NewLog(log, "cannot remove what is abandoned", "can remove what is abandoned again"),
		problems: outage.NewLog(log, "the culler needs attention", "the culler needs no more attention"),
	}
	r.decided.L = &r.mu
	return r
}

// Run runs a pass at once and then at each interval, until the context ends. It slows down while
// the platform fails.
func (r *Runner) Run(ctx context.Context) {
	defer r.Platform.Close()
	for failures := 0; ctx.Err() == nil; {
		began, delay := time.Now(), r.Policy.Every
		if err := r.Pass(ctx); err == nil || errors.Is(err, errPaused) {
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
func (r *Runner) Pass(ctx context.Context) error {
	if !r.MayAct() {
		return errPaused
	}
	servers, err := r.Platform.List(ctx)
	if r.Accounts != nil {
		r.Source.Lacks(r.Accounts.Lacks())
	}
	var cpu culling.CPU
	if err == nil && r.CPU != nil {
		cpu = r.CPU(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.listing.Report(err)
	if err != nil {
		r.Source.Unlisted(err)
		r.review()
		return err
	}
	r.Source.Listed(servers, cpu, r.Now())
	if r.GPUs != nil {
		now := r.Now()
		r.Source.SampledGPUs(r.GPUs(ctx, r.Source.GPUSpan(now)), now)
	}
	if r.Pods != nil {
		r.Source.Account(r.Pods(), r.Now())
	}

	r.stopsLeft, r.failuresLeft, r.failure, r.capped = r.Policy.MaxStops, maxFailures, nil, false
	questions := r.Source.Questions(r.Now())
	r.each(ctx, len(questions), func(i int) { r.ask(ctx, questions[i]) })

	due := r.Source.Due(r.Now())
	r.each(ctx, len(due), func(i int) { r.stopDue(ctx, due[i].ID) })
	if r.Pressure != nil {
		r.relieve(ctx)
	}
	if r.capped {
		r.Log.Warn("more servers seem due than one pass may stop; the rest wait for the next", "limit", r.Policy.MaxStops)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.review()
	bulletins := r.Source.Bulletins(r.Now())
	r.each(ctx, len(bulletins), func(i int) { r.tell(ctx, bulletins[i]) })
	if r.Accounts != nil && r.Source.Removes(r.Now()) {
		r.removing.Report(r.removeAbandoned(ctx))
	}
	if r.failuresLeft <= 0 {
		return r.failure
	}
	return nil
}

// Failure returns the last pass's last failure to look up or stop a server.
func (r *Runner) Failure() error { return r.failure }

func (r *Runner) ask(ctx context.Context, question culling.Question) {
	answer := r.Platform.Ask(ctx, question)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Source.Answered(question, answer)
}

// tell reports whether the user has put the stop off.
func (r *Runner) tell(ctx context.Context, bulletin culling.Bulletin) (extended bool) {
	receipt := r.Platform.Tell(ctx, bulletin)
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.flush()
	return r.Source.Told(bulletin, receipt)
}

func (r *Runner) review() {
	summary := r.Source.Review(r.Now())
	r.flush()
	if summary.Doubt != "" {
		r.doubts.Fail(summary.Doubt, fmt.Sprintf("%d of %d; for one, %s", summary.Unknown, summary.Servers, summary.Doubt))
	} else if summary.Error == "" {
		r.doubts.Clear()
	}
	for _, problem := range summary.Problems {
		// What cannot be seen has been said above.
		if problem.Code != state.ProblemCullerBlind {
			r.problems.Fail(problem.Message, problem.String())
		}
	}
	if len(summary.Problems) == 0 {
		r.problems.Clear()
	}
	if r.Summarize != nil {
		r.Summarize(summary)
	}
}

func (r *Runner) flush() {
	if effects := r.Source.TakeEffects(); r.Emit != nil {
		r.Emit(effects)
	}
}

// each runs jobs in order, a few at once, for as long as a stage may last. What it does not reach
// is first in line in the next pass.
func (r *Runner) each(ctx context.Context, count int, job func(i int)) {
	end := r.Now().Add(max(minStage, r.Policy.Every))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(count, r.Policy.Concurrency, maxConcurrency) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil && r.Now().Before(end); i = int(next.Add(1)) - 1 {
				r.contain(func() { job(i) })
			}
		})
	}
	workers.Wait()
}

// contain keeps a panic to the one server that caused it.
func (r *Runner) contain(job func()) {
	defer func() {
		if cause := recover(); cause != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.failure = fmt.Errorf("panic: %v", cause)
			r.stopping.Fail(r.failure.Error(), fmt.Sprintf("%v\n%s", r.failure, debug.Stack()))
		}
	}()
	job()
}
