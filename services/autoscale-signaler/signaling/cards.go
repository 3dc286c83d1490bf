package signaling

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// An autoscaler that counts cards buys one for each marked pod, though several would share it. So of the
// granted asks for a SlicedPool, only as many are marked as cards are needed.

// wholeCard is large, so that rounding a share down loses no card.
const wholeCard = 1 << 30

type cards struct {
	pools  map[string]SlicedPool
	groups map[cardKey]*cardGroup
}

// cardKey is the same for asks of which any can stand for the others before the autoscaler.
type cardKey string

// cardGroup has the asks that would share cards, those who most deserve a mark first.
type cardGroup struct {
	key               cardKey
	total             int64
	marking, unmarked *fitindex.Index[*share]
}

// share is an ask's place in its group.
type share struct {
	ask   *ask
	group *cardGroup
	part  int64
	// pod is as it was when the ask was filed, since the order rests on it.
	pod   *cluster.Pod
	marks bool
	entry *fitindex.Entry[*share]
}

// markOrder moves no mark that can stay.
func markOrder(a, b *share) int {
	return cmp.Or(order.FalseFirst(b.pod.Marked(), a.pod.Marked()), cmp.Compare(b.pod.Priority, a.pod.Priority), cluster.CompareAge(a.pod, b.pod))
}

// SetSlicedPools replaces them. It is cheap if they are as they were.
func (s *Signaler) SetSlicedPools(pools map[string]SlicedPool) {
	if reflect.DeepEqual(pools, s.cards.pools) {
		return
	}
	s.cards.pools = pools
	for _, uid := range slices.Sorted(maps.Keys(s.asks)) {
		s.touch(uid)
	}
}

// shareCards files the asks that changed, and adds to them those that gain or lose a mark by it.
func (s *Signaler) shareCards() {
	if len(s.cards.pools)+len(s.cards.groups) == 0 {
		return
	}
	var changed []*cardGroup
	for _, a := range s.changed {
		part, old := s.partOf(a), a.share
		if old != nil {
			old.entry.Remove()
			old.group.total -= old.part
			a.share, changed = nil, append(changed, old.group)
		}
		if part > 0 {
			g := s.cards.groupOf(a)
			a.share = &share{ask: a, group: g, part: part, pod: a.pod}
			g.total, changed = g.total+part, append(changed, g)
			// The pod that begins a card takes its mark, so that no other is rewritten.
			a.share.file(a.pod.Marked() || old != nil && old.marks || old == nil && g.marking.Len() < g.cards())
		}
	}
	for _, g := range changed {
		s.balance(g)
	}
}

func (g *cardGroup) cards() int { return int((g.total + wholeCard - 1) / wholeCard) }

func (s *Signaler) balance(g *cardGroup) {
	needed := g.cards()
	for g.marking.Len() < needed {
		next := g.unmarked.First()
		next.file(true)
		s.touch(next.ask.uid)
	}
	for g.marking.Len() > needed {
		var last *share
		for last = range g.marking.Backward() {
			break
		}
		last.file(false)
		s.touch(last.ask.uid)
	}
	if needed == 0 {
		delete(s.cards.groups, g.key)
	}
}

// awaitsBind holds back for a moment the mark that passes to a pod. It mostly does so because the node has come,
// and then this pod is being bound too.
func (s *Signaler) awaitsBind(a *ask, v verdict) bool {
	if v.reason != schemas.ReasonUnschedulable || !strings.HasPrefix(a.pod.Condition.Message, state.SharesCard) {
		a.markDue = time.Time{}
		return false
	}
	if a.markDue.IsZero() {
		a.markDue = s.now.Add(briefWait)
	}
	if a.markDue.After(s.now) {
		s.briefWaits.Set(a, a.markDue)
	}
	return a.markDue.After(s.now)
}

func (h *share) file(marks bool) {
	h.entry.Remove()
	index := h.group.unmarked
	if h.marks = marks; marks {
		index = h.group.marking
	}
	h.entry = index.Insert(h, fitindex.Size{})
}

// partOf returns the part of a card that the ask needs, or 0 if it goes by the rule alone.
func (s *Signaler) partOf(a *ask) int64 {
	pod, attempt := a.pod, a.attempt
	switch {
	case pod == nil || a.gone || !pod.IsAsk() || pod.Requests.Get(cluster.DefaultGPU) != resources.Thousandths || keepsApart(pod):
		return 0
	// A gang with too few nodes would never start, and so never pass its marks on.
	case attempt == nil || attempt.Outcome != state.Waiting || attempt.Gang != nil || len(attempt.Pools) == 0 || reasonsOfProspects[attempt.Prospect] != "":
		return 0
	case !s.hasDecision(a):
		// A grant that is being renewed moves no mark.
		if a.share == nil && !pod.ShowsGrant() {
			return 0
		}
	// Once no node has come in time, the pod that carries the mark may be the reason.
	case a.grant.Decision != state.Granted || a.grant.Overdue:
		return 0
	}
	pods := int64(math.MaxInt64)
	for _, name := range attempt.Pools {
		pods = min(pods, s.cards.pools[name].podsPerCard(pod.Requests))
	}
	if pods < 2 {
		return 0
	}
	return wholeCard / pods
}

// keepsApart reports whether the pod may refuse a node for the pods that are on it.
func keepsApart(pod *cluster.Pod) bool {
	c := pod.Constraints
	return c != nil && (len(c.Ports) > 0 || slices.ContainsFunc(c.Spread, func(spread cluster.Spread) bool { return !spread.Preferred }) ||
		slices.ContainsFunc(c.AntiAffinity, func(term cluster.PodTerm) bool { return term.Weight == 0 }))
}

func (c *cards) groupOf(a *ask) *cardGroup {
	needs := cmp.Or(a.pod.Constraints, &cluster.Constraints{})
	// Cluster Autoscaler may ignore a pod for its negative priority. This is plain data, which cannot fail to encode.
	text, _ := json.Marshal([]any{a.attempt.Pools, needs.NodeSelector, needs.NodeAffinity, min(0, a.pod.Priority), a.pod.Placeholder})
	key := cardKey(text)
	if c.groups[key] == nil {
		c.groups[key] = &cardGroup{key: key, marking: fitindex.New(markOrder), unmarked: fitindex.New(markOrder)}
	}
	return c.groups[key]
}
