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

func (r *rule) fitsQuota(pod *cluster.Pod, account cluster.Account) bool {
	return r.fitsQuotaWithout(pod, account, func(*cluster.Pod) bool { return false })
}

// fitsQuotaWithout leaves some pods out of the usage of queues' resources, which preemption can relieve.
func (r *rule) fitsQuotaWithout(pod *cluster.Pod, account cluster.Account, preempted func(*cluster.Pod) bool) bool {
	for _, limit := range r.tree.Limits(account) {
		var used resources.List
		applications := map[string]bool{}
		for _, other := range r.counted {
			if slices.ContainsFunc(r.tree.Limits(other.account), func(l queues.Limit) bool { return l.Scope == limit.Scope }) {
				if limit.Scope != (schemas.Limit{Queue: limit.Scope.Queue}) || !preempted(other.pod) {
					used = used.Plus(other.pod.Requests)
				}
				applications[cmp.Or(other.account.Application, other.pod.UID)] = true
			}
		}
		for _, most := range limit.Max {
			if wanted := pod.Requests.Get(most.Name); wanted > 0 && used.Get(most.Name)+wanted > most.Value {
				return false
			}
		}
		if limit.MaxApplications > 0 && !applications[account.Application] && int64(len(applications)) >= limit.MaxApplications {
			return false
		}
	}
	return true
}

func (r *rule) hasRoom(pod *cluster.Pod, node *cluster.Node) bool {
	return r.hasRoomWithout(pod, node, func(*cluster.Pod) bool { return false })
}

func (r *rule) hasRoomWithout(pod *cluster.Pod, node *cluster.Node, preempted func(*cluster.Pod) bool) bool {
	free := node.Allocatable
	for _, other := range r.world.api.pods() {
		if other.Node == node.Name && !preempted(other) {
			free = free.Minus(other.Requests)
		}
	}
	return pod.Requests.FitsIn(free)
}

func allows(pod *cluster.Pod, node *cluster.Node) bool {
	return !node.Cordoned && (pod.Constraints == nil || pod.Constraints.NodeSelector["pool"] == node.Labels["pool"])
}

// reasons returns what each ask should say, given which were granted already.
func (r *rule) reasons(granted map[string]bool) map[string]schemas.Reason {
	asks := slices.DeleteFunc(r.world.api.pods(), func(pod *cluster.Pod) bool { return !pod.IsAsk() })
	behind := map[bool]int{true: 0, false: 1}
	slices.SortFunc(asks, func(a, b *cluster.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), behind[granted[a.UID]]-behind[granted[b.UID]], cluster.CompareAge(a, b))
	})

	reasons := map[string]schemas.Reason{}
	var waiting []charge
	for _, pod := range asks {
		account, err := r.tree.Assign(pod)
		if err != nil {
			reasons[pod.Name] = schemas.ReasonBlocked
			continue
		}
		waiting = append(waiting, charge{pod, account})
		for _, node := range r.world.api.nodes() {
			lesser := func(other *cluster.Pod) bool { return r.preempts && other.Priority < pod.Priority }
			couldRun := allows(pod, node) && r.hasRoomWithout(pod, node, lesser) && r.fitsQuotaWithout(pod, account, lesser)
			require.False(r.world.t, couldRun, "%s waits though it could run on %s", pod.Name, node.Name)
		}
	}
	for len(waiting) > 0 {
		// Asks that may not be marked are judged after the grants of their own priority.
		peers := slices.IndexFunc(waiting, func(c charge) bool { return c.pod.Priority != waiting[0].pod.Priority })
		if peers < 0 {
			peers = len(waiting)
		}
		for _, on := range []bool{true, false} {
			for _, ask := range waiting[:peers] {
				switch {
				case r.settings.Signal.OnFor(ask.account.Queue) != on:
				case !r.fitsQuota(ask.pod, ask.account):
					reasons[ask.pod.Name] = schemas.ReasonQuotaExceeded
				case on:
					reasons[ask.pod.Name] = schemas.ReasonUnschedulable
					r.counted = append(r.counted, ask)
				default:
					reasons[ask.pod.Name] = schemas.ReasonAutoscalingDisabled
				}
			}
		}
		waiting = waiting[peers:]
	}
	return reasons
}
