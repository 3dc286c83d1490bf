package budgeting

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	gpu    = "nvidia.com/gpu"
	weekly = "ledger: {timezone: Europe/Berlin}\nbudgets: [{name: gpus, queue: root.A, per: user, period: week, hours: {nvidia.com/gpu: 10}}]"
)

type past struct {
	ledger.Period
	table *ledger.Table
}

// rig stores what the bursar asks it to, and keeps the ledger as a list.
type rig struct {
	*Bursar
	t        *testing.T
	settings *config.Settings
	now      time.Time
	ledger   []past
	away     bool
	stored   *cluster.Spending
	writes   int
	told     []string
}

func newRig(t *testing.T, settings string) *rig {
	// It is Monday's first minute in Berlin.
	r := &rig{Bursar: New(), t: t, now: time.Date(2026, 11, 1, 23, 0, 0, 0, time.UTC)}
	r.configure(settings)
	return r
}

func (r *rig) configure(settings string) {
	parsed, problems := config.ParseEdit(nil, []byte(settings))
	require.NotNil(r.t, parsed, problems.String())
	r.settings = &parsed.Settings
}

func (r *rig) restart() {
	pages := r.pages
	r.Bursar = New()
	r.Apply(state.Record{Kind: state.KindSpending, Value: r.stored})
	for key, page := range pages {
		r.Apply(state.Record{Kind: state.KindRecentUse, Key: key, Value: page})
	}
}

// use has each user hold so many GPUs in root.a.x for some hours.
func (r *rig) use(hours int, gpus map[string]float64) {
	for range hours {
		cut := past{ledger.Period{Start: r.now, End: r.now.Add(time.Hour)}, &ledger.Table{}}
		for user, count := range gpus {
			for _, key := range []ledger.Key{{Kind: ledger.Pods, Queue: "root.a.x", User: user}, {Kind: ledger.Pods, Queue: "root.ab", User: user}, {Kind: ledger.Warm, Queue: "root.a"}} {
				cut.table.Row(key).Add(ledger.Column{Measure: ledger.Used, Name: gpu}, count*3600)
				cut.table.Row(key).Add(ledger.Column{Measure: ledger.Used, Name: resources.Pods}, 3600)
			}
		}
		r.now, r.ledger = cut.End, append(r.ledger, cut)
		r.Add(r.settings, cut.Period, cut.table)
		if !r.away {
			r.NoteLedger(r.ledger[0].Start)
		}
		if figures := r.ToRead(); figures != nil && !r.away {
			for _, stored := range r.ledger {
				if figures.Query().Contains(stored.Middle()) {
					figures.Add(stored.Period, stored.table)
				}
			}
			r.Read(figures)
		}
		effects := r.Step()
		for _, event := range effects.Reached {
			r.told = append(r.told, fmt.Sprint(event.User, " ", event.Percent))
		}
		if effects.Spending != nil {
			r.stored = effects.Spending
			r.writes++
			r.Apply(state.Record{Kind: state.KindSpending, Value: r.stored})
		}
	}
}

func (r *rig) stopped(user string) bool {
	spent := budgets.SpentAt(r.settings, r.stored, r.now.Add(-time.Minute))
	return spent.Stopping(cluster.Account{Queue: "root.a.x", User: user}, resources.List{resources.Whole(gpu, 1)}) != nil
}

func TestEachLevelIsToldAndStoredOnceInAPeriod(t *testing.T) {
	r := newRig(t, weekly)
	r.use(7, map[string]float64{"ada": 1, "bob": 0.1})
	assert.Empty(t, r.told)
	assert.InDelta(t, 0.7, r.Ratios()["gpus"][gpu], 1e-9)
	r.use(2, map[string]float64{"ada": 1})
	assert.False(t, r.stopped("ada"))
	r.restart()
	r.use(100, map[string]float64{"ada": 1})
	assert.Equal(t, []string{"ada 80", "ada 100"}, r.told)
	assert.Equal(t, 2, r.writes)
	assert.Equal(t, []bool{true, false}, []bool{r.stopped("ada"), r.stopped("bob")})

	r.use(7*24-109, nil)
	assert.True(t, r.stopped("ada"), "it is Sunday's last minute")
	r.use(1, map[string]float64{"ada": 1})
	assert.False(t, r.stopped("ada"))
	assert.Empty(t, r.stored.Budgets)
	r.use(1, map[string]float64{"ada": 9})
	assert.Equal(t, []string{"ada 80", "ada 100"}, r.told[2:])
}

func TestLosingEitherStoreRefillsNothing(t *testing.T) {
	r := newRig(t, weekly)
	r.use(9, map[string]float64{"ada": 1})
	r.away, r.ledger = true, nil
	r.restart()
	r.use(2, map[string]float64{"ada": 1})
	assert.True(t, r.stopped("ada"), "it goes on from the stored eight hours")
	r.away = false
	r.use(1, nil)
	assert.True(t, r.stopped("ada"), "though the ledger has only two")

	r.stored = nil
	r.Apply(state.Record{Kind: state.KindSpending})
	r.use(1, nil)
	assert.True(t, r.stopped("ada"))
	assert.Equal(t, []string{"ada 80", "ada 100"}, r.told)
}

func TestAnEditedBudgetCountsFromItsPeriodsStart(t *testing.T) {
	r := newRig(t, "")
	r.use(6, map[string]float64{"ada": 1, "bob": 1})
	r.configure("budgets: [{name: all, queue: root.a, from: 2026-11-02, until: 2026-11-30, hours: {nvidia.com/gpu: 10}}]")
	r.use(1, nil)
	assert.InDelta(t, 1, r.Ratios()["all"][gpu], 0, "the first hour was on the day before")
	assert.True(t, r.stopped("cy"))
	r.configure("budgets: [{name: all, queue: root.a, from: 2026-11-02, until: 2026-11-30, hours: {nvidia.com/gpu: 12}}]")
	assert.False(t, r.stopped("cy"))
	r.use(2, map[string]float64{"ada": 1})
	assert.True(t, r.stopped("cy"))
	assert.Equal(t, []string{" 80", " 100", " 100"}, r.told)
}

func TestAUserIsStoppedExactlyWhenTheirHoursAreUsed(t *testing.T) {
	for seed := range uint64(10) {
		r, random, used := newRig(t, strings.Replace(weekly, "week", "day", 1)), rand.New(rand.NewPCG(seed, 1)), map[string]float64{}
		for hour := range 72 {
			if hour%24 == 0 {
				clear(used)
			}
			if random.IntN(5) == 0 {
				r.restart()
			}
			user, gpus := fmt.Sprint("u", random.IntN(3)), float64(random.IntN(4))
			used[user] += gpus
			r.use(1, map[string]float64{user: gpus})
			for user, hours := range used {
				require.Equal(t, hours >= 10, r.stopped(user), "seed %d, hour %d", seed, hour)
			}
		}
	}
}

func TestRecentUseHalvesInAHalfLife(t *testing.T) {
	r := newRig(t, "fairShare: {halfLife: 4h}")
	mean := func() float64 {
		for _, page := range r.pages {
			for _, item := range page.Items {
				if item.Queue == "root.a.x" {
					return item.Mean.AcceleratorCount()
				}
			}
		}
		return 0
	}
	r.use(4, map[string]float64{"ada": 4})
	assert.InDelta(t, 2, mean(), 0.002)
	clear(r.pages)
	r.restart()
	r.use(4, map[string]float64{"ada": 4})
	assert.InDelta(t, 3, mean(), 0.002, "the ledger has what the stream lost")
	r.use(4, nil)
	assert.InDelta(t, 1.5, mean(), 0.002)
	r.away = true
	r.restart()
	r.use(1, nil)
	assert.InDelta(t, 1.5, mean(), 0.002, "and the stream what the ledger cannot give")
	r.use(100, nil)
	assert.Empty(t, r.pages)
	assert.Empty(t, r.figures.recent.means)
}

func TestPeopleAreToldOnThePodsThatDrawOnTheBudget(t *testing.T) {
	running := map[schemas.Pod]*ledger.Run{}
	run := func(name, queue, user string, gpus int64) {
		running[schemas.Pod{Name: name}] = &ledger.Run{Key: ledger.Key{Queue: queue, User: user}, Amounts: resources.List{resources.Whole(gpu, gpus)}}
	}
	for i := range 5 {
		run(fmt.Sprint("train", i), "root.a.x", "ada", 1)
	}
	run("plain", "root.a.x", "ada", 0)
	run("elsewhere", "root.b", "ada", 1)
	run("bobs", "root.a.x", "bob", 1)
	event := schemas.BudgetReached{Budget: "gpus", Queue: "root.a", User: "ada", Resource: gpu, Percent: 80, PeriodEnd: time.Date(2026, 11, 9, 0, 0, 0, 0, time.UTC)}
	var told []string
	for notice := range Notices([]schemas.BudgetReached{event}, time.UTC, maps.All(running)) {
		told = append(told, notice.Pod.Name[:5])
		assert.Equal(t, `This pod's user has used 80% of the hours of nvidia.com/gpu in the budget "gpus". Once they are spent, no new pod gets any until 2026-11-09 00:00 (UTC). Running pods go on.`, notice.Message)
	}
	assert.Equal(t, []string{"train", "train", "train"}, told)
}

func TestTimeThatTheLedgerCaughtUpCounts(t *testing.T) {
	r := newRig(t, weekly)
	r.use(2, map[string]float64{"ada": 1})
	// The watcher is away for hours, of which only the ledger is told.
	waiting := r.Bursar
	r.restart()
	r.use(7, map[string]float64{"ada": 1})
	r.Bursar, r.stored = waiting, nil
	r.use(1, map[string]float64{"ada": 1})
	assert.True(t, r.stopped("ada"))
}

func TestAReadFromBeforeASilenceIsMadeAgain(t *testing.T) {
	r := newRig(t, weekly)
	r.away = true
	r.use(1, nil)
	begun := r.ToRead()
	r.now = r.now.Add(2 * time.Hour)
	r.use(1, nil)
	r.Read(begun)
	assert.NotNil(t, r.ToRead())
}

func TestARestoredBackupCounts(t *testing.T) {
	r := newRig(t, weekly)
	r.use(7, map[string]float64{"ada": 1})
	backup := r.ledger
	r.ledger = nil
	r.restart()
	r.use(3, map[string]float64{"ada": 1})
	assert.False(t, r.stopped("ada"))
	r.ledger = append(backup, r.ledger...)
	r.use(1, nil)
	assert.True(t, r.stopped("ada"))
}
