package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/report"
)

const (
	defaultBudgetUsers = 10
	// tallyWait is how long a request waits for the ledger before the last known figures stand in.
	tallyWait = 4 * time.Second
	// A tally is used again for this many times as long as it took, so that open consoles keep a large ledger busy a tenth of the time.
	tallyRest = 10
)

var errSlowTally = errors.New("it has not answered yet")

// tallies reads the ledger for all requests to /budgets, one reading at a time.
type tallies struct {
	ledger ledger.Reader
	// start runs a reading, with a context that ends when the API is closed.
	start func(func(context.Context))

	mutex  sync.Mutex
	latest *tallying
}

// tallying is one reading. Its other fields are set when done is closed.
type tallying struct {
	config *config.Config
	// renewal is when its periods may be over.
	renewal time.Time
	done    chan struct{}

	tally   *report.Tally
	err     error
	expires time.Time
}

func (s *API) budgets(request *http.Request) (any, error) {
	values, err := parameters(request, "user", "limit")
	if err != nil {
		return nil, err
	}
	query := report.BudgetQuery{Users: values["user"]}
	if query.Limit, err = number(values, "limit", defaultBudgetUsers, 1, api.MaxLimit); err != nil {
		return nil, err
	}
	return s.budgetsFor(request.Context(), query)
}

func (s *API) budgetsFor(ctx context.Context, query report.BudgetQuery) (api.Budgets, error) {
	var current *config.Config
	var spending *cluster.Spending
	now := time.Now()
	view := s.mirror.read(now, func(r *records) { current, spending = r.config, r.spending })
	if current == nil {
		return api.Budgets{}, refusal{http.StatusServiceUnavailable, "the budgets are not known, since the configuration has not been read"}
	}
	tally, err := report.NewTally(&current.Settings, now), error(nil)
	if len(current.Settings.Budgets) > 0 {
		tally, err = s.tallies.await(ctx, current, now, tally)
	}
	answer := tally.Budgets(query, spending, err, now)
	answer.View = view
	return answer, nil
}

// await returns the empty tally if it cannot have a filled one in time.
func (t *tallies) await(ctx context.Context, current *config.Config, now time.Time, empty *report.Tally) (*report.Tally, error) {
	ctx, cancel := context.WithTimeout(ctx, tallyWait)
	defer cancel()
	for {
		reading := t.join(current, now)
		select {
		case <-ctx.Done():
			return empty, errSlowTally
		case <-reading.done:
		}
		if reading.err != nil {
			return empty, reading.err
		}
		if reading.suits(current, now) {
			return reading.tally, nil
		}
	}
}

func (r *tallying) suits(current *config.Config, now time.Time) bool {
	return r.config == current && now.Before(r.renewal)
}

// join returns the reading under way, or a recent one that suits, or else starts one.
func (t *tallies) join(current *config.Config, now time.Time) *tallying {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if last := t.latest; last != nil {
		select {
		case <-last.done:
			if last.suits(current, now) && now.Before(last.expires) {
				return last
			}
		default:
			return last
		}
	}
	reading := &tallying{config: current, renewal: budgets.NextChange(&current.Settings, now), done: make(chan struct{}), tally: report.NewTally(&current.Settings, now)}
	t.latest = reading
	t.start(func(ctx context.Context) {
		defer close(reading.done)
		ctx, cancel := context.WithTimeout(ctx, api.ReportTimeout)
		defer cancel()
		began := time.Now()
		reading.err = reading.tally.Fill(func(query ledger.Query, visit func(ledger.Period, *ledger.Table)) (ledger.Coverage, error) {
			return t.ledger.Read(ctx, query, visit)
		})
		if reading.err == nil {
			reading.expires = time.Now().Add(tallyRest * time.Since(began))
		}
	})
	return reading
}
