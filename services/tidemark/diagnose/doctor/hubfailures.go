package doctor

import (
	"fmt"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

const chartFailureLimit = 5

// checkFailureLimits finds hubs that would exit over a full quota: each user who waits past the
// start timeout counts as a failed spawn.
func (e *exam) checkFailureLimits() {
	tree := e.queueTree()
	for _, h := range e.hubs {
		user, limits := h.limitedUser(tree)
		if len(limits) == 0 {
			continue
		}
		value, assumed := e.hubSetting(h, snapshot.FailureLimit, "--hub-failure-limit", e.options.HubFailureLimit, chartFailureLimit)
		if value.Number == 0 {
			continue
		}
		seats := "NUMBER"
		if most, known := seatsWithin(limits, user.Requests); known && most > 0 {
			seats = fmt.Sprint(most)
		}
		refuse := setValues("hub", "activeServerLimit: "+seats)
		refuse.Text = "To turn users away at once when the quota is full, also limit the servers to as many as it holds. " + refuse.Text
		e.find(Finding{
			Code: FailureLimit, Severity: severityOf(assumed), Subject: h.subject(),
			Summary: "The hub exits when several users in a row time out, as they do while a quota is full. Nobody can then log in.",
			Evidence: []string{
				fmt.Sprintf("Its consecutive failure limit is %d (%s).", value.Number, value.Source),
				fmt.Sprintf("Its users are held to a quota in the queue %s.", limits[0].Scope.Queue),
			},
			Fix: append(h.change(snapshot.FailureLimit, 0, "hub", "consecutiveFailureLimit"), refuse),
		})
	}
}

// limitedUser returns a usual user whom Tidemark holds to limits. With nobody logged in, it makes one up.
func (h *hub) limitedUser(tree *queues.Tree) (*cluster.Pod, []queues.Limit) {
	limited := filter(h.users, func(pod *snapshot.Pod) bool { return pod.Managed && tree.Limits(tree.AccountOf(pod.Pod)) != nil })
	if usual := commonest(limited); len(usual) > 0 {
		return usual[0].Pod, tree.Limits(tree.AccountOf(usual[0].Pod))
	}
	user := &cluster.Pod{Namespace: h.namespace}
	if next := h.nextPlaceholder(); next != nil {
		if !next.Managed {
			return nil, nil
		}
		user.Wanted, user.Requests = next.Wanted, next.Requests
	}
	account, err := tree.Assign(user)
	if len(h.users) > 0 || h.deployment == nil || err != nil {
		return nil, nil
	}
	return user, tree.Limits(account)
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
