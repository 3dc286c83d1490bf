package cores

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// rule is the rule, stated as plainly as possible and with no regard for speed. It shares with the
// product only the reading of the configuration.
type rule struct {
	world    *world
	settings config.Settings
	tree     *queues.Tree
	preempts bool
	// counted holds the pods that use quota: bound ones, then those granted so far.
	counted []charge
}

type charge struct {
	pod     *cluster.Pod
	account cluster.Account
}

func newRule(w *world) *rule {
	parsed, problems := config.Parse(w.api.config().Queues, w.api.config().Settings)
	require.NotNil(w.t, parsed, "%v", problems)
	return ruleUnder(w, parsed, queues.New(parsed))
}

func ruleUnder(w *world, parsed *config.Config, tree *queues.Tree) *rule {
	r := &rule{world: w, settings: parsed.Settings, tree: tree, preempts: parsed.Partition.PreemptionEnabled}
	for _, pod := range w.api.pods() {
		if pod.Managed && pod.Node != "" {
			r.counted = append(r.counted, charge{pod, r.tree.AccountOf(pod)})
		}
	}
	return r
}

// withoutLostPods is the rule once the pods of deleted nodes have been given up.
func (r *rule) withoutLostPods() *rule {
	r.counted = slices.DeleteFunc(r.counted, func(c charge) bool { return r.world.api.objects[subject{state.KindNode, c.pod.Node}] == nil })
	return r
}

func nobody(*cluster.Pod) bool { return false }

// fitsQuota leaves the preempted out of the usage of queues' resources, which is what preemption can relieve.
func (r *rule) fitsQuota(pod *cluster.Pod, account cluster.Account, preempted func(*cluster.Pod) bool) bool {
	for _, limit := range r.tree.Limits(account) {
		var used resources.List
		applications := map[string]bool{}
		for _, other := range r.counted {
			shares := slices.ContainsFunc(r.tree.Limits(other.account), func(l queues.Limit) bool { return l.Scope == limit.Scope })
			if !shares || other.pod == pod || other.pod.Placeholder && !pod.Placeholder {
				continue
			}
			if limit.Scope != (schemas.Limit{Queue: limit.Scope.Queue}) || !preempted(other.pod) {
				used = used.Plus(other.pod.Requests)
			}
			applications[cmp.Or(other.account.Application, other.pod.UID)] = true
		}
		for _, most := range limit.Max {
			if wanted := pod.Requests.Get(most.Name); wanted > 0 && used.Get(most.Name)+wanted > most.Value {
				return false
			}
		}
		if limit.MaxApplications > 0 && !pod.Placeholder && !applications[account.Application] && int64(len(applications)) >= limit.MaxApplications {
			return false
		}
	}
	return true
}

// hasBudget comes before all parts of the rule: an ask without it does not run, and counts against nobody.
func (r *rule) hasBudget(pod *cluster.Pod, account cluster.Account) bool {
	for _, budget := range r.settings.Budgets {
		period, holds := budget.PeriodAt(r.world.now, r.settings.Ledger.Zone())
		user := ""
		if budget.PerUser() && !pod.Placeholder {
			user = account.User
		}
		for resource, hours := range budget.Hours {
			var seconds float64
			for _, stored := range r.world.api.spending().Budgets {
				if stored.Queue == budget.Queue && stored.PerUser == budget.PerUser() && stored.Resource == resource && stored.Start.Equal(period.Start) {
					seconds = stored.Seconds[user]
				}
			}
			if holds && strings.HasPrefix(account.Queue+".", budget.Queue+".") && pod.Requests.Get(resource) > 0 && seconds >= hours*3600 {
				return false
			}
		}
	}
	return true
}

func (r *rule) hasRoom(pod *cluster.Pod, node *cluster.Node, gone func(*cluster.Pod) bool) bool {
	free := node.Allocatable
	for _, other := range r.world.api.pods() {
		if other.Node == node.Name && !gone(other) {
			free = free.Minus(other.Requests)
		}
	}
	return pod.Requests.FitsIn(free)
}

func allows(pod *cluster.Pod, labels map[string]string) bool {
	return pod.Constraints == nil || pod.Constraints.NodeSelector["pool"] == labels["pool"]
}

// couldRun is parts 1 and 2: no ask may wait that has room, or could make some.
func (r *rule) couldRun(ask charge, node *cluster.Node) bool {
	givesWay := func(other *cluster.Pod) bool {
		return !ask.pod.Placeholder && (other.Placeholder || r.preempts && other.Priority < ask.pod.Priority)
	}
	return !node.Cordoned && allows(ask.pod, node.Labels) && r.hasRoom(ask.pod, node, givesWay) && r.fitsQuota(ask.pod, ask.account, givesWay)
}

// outlook is part 3, for declared pools that have no maximum.
func (r *rule) outlook(pod *cluster.Pod) (grows, exists bool) {
	grows = len(r.settings.Pools) == 0 || slices.ContainsFunc(r.settings.Pools, func(pool config.Pool) bool {
		return allows(pod, pool.NodeSelector) && pod.Requests.FitsIn(pool.Allocatable)
	})
	return grows, slices.ContainsFunc(r.world.api.nodes(), func(node *cluster.Node) bool {
		return !node.Cordoned && allows(pod, node.Labels) && pod.Requests.FitsIn(node.Allocatable)
	})
}

// candidate is an ask that may be granted.
type candidate struct {
	charge
	doubtful bool
	// ifFits is its reason if it has headroom.
	ifFits schemas.Reason
}

// compareRanks is the part of the order that does not shift with the shares.
func compareRanks(a, b candidate) int {
	last := map[bool]int{true: 1}
	return cmp.Or(last[a.pod.Placeholder]-last[b.pod.Placeholder], last[a.doubtful]-last[b.doubtful], cmp.Compare(b.pod.Priority, a.pod.Priority))
}

// candidates returns the asks that may be granted, and the reasons of the others.
func (r *rule) candidates() ([]candidate, map[string]schemas.Reason) {
	reasons := map[string]schemas.Reason{}
	var candidates []candidate
	for _, pod := range r.world.api.pods() {
		account, err := r.tree.Assign(pod)
		if !pod.IsAsk() {
			lost := !slices.ContainsFunc(r.counted, func(c charge) bool { return c.pod == pod })
			require.True(r.world.t, !pod.Placeholder || lost || r.fitsQuota(pod, r.tree.AccountOf(pod), nobody), "%s is kept beyond the unused quota", pod.Name)
			continue
		}
		if err != nil {
			reasons[pod.Name] = schemas.ReasonBlocked
			continue
		}
		if r.tree.Queue(account.Queue).HeldBy() != nil {
			reasons[pod.Name] = schemas.ReasonQueueHeld
			continue
		}
		if !r.hasBudget(pod, account) {
			reasons[pod.Name] = schemas.ReasonBudgetExhausted
			continue
		}
		c := candidate{charge: charge{pod, account}, ifFits: schemas.ReasonUnschedulable}
		for _, node := range r.world.api.nodes() {
			require.False(r.world.t, r.couldRun(c.charge, node), "%s waits though it could run on %s", pod.Name, node.Name)
		}
		if !r.settings.Signal.OnFor(account.Queue) {
			c.ifFits = schemas.ReasonAutoscalingDisabled
		}
		switch grows, exists := r.outlook(pod); {
		case grows:
		case !r.settings.Signal.PoolsComplete:
			c.doubtful = true
		case exists:
			c.ifFits = schemas.ReasonPoolAtMaximum
		default:
			reasons[pod.Name] = schemas.ReasonNoMatchingPool
			continue
		}
		candidates = append(candidates, c)
	}
	return candidates, reasons
}

// hasHeadroom is part 4: whether an ask fits beside those of the marked asks that are ahead of it.
func (r *rule) hasHeadroom(c candidate, marked []candidate) bool {
	running := r.counted
	defer func() { r.counted = running }()
	for _, other := range marked {
		// Among peers a standing mark goes first, but does not count against an ask that may not be marked.
		if sign := compareRanks(other, c); sign < 0 || sign == 0 && c.ifFits == schemas.ReasonUnschedulable {
			r.counted = append(slices.Clip(r.counted), other.charge)
		}
	}
	return r.fitsQuota(c.pod, c.account, func(other *cluster.Pod) bool {
		return r.preempts && !c.pod.Placeholder && other.Node != "" && other.Priority < c.pod.Priority
	})
}

// reasons returns what each ask should say beside the marks that stand. Which of several queues gets the
// last of some headroom depends on their shares at the time, so more than one set of marks can be right.
func (r *rule) reasons() map[string]schemas.Reason {
	candidates, reasons := r.candidates()
	marked := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !c.pod.Marked() })
	for _, c := range candidates {
		reasons[c.pod.Name] = schemas.ReasonQuotaExceeded
		if r.hasHeadroom(c, marked) {
			reasons[c.pod.Name] = c.ifFits
		}
	}
	return reasons
}

// requireTurns checks that no new mark passed over a peer of its queue that had the mark before, or is older.
func (r *rule) requireTurns(hadMark map[string]bool) {
	candidates, _ := r.candidates()
	marked := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !c.pod.Marked() })
	for i, gained := range marked {
		others := slices.Delete(slices.Clone(marked), i, i+1)
		// A grant that moves between queues may free another limit only once it has moved.
		moved := slices.ContainsFunc(candidates, func(c candidate) bool {
			return hadMark[c.pod.UID] && !c.pod.Marked() && c.account.Queue != gained.account.Queue
		})
		for _, c := range candidates {
			peers := c.account.Queue == gained.account.Queue && compareRanks(c, gained) == 0 && c.ifFits == gained.ifFits
			older := !moved && gained.account.Application == "" && cluster.CompareAge(c.pod, gained.pod) < 0
			if peers && !hadMark[gained.pod.UID] && !c.pod.Marked() && (hadMark[c.pod.UID] || older) {
				require.False(r.world.t, r.hasHeadroom(c, others), "%s was marked ahead of %s", gained.pod.Name, c.pod.Name)
			}
		}
	}
}
