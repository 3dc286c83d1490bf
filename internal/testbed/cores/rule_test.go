package cores

import (
	"cmp"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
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
	r := &rule{world: w, settings: parsed.Settings, tree: queues.New(parsed), preempts: parsed.Partition.PreemptionEnabled}
	for _, pod := range w.api.pods() {
		if pod.Managed && pod.Node != "" {
			r.counted = append(r.counted, charge{pod, r.tree.AccountOf(pod)})
		}
	}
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

// reasons returns what each ask should say, given which were granted already.
func (r *rule) reasons(granted map[string]bool) map[string]schemas.Reason {
	type candidate struct {
		charge
		doubtful bool
		// ifFits is its reason if it has headroom.
		ifFits schemas.Reason
	}
	reasons := map[string]schemas.Reason{}
	var candidates []candidate
	for _, pod := range r.world.api.pods() {
		account, err := r.tree.Assign(pod)
		if !pod.IsAsk() {
			require.True(r.world.t, !pod.Placeholder || r.fitsQuota(pod, r.tree.AccountOf(pod), nobody), "%s is kept beyond the unused quota", pod.Name)
			continue
		}
		if err != nil {
			reasons[pod.Name] = schemas.ReasonBlocked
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

	last := map[bool]int{true: 1}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(
			last[a.pod.Placeholder]-last[b.pod.Placeholder], last[a.doubtful]-last[b.doubtful], cmp.Compare(b.pod.Priority, a.pod.Priority),
			last[a.ifFits == schemas.ReasonUnschedulable]-last[b.ifFits == schemas.ReasonUnschedulable],
			last[!granted[a.pod.UID]]-last[!granted[b.pod.UID]], cluster.CompareAge(a.pod, b.pod))
	})
	for _, c := range candidates {
		reasons[c.pod.Name] = schemas.ReasonQuotaExceeded
		if r.fitsQuota(c.pod, c.account, nobody) {
			reasons[c.pod.Name] = c.ifFits
			if c.ifFits == schemas.ReasonUnschedulable {
				r.counted = append(r.counted, c.charge)
			}
		}
	}
	return reasons
}
