package doctor

import (
	"fmt"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

const chartFailureLimit = 5

// checkFailureLimits finds hubs that would exit over a full quota or a spent budget: each user who waits past the
// start timeout counts as a failed spawn.
func (e *exam) checkFailureLimits() {
	tree := e.queueTree()
	for _, h := range e.hubs {
		user, account := h.userWhere(tree, func(account cluster.Account) bool { return tree.Limits(account) != nil || e.budgetOf(account) != nil })
		if user == nil {
			continue
		}
		value, assumed := e.hubSetting(h, snapshot.FailureLimit, "--hub-failure-limit", e.options.HubFailureLimit, chartFailureLimit)
		if value.Number == 0 {
			continue
		}
		finding := Finding{
			Code: FailureLimit, Severity: severityOf(assumed), Subject: h.subject(),
			Summary:  "The hub exits when several users in a row time out, as they do while a quota is full or a budget is spent. Nobody can then log in.",
			Evidence: []string{fmt.Sprintf("Its consecutive failure limit is %d (%s).", value.Number, value.Source)},
			Fix:      h.change(snapshot.FailureLimit, 0, "hub", "consecutiveFailureLimit"),
		}
		if limits := tree.Limits(account); len(limits) > 0 {
			seats := "NUMBER"
			if most, known := seatsWithin(limits, user.Requests); known && most > 0 {
				seats = fmt.Sprint(most)
			}
			refuse := setValues("hub", "activeServerLimit: "+seats)
			refuse.Text = "To turn users away at once when the quota is full, also limit the servers to as many as it holds. " + refuse.Text
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("Its users are held to a quota in the queue %s.", limits[0].Scope.Queue))
			finding.Fix = append(finding.Fix, refuse)
		}
		if budget := e.budgetOf(account); budget != nil {
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("Its users are held to the budget %s.", budget.Name))
		}
		e.find(finding)
	}
}

// userWhere returns a usual user of Tidemark's whose account is held to something, or nil. With nobody logged in, it makes one up.
func (h *hub) userWhere(tree *queues.Tree, held func(cluster.Account) bool) (*cluster.Pod, cluster.Account) {
	limited := filter(h.users, func(pod *snapshot.Pod) bool { return pod.Managed && held(tree.AccountOf(pod.Pod)) })
	if usual := commonest(limited); len(usual) > 0 {
		return usual[0].Pod, tree.AccountOf(usual[0].Pod)
	}
	user := &cluster.Pod{Namespace: h.namespace}
	if next := h.nextPlaceholder(); next != nil {
		if !next.Managed {
			return nil, cluster.Account{}
		}
		user.Wanted, user.Requests = next.Wanted, next.Requests
	}
	account, err := tree.Assign(user)
	if len(h.users) > 0 || h.deployment == nil || err != nil || !held(account) {
		return nil, cluster.Account{}
	}
	return user, account
}

// seatsWithin counts the pods of a size that fit the limits which all users share.
func seatsWithin(limits []queues.Limit, size resources.List) (seats int64, known bool) {
	for _, limit := range limits {
		for _, most := range limit.Max {
			if each := size.Get(most.Name); each > 0 && limit.Scope.User == "" && limit.Scope.Group == "" && (!known || most.Value/each < seats) {
				seats, known = most.Value/each, true
			}
		}
	}
	return seats, known
}
