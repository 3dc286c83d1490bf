package server

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// queueFilters says whether a queue matches one value of a parameter of /queues.
var queueFilters = map[string]func(rankedQueue, string) bool{
	"q": func(q rankedQueue, value string) bool {
		return mentions(value, q.Name) || slices.ContainsFunc(q.Holders, func(holder state.Holder) bool { return mentions(value, holder.User) })
	},
}

// rankedQueue has what a queue is sorted by.
type rankedQueue struct {
	*api.Queue
	levels   []string
	fullness float64
}

func (s *API) queues(request *http.Request) (any, error) {
	query, queryErr := searchOf(request)
	wanted, pageErr := pageOf(query, everything)
	fullestFirst, orderErr := chosen(query, "order", "fullest")
	if err := cmp.Or(queryErr, pageErr, orderErr); err != nil {
		return nil, err
	}
	var queues []*api.Queue
	view := s.mirror.read(time.Now(), func(r *records) { queues = r.describeQueues() })
	ranked := make([]rankedQueue, len(queues))
	for i, queue := range queues {
		ranked[i] = rankedQueue{Queue: queue, levels: strings.Split(queue.Name, ".")}
		queue.Full, ranked[i].fullness = fullnessOf(&queue.Standing)
	}
	ranked = matching(ranked, queueFilters, query)
	if fullestFirst {
		slices.SortFunc(ranked, byFullness)
	} else {
		slices.SortFunc(ranked, asTree)
	}
	queues = queues[:len(ranked)]
	for i := range ranked {
		queues[i] = ranked[i].Queue
	}
	return paged(view, queues, wanted), nil
}

func (r *records) describeQueues() []*api.Queue {
	denied := map[schemas.Limit]int{}
	for _, signal := range r.signals {
		if signal.Reason == schemas.ReasonQuotaExceeded && !signal.Ask.Placeholder {
			denied[r.denial(signal).Limit]++
		}
	}
	objects := r.objectsByQueue()
	queues := make([]*api.Queue, 0, len(r.queues))
	for _, status := range r.queues {
		queues = append(queues, &api.Queue{QueueStatus: *status, Denied: denied[schemas.Limit{Queue: status.Name}], Object: objects[status.Name]})
	}
	return queues
}

func (r *records) objectsByQueue() map[string]string {
	objects := map[string]string{}
	for _, object := range r.queueObjects {
		if path := object.Path(); path != "" {
			objects[path] = object.Name
		}
	}
	return objects
}

// fullnessOf names what is used up, and gives the largest part of any maximum that is taken. A maximum of 0 forbids, and is never full.
func fullnessOf(standing *state.Standing) (full []string, fullness float64) {
	weigh := func(name string, taken, most int64) {
		if most <= 0 {
			return
		}
		if fullness = max(fullness, float64(taken)/float64(most)); taken >= most {
			full = append(full, name)
		}
	}
	for _, most := range standing.Max {
		weigh(most.Name, standing.Used.Get(most.Name)+standing.Granted.Get(most.Name), most.Value)
	}
	weigh(quota.Applications, standing.Applications, standing.MaxApplications)
	return full, fullness
}

// asTree compares level by level. As plain text, root.a-b would come between root.a and root.a.x.
func asTree(a, b rankedQueue) int { return slices.Compare(a.levels, b.levels) }

func byFullness(a, b rankedQueue) int {
	return cmp.Or(
		order.TrueFirst(a.HeldBy == a.Name, b.HeldBy == b.Name), order.TrueFirst(a.Denied > 0, b.Denied > 0), cmp.Compare(b.fullness, a.fullness),
		cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(b.Running, a.Running), asTree(a, b),
	)
}

// listQueueObjects puts first those that are not accepted.
func (s *API) listQueueObjects(request *http.Request) (any, error) {
	query, queryErr := parameters(request, "limit", "offset")
	wanted, pageErr := pageOf(query, defaultLimit)
	if err := cmp.Or(queryErr, pageErr); err != nil {
		return nil, err
	}
	var objects []api.QueueObject
	view := s.mirror.read(time.Now(), func(r *records) {
		for _, object := range r.queueObjects {
			objects = append(objects, api.QueueObject{Name: object.Name, Queue: object.Path(), Reason: object.Reason, Message: object.Message})
		}
	})
	slices.SortFunc(objects, func(a, b api.QueueObject) int {
		return cmp.Or(order.FalseFirst(a.Reason == state.QueueAccepted, b.Reason == state.QueueAccepted), cmp.Compare(a.Name, b.Name))
	})
	return paged(view, objects, wanted), nil
}
