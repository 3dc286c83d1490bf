package accountant

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/budgeting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/posting"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/timekeeping"
)

const (
	// lastPostTimeout bounds how long the ledger can delay the release of the Lease.
	lastPostTimeout = 2 * time.Second
	// A failure must last this long to be a problem.
	troubleGrace = 3 * time.Second
	// lossToldFor is how long a ledger that was lost stays a problem, unless it is restored.
	lossToldFor = 7 * 24 * time.Hour
)

// poster hands cuts to a clerk, which works in the background so that a ledger which hangs holds nothing up.
type poster struct {
	ctx     context.Context
	term    *service.Term
	metrics *metrics
	outage  *outage.Log
	running sync.WaitGroup

	// clerk belongs to the background while busy. The cuts since then are in the inbox.
	clerk *posting.Clerk
	busy  bool
	inbox []timekeeping.Cut
	// unstored is when the oldest cut that is not stored was made, or zero.
	unstored time.Time
	// head is from the last post that succeeded, and failure is nil if that was the last.
	head    ledger.Head
	failure error
}

func newPoster(ctx context.Context, term *service.Term, metrics *metrics) *poster {
	return &poster{ctx: ctx, term: term, metrics: metrics, clerk: posting.NewClerk(term.Ledger), outage: outage.NewLog(term.Log,
		"cannot keep the ledger; scheduling goes on, and usage is stored when it is back", "can keep the ledger again")}
}

// inherit takes in when a predecessor saw the ledger begin.
func (p *poster) inherit(since time.Time) {
	p.head.Since = since
	p.clerk.Expect(since)
}

func (p *poster) take(cuts []timekeeping.Cut, now time.Time) {
	if p.inbox = append(p.inbox, cuts...); len(cuts) > 0 && p.unstored.IsZero() {
		p.unstored = now
	}
}

// post starts a write if there is news. After it, the figures that the bursar lacks are read: the ledger
// then has all but the inbox, so that nothing is in them twice.
func (p *poster) post(zone *time.Location, bursar *budgeting.Bursar) {
	if p.busy || len(p.inbox) == 0 {
		return
	}
	cuts, figures := p.inbox, bursar.ToRead()
	p.busy, p.inbox = true, nil
	p.running.Go(func() {
		p.clerk.Take(cuts)
		head, err := p.clerk.Post(p.ctx, zone, false)
		gaps, stored := p.clerk.TakeGaps(), err == nil
		p.term.Post(func() { p.posted(head, gaps, stored) })
		if err == nil && figures != nil {
			_, err = p.term.Ledger.Read(p.ctx, figures.Query(), figures.Add)
		}
		p.term.Post(func() {
			p.busy, p.failure = false, err
			if p.outage.Report(err); err != nil {
				p.metrics.ledgerFailures.Inc()
			} else if figures != nil {
				for _, cut := range p.inbox {
					figures.Add(cut.Period, cut.Table)
				}
				bursar.Read(figures)
			}
			bursar.NoteLedger(p.head.Since)
		})
	})
}

func (p *poster) posted(head ledger.Head, gaps []ledger.Gap, stored bool) {
	for _, gap := range gaps {
		p.metrics.gapSeconds.WithLabelValues(string(gap.Cause)).Add(gap.Duration().Seconds())
		p.term.Log.Warn("the ledger has a gap", "cause", gap.Cause, "from", gap.Start, "until", gap.End, "pods", gap.Pods, "nodes", gap.Nodes)
	}
	if stored {
		p.head, p.unstored = head, time.Time{}
	}
}

func (p *poster) lag(now time.Time) time.Duration {
	if p.unstored.IsZero() {
		return 0
	}
	return now.Sub(p.unstored)
}

func (p *poster) problems(now time.Time) (problems []state.Problem) {
	// A write that succeeds and a read that fails leave no lag.
	if p.failure != nil && (p.unstored.IsZero() || p.lag(now) >= troubleGrace) {
		problems = append(problems, state.Problem{
			Code: state.ProblemLedgerAway, Failing: true, Message: "Usage is not being stored: " + p.failure.Error(),
			Fix: "scheduling goes on, budgets go by their last known figures, and the ledger catches up once this is mended",
		})
	}
	if !p.head.Replaces.IsZero() && p.head.Since.After(p.head.Replaces) && now.Sub(p.head.Since) < lossToldFor {
		problems = append(problems, state.Problem{
			Code: state.ProblemLedgerLost, Fix: "restore a backup with `tidemark ledger restore`",
			Message: "The ledger was found empty, and has lost the usage from " + p.head.Replaces.Format(time.RFC3339) + " to " + p.head.Since.Format(time.RFC3339),
		})
	}
	return problems
}

// close stores the last seconds. If it cannot do so at once, the next term catches up.
func (p *poster) close(cuts []timekeeping.Cut, zone *time.Location) {
	if p.failure != nil {
		return
	}
	ctx, done := context.WithTimeout(context.WithoutCancel(p.ctx), lastPostTimeout)
	go func() {
		defer done()
		p.running.Wait()
		p.clerk.Take(append(p.inbox, cuts...))
		_, err := p.clerk.Post(ctx, zone, true)
		p.outage.Report(err)
	}()
	<-ctx.Done()
}
