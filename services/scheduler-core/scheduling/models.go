package scheduling

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Where quota depends on the model of a pod's GPUs, a waiting ask is aimed at one model: it is kept to that model's nodes and
// charged for it, and all else treats it as if it had named the model itself. Each attempt looks whether another would now do better.

// answerTime is how long an ask that has been moved to a model counts against its quota, if the accountant does not answer sooner.
const answerTime = 5 * time.Second

// all is more asks than there are.
const all int64 = math.MaxInt64

// option is an ask as it would be if it were aimed at one model.
type option struct {
	model devices.Model
	pod   *cluster.Pod
	shape *placement.Shape
	// ask has the charges of all the pods that would start together.
	ask quota.Ask
	// grows is true if a known pool could add a node for it, and chosen for the one that the ask is aimed at.
	grows, chosen bool
	// spent is true if a budget stops it.
	spent   bool
	promise promise
	// rightsGrow is when it may preempt more, or zero.
	rightsGrow time.Time
}

// promise is how well an option looks. The best comes first.
type promise int

const (
	fitsNow promise = iota
	fitsJoiningNode
	poolCanGrow
	waitsForRoom
	poolLacksQuota
	mayHavePool
	nodeLacksQuota
	beyondBudget
	beyondQuota
	unheardOf
	mayHavePoolWithoutQuota
	// unflavored is a node of no flavor, where none is known. A mark for that would most likely buy one of a flavor.
	unflavored
	unheardOfWithoutQuota
	contradicted
)

// aimer weighs the options of an ask, or of so many members of a gang.
type aimer struct {
	*Scheduler
	group *askGroup
	count int
	// fits reports whether the nodes have room now.
	fits func(*option) bool
}

func (s *Scheduler) modelsFor(pod *cluster.Pod, book *quota.Book) []devices.Model {
	return s.devices.ModelsFor(pod, book, s.budgets.spent)
}

// isUnaimed reports whether the group's quota cannot be told yet.
func (s *Scheduler) isUnaimed(g *askGroup) bool {
	return g.model == devices.AnyModel && s.modelsFor(g.asks.First().Pod, g.book) != nil
}

func (s *Scheduler) newOption(pod *cluster.Pod, n *gang, model devices.Model) *option {
	o := &option{model: model, pod: s.devices.Count(pod, "", model)}
	o.shape = s.cluster.Acquire(n.confine(s.devices.Confine(o.pod, model)))
	return o
}

// choose returns the best option. Among equals it is one that the queue is owed, then the present one, then the operator's first.
func (a *aimer) choose(options []*option, present devices.Model) (best *option) {
	for _, o := range options {
		if !o.spent && a.group.book.Fits(o.ask) && (o.model == present || !a.group.wouldJump(o)) && a.fits(o) && (best == nil || o.model == present) {
			if o.promise, best = fitsNow, o; present == devices.AnyModel {
				break
			}
		}
	}
	if best != nil {
		return best
	}
	for _, o := range options {
		o.promise = a.weigh(o, o.model == present)
	}
	// A mark that rests on doubt alone would buy a node of the model that is spent.
	buysSpent := slices.ContainsFunc(options, func(o *option) bool { return o.spent && o.grows })
	for _, o := range options {
		if buysSpent && o.promise == mayHavePool {
			o.promise = unheardOf
		}
	}
	return slices.MinFunc(options, func(x, y *option) int {
		return cmp.Or(cmp.Compare(x.promise, y.promise), order.TrueFirst(a.isOwed(x), a.isOwed(y)), order.TrueFirst(x.model == present, y.model == present))
	})
}

// isOwed reports whether the queue is guaranteed the model, and would stay within that.
func (a *aimer) isOwed(o *option) bool {
	named, within := a.group.book.Queue.Covers(o.model.Resource(), o.ask.Requests.Get(o.model.Resource()))
	return named && within
}

func (a *aimer) weigh(o *option, present bool) promise {
	g, catalog := a.group, a.pools.catalog
	anyLabel := func(string) ([]corev1.NodeSelectorRequirement, bool) { return nil, true }
	hosted, selective := a.pools.anyHost(o.shape) != "", o.pod.Constraints.SelectsNodes() || o.shape.Demand.Selects()
	if !hosted && a.cluster.CheckDraft(o.shape, placement.Draft{Allocatable: o.shape.Requests, Open: anyLabel}) != "" {
		return contradicted
	}
	signals := a.policy.Config.Settings.Signal.OnFor(g.book.Account.Queue)
	o.grows = signals && len(catalog.Grow(a.cluster, []pools.Demand{{Shape: o.shape, Count: a.count}}, pools.Site{}, nil).Left) == 0
	outgrown := g.book.Outgrown(o.ask.Load) != nil
	hasQuota := !o.spent && g.book.Fits(o.ask) && (present || !g.wouldJump(o)) && (g.granted && present || a.quotaFor(o, present) > 0)
	mayHave := signals && o.model != devices.NoModel && !selective && !catalog.Complete()
	switch {
	case o.spent && (hosted || o.grows):
		return beyondBudget
	case hasQuota && slices.ContainsFunc(a.joining.all, func(j *joiningNode) bool { return j == g.joining && present || j.WillFit(a.cluster, o.shape) }):
		return fitsJoiningNode
	case hasQuota && o.grows:
		return poolCanGrow
	case hasQuota && hosted:
		return waitsForRoom
	case o.grows && !outgrown:
		return poolLacksQuota
	case hasQuota && mayHave:
		return mayHavePool
	case hosted && !outgrown:
		return nodeLacksQuota
	case hosted || o.grows:
		return beyondQuota
	case hasQuota && (o.model != devices.NoModel || selective):
		return unheardOf
	case mayHave && !outgrown:
		return mayHavePoolWithoutQuota
	case hasQuota:
		return unflavored
	default:
		return unheardOfWithoutQuota
	}
}

// wouldJump reports whether another model has quota for the group only by a hold or a grant, which are for its present one.
func (g *askGroup) wouldJump(o *option) bool {
	ask := o.ask
	ask.Held, ask.Granted = false, false
	for meter := range g.book.Short(ask) {
		if meter.Resource == o.model.Resource() {
			return true
		}
	}
	return false
}

// quotaFor is for how many such asks the model's own limits have room, beside those that have been granted it.
// An ask that would be new to the model also comes after those that have just been moved there.
func (a *aimer) quotaFor(o *option, present bool) int64 {
	asks := all
	for _, meter := range a.group.book.Meters {
		demand := a.group.book.Demand(meter, o.ask.Load)
		if meter.Resource != o.model.Resource() || demand == 0 {
			continue
		}
		room := meter.RoomFor(o.ask)
		for _, granted := range []map[*askGroup]struct{}{a.waiting.granted, a.waiting.grantedParties} {
			for other := range granted {
				if other != a.group && !other.held && slices.Contains(other.book.Meters, meter) {
					room -= int64(other.asks.Len()) * other.book.Demand(meter, other.Ask().Load)
				}
			}
		}
		for t, at := range a.waiting.moved {
			if !present && t.model == o.model && a.now.Sub(at) < answerTime && slices.Contains(t.group.book.Meters, meter) {
				room -= t.group.book.Demand(meter, t.group.Ask().Load)
			}
		}
		asks = min(asks, max(0, room)/demand)
	}
	return asks
}

// noteModelGrant is called when an ask joins or leaves a group. What is granted of one model may send others to another, or bring them.
func (s *Scheduler) noteModelGrant(g *askGroup) {
	if g.granted && (g.model != devices.AnyModel || g.gang != nil) {
		s.waiting.Searches.NoteChange()
	}
}

// aim moves the group's asks to the model that looks best, and reports whether it moved any.
// No more move than that model has room or quota for, or each pod that ends would send them all there and back.
func (s *Scheduler) aim(g *askGroup) (moved bool) {
	t := g.asks.First()
	s.dropOptions(g)
	for _, model := range s.modelsFor(t.Pod, g.book) {
		o := s.newOption(t.Pod, t.gang, model)
		o.ask, g.options = g.Ask(), append(g.options, o)
		o.ask.Load = quota.LoadOf(o.pod)
		o.spent = s.spentFor(t, g.book.Account, o.ask.Requests) != ""
	}
	if g.options == nil {
		if moved = g.model != devices.AnyModel; moved { // under another configuration
			s.aimFirst(g, all, devices.AnyModel)
		}
		return moved
	}
	a := aimer{Scheduler: s, group: g, count: 1, fits: func(o *option) bool { return s.find(g.as(o), nil) != nil }}
	best := a.choose(g.options, g.model)
	for _, o := range g.options {
		o.chosen = o.model == g.model
	}
	switch {
	case best.model == g.model, best.promise > poolCanGrow && g.reservation != nil:
		return false
	case best.promise == fitsNow:
		if s.setModel(t, best.model); !s.placeNow(t) {
			s.waiting.Wake(t.group.Group)
		}
	case best.promise == fitsJoiningNode:
		s.aimFirst(g, 1, best.model)
	case best.spent:
		s.aimFirst(g, all, best.model)
	default:
		s.aimFirst(g, cmp.Or(a.quotaFor(best, false), all), best.model)
	}
	return true
}

func (s *Scheduler) aimFirst(g *askGroup, count int64, model devices.Model) {
	first := g.asks.First()
	for range min(count, int64(g.asks.Len())) {
		s.work += attemptWork
		t := g.asks.First()
		if s.setModel(t, model); count != all && !t.group.granted && !t.group.placeholder {
			s.waiting.moved[t] = s.now
		}
	}
	s.waiting.Wake(first.group.Group)
}

func (s *Scheduler) setModel(t *tracked, model devices.Model) {
	s.endReservation(t)
	book := s.policy.Books.Open(t.group.book.Account)
	s.leaveGroup(t)
	t.model = model
	t.Pod = s.counted(t, t.Pod, "")
	s.joinGroup(t, s.cluster.AcquireShared(s.placeable(t)), book, nil)
	s.attempts.touch(t)
}

// as returns the group as it would be with another option. It is in no list.
func (g *askGroup) as(o *option) *askGroup {
	other, charged := *g, *g.Turn.Pod
	charged.Requests, charged.Counted = o.ask.Requests, nil
	other.Group, other.shape = g.Variant(o.shape, &charged), o.shape
	return &other
}

func (s *Scheduler) dropOptions(g *askGroup) {
	for _, o := range g.options {
		s.cluster.Release(o.shape)
	}
	g.options = nil
}

// otherOptions yields those that the group could move to.
func (g *askGroup) otherOptions(yield func(*option) bool) {
	for _, o := range g.options {
		if !o.chosen && o.promise != contradicted && !yield(o) {
			return
		}
	}
}

// preemptOnOtherModel is for an ask that found no victims on its own model. It reports whether it found some on another.
func (s *Scheduler) preemptOnOtherModel(t *tracked) bool {
	g, searches := t.group, &s.waiting.Searches
	for o := range g.otherOptions {
		if o.spent || g.book.Fits(o.ask) && g.wouldJump(o) {
			continue
		}
		other := g.as(o)
		search, withinQuota := s.preemptingSearch(other), g.book.Fits(o.ask)
		if o.rightsGrow = search.Rights.DelayEnds; search.BeyondReach() != nil || withinQuota && !search.MayFindRoom() || !searches.Allows(g.Group) {
			continue
		}
		found, _ := s.findPlan(other, search, withinQuota)
		if searches.Work += search.Visits; found.Node != nil && !s.cluster.Undecided(other.shape) {
			s.setModel(t, o.model)
			s.preempt(t, found)
			return true
		}
	}
	return false
}

// watchOtherModels has a blocked group woken by what its other options lack too.
func (s *Scheduler) watchOtherModels(g *askGroup) {
	for o := range g.otherOptions {
		if o.spent {
			continue
		}
		// A party would need a trial for each pod that ends, so only its reminder tells it of room.
		if g.gang == nil || !g.book.Fits(o.ask) {
			s.waiting.BlockAlso(g.Group, g.as(o).Group)
		}
		s.waiting.Searches.Remind(g.Group, s.now)
		if !o.rightsGrow.IsZero() {
			s.waiting.Delays.Set(g.Group, alarms.Earliest(o.rightsGrow, s.waiting.Delays.Of(g.Group)))
		}
	}
}

// withinModels names the model in a verdict. It takes back a mark that rests on doubt alone, where a known pool would answer it with a node of a model for which there is no quota.
func (g *askGroup) withinModels(v verdict) verdict {
	if v.outcome != state.Waiting {
		return v
	}
	need := g.shape.Need()
	if g.gang == nil && g.model != devices.AnyModel {
		need = g.shape.NeedWith(cmp.Or(g.Turn.Pod.Constraints, &cluster.Constraints{}).NodeSelector)
		v.message = strings.Replace(v.message, g.shape.Need(), need, 1)
	}
	for o := range g.otherOptions {
		if o.grows && v.prospect == state.Doubtful {
			lacked := "quota"
			if o.spent {
				lacked = "quota and budget"
			}
			return verdict{outcome: state.Waiting, prospect: state.AtMaximum, message: need + " No pool can add a node of a model for which it has " + lacked + "."}
		}
	}
	switch {
	case g.gang != nil && g.options != nil:
		v.message += " Its quota depends on the model, so the members that ask for the same must all get one model."
	case g.model != devices.AnyModel && g.model != devices.NoModel:
		v.message += " It is meant for a node of the flavor " + string(g.model) + "."
	}
	return v
}
