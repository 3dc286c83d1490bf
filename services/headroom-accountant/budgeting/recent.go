package budgeting

import (
	"cmp"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// halfLivesRead leaves out under a thousandth of the weight.
	halfLivesRead = 10
	// Below this half-life, it matters in which hour of a day something was used.
	hourlyBelow = 72 * time.Hour
	// Recent use is published this many times in a half-life, within bounds.
	stepsInHalfLife, shortestStep, longestStep = 100, time.Second, 5 * time.Minute
	// maxPageItems keeps a page within one record. Those who used least are left out first.
	maxPageItems = 2500
)

type userInQueue struct{ queue, user string }

// recent is each user's mean use, as state.UserUse defines it, in cores, bytes and devices. It is off without a half-life.
type recent struct {
	halfLife time.Duration
	// at is the time that the means are for, or zero while nothing has been added.
	at    time.Time
	means map[userInQueue]map[string]float64
}

func newRecent(halfLife time.Duration) recent {
	return recent{halfLife: halfLife, means: map[userInQueue]map[string]float64{}}
}

// horizon is the zero time where it is off.
func (r *recent) horizon(now time.Time) time.Time {
	if r.halfLife == 0 {
		return time.Time{}
	}
	return now.Add(-halfLivesRead * min(r.halfLife, 90*24*time.Hour))
}

func (r *recent) needsHours() bool { return r.halfLife > 0 && r.halfLife < hourlyBelow }

func (r *recent) step() time.Duration {
	return min(max(r.halfLife/stepsInHalfLife, shortestStep), longestStep)
}

func (r *recent) weight(age time.Duration) float64 {
	return math.Exp2(-float64(age) / float64(r.halfLife))
}

func (r *recent) of(who userInQueue) map[string]float64 {
	if r.means[who] == nil {
		r.means[who] = map[string]float64{}
	}
	return r.means[who]
}

// add takes the usage to have been even over its period.
func (r *recent) add(period ledger.Period, table *ledger.Table) {
	if r.halfLife == 0 || period.IsEmpty() {
		return
	}
	r.age(period.End)
	perSecond := (1 - r.weight(period.Duration())) / period.Duration().Seconds()
	for key, row := range table.All() {
		for column, seconds := range row.All() {
			if key.Kind == ledger.Pods && column.Measure == ledger.Used {
				r.of(userInQueue{key.Queue, key.User})[column.Name] += seconds * perSecond
			}
		}
	}
}

func (r *recent) age(to time.Time) {
	if weight := r.weight(to.Sub(r.at)); !r.at.IsZero() && weight < 1 {
		for _, means := range r.means {
			for name := range means {
				means[name] *= weight
			}
		}
	}
	r.at = to
}

// raise keeps the larger of each two means. They are taken to be of about the same time.
func (r *recent) raise(other *recent) {
	if r.halfLife == 0 || r.halfLife != other.halfLife {
		return
	}
	r.at = alarms.Latest(r.at, other.at)
	for who, means := range other.means {
		spent(r.of(who)).raise(means)
	}
}

func (r *recent) adopt(page *state.RecentUse) {
	for _, item := range page.Items {
		means := r.of(userInQueue{item.Queue, item.User})
		for _, amount := range item.Mean {
			means[amount.Name] = max(means[amount.Name], amount.Count())
		}
		// A mean of under half a pod was rounded to none, and must not pass for faded.
		means[resources.Pods] = max(means[resources.Pods], 0.4)
	}
}

// pages returns them by key, and forgets the users whose use has faded.
func (r *recent) pages() map[string]*state.RecentUse {
	// This is a tenth of what one pod adds from one page to the next, so that steady use can build up.
	pages, faded := map[string]*state.RecentUse{}, (1-r.weight(r.step()))/10
	for _, who := range slices.SortedFunc(maps.Keys(r.means), func(a, b userInQueue) int { return cmp.Or(cmp.Compare(a.queue, b.queue), cmp.Compare(a.user, b.user)) }) {
		// Every pod counts as one of resources.Pods.
		if r.means[who][resources.Pods] < faded {
			delete(r.means, who)
			continue
		}
		mean := amountsOf(r.means[who])
		hash := fnv.New32a()
		hash.Write([]byte(who.queue + "\x00" + who.user))
		key := strconv.Itoa(int(hash.Sum32() % state.RecentUsePages))
		pages[key] = cmp.Or(pages[key], &state.RecentUse{})
		pages[key].Items = append(pages[key].Items, state.UserUse{Queue: who.queue, User: who.user, Mean: mean})
	}
	for _, page := range pages {
		if len(page.Items) > maxPageItems {
			slices.SortStableFunc(page.Items, func(a, b state.UserUse) int {
				return cmp.Or(cmp.Compare(b.Mean.Accelerators(), a.Mean.Accelerators()), cmp.Compare(b.Mean.Get(resources.CPU), a.Mean.Get(resources.CPU)))
			})
			page.Items = page.Items[:maxPageItems]
		}
	}
	return pages
}

// amountsOf rounds up what is counted in thousandths, so that a little use is more than none.
func amountsOf(means map[string]float64) resources.List {
	values := map[string]int64{}
	for name, mean := range means {
		if unit := resources.Unit(name); unit > 1 {
			values[name] = int64(math.Ceil(mean * float64(unit)))
		} else {
			values[name] = int64(math.Round(mean))
		}
	}
	return resources.FromValues(values).Positive()
}
