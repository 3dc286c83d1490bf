package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// fakeLedger has one table for any period, after a delay.
type fakeLedger struct {
	users int
	delay time.Duration
	err   error
	reads atomic.Int32
}

func (l *fakeLedger) Read(ctx context.Context, query ledger.Query, visit func(ledger.Period, *ledger.Table)) (ledger.Coverage, error) {
	l.reads.Add(1)
	select {
	case <-time.After(l.delay):
	case <-ctx.Done():
		return ledger.Coverage{}, ctx.Err()
	}
	var table ledger.Table
	for n := range l.users {
		table.Row(ledger.Key{Kind: ledger.Pods, Queue: "root.a", User: fmt.Sprint(n)}).Add(ledger.Column{Measure: ledger.Used, Name: "cpu"}, 3600)
	}
	visit(query.Period, &table)
	return ledger.Coverage{Period: query.Period, Through: query.End}, l.err
}

func fetch(t *testing.T, from http.Handler, query string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	from.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?"+query, nil))
	return response
}

func TestAnswersOfTheReport(t *testing.T) {
	for _, test := range []struct {
		store  ledger.Reader
		query  string
		status int
		want   string
	}{
		{ledger.OpenDir(t.TempDir()), "by=user", 200, `"items":[],`},
		{&fakeLedger{users: 1}, "by=user", 200, `"user":"0","resourceSeconds":{"cpu":3600}`},
		{&fakeLedger{users: 1}, "", 200, "The configuration has not been read"},
		{&fakeLedger{users: 1}, "by=user&format=csv&separator=semicolon", 200, `pods;"=""0""";`},
		{&fakeLedger{users: 1}, "format=focus", 422, "no prices"},
		{&fakeLedger{users: 1, err: errors.New("the ledger in Redis: refused")}, "format=html", 503, "cannot read the ledger in Redis: refused"},
		{nil, "format=xml", 400, "format cannot be"},
		{nil, "usr=a", 400, "unknown parameter"},
	} {
		response := fetch(t, newReports(test.store, newMirror()), test.query)
		assert.Equal(t, test.status, response.Code, test.query)
		assert.Contains(t, response.Body.String(), test.want)
	}
	file := fetch(t, newReports(&fakeLedger{}, newMirror()), "month=2026-01&format=html")
	assert.Equal(t, `attachment; filename="tidemark-usage-2026-01.html"`, file.Header().Get("Content-Disposition"))
}

func TestReportsTakeTurnsAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &fakeLedger{delay: 6 * time.Second}
		s, statuses := newReports(store, newMirror()), make(chan int)
		for range 20 {
			go func() { statuses <- fetch(t, s, "").Code }()
		}
		counts := map[int]int{}
		for range 20 {
			counts[<-statuses]++
		}
		assert.Equal(t, map[int]int{200: 4, 429: 16}, counts)
		store.delay = time.Hour
		assert.Contains(t, fetch(t, s, "").Body.String(), "took over 45s")
		assert.Empty(t, s.admitted)
	})
}

func TestOnlyOneReportIsLargeAndNoneTooLarge(t *testing.T) {
	store := &fakeLedger{users: 30}
	s := newReports(store, newMirror())
	s.maxRows = 100
	s.large.Store(&http.Request{})
	assert.Equal(t, "10", fetch(t, s, "by=user").Header().Get("Retry-After"))
	assert.Equal(t, http.StatusOK, fetch(t, s, "by=queue").Code)
	s.large.Store(nil)
	assert.Equal(t, http.StatusOK, fetch(t, s, "by=user&format=article").Code)
	assert.Nil(t, s.large.Load())
	store.users = 101
	refused := fetch(t, s, "by=user")
	assert.Equal(t, http.StatusUnprocessableEntity, refused.Code)
	assert.Contains(t, refused.Body.String(), "over 100 rows")
}

func TestBudgetsShareOneReadingAndOutlastASlowLedger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &fakeLedger{users: 3, delay: tallyWait + time.Second}
		s := &API{mirror: newMirror()}
		s.tallies.ledger, s.tallies.start = store, func(read func(context.Context)) { go read(t.Context()) }
		assert.Equal(t, http.StatusServiceUnavailable, fetch(t, handler(s.budgets), "").Code)
		configure := func(queue string) {
			s.mirror.records.apply(state.Record{Kind: state.KindConfig, Value: &state.Config{Version: queue, Settings: []byte("budgets: [{name: b, queue: " + queue + ", period: month, hours: {cpu: 3}}]")}})
		}
		stateNow := func() api.BudgetState {
			answer, err := s.budgets(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
			require.NoError(t, err)
			return answer.(api.Budgets).Items[0].Use[0].State
		}
		configure("root.a")
		assert.Equal(t, []api.BudgetState{api.BudgetUnknown, api.BudgetSpent, api.BudgetSpent}, []api.BudgetState{stateNow(), stateNow(), stateNow()})
		assert.EqualValues(t, 1, store.reads.Load())
		store.delay = time.Second
		configure("root.b")
		assert.Equal(t, api.BudgetOpen, stateNow())
		store.err = errors.New("away")
		time.Sleep(tallyRest * time.Second)
		assert.Equal(t, api.BudgetUnknown, stateNow())
	})
}
