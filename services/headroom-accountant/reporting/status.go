package reporting

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	reportEvery = time.Second
	// maxSearched bounds the search for pods under a user's limit, among all of that user's.
	maxSearched = 1000
)

// statusReport is what has been published for people to read.
type statusReport struct {
	// published has a *state.QueueStatus or a *state.LimitStatus for each limit.
	published  map[schemas.Limit]any
	configured map[string]bool
	last       time.Time
}

func (r *Reporter) adopt(limit schemas.Limit, status any) {
	r.statuses.published[limit], r.touched[limit] = status, struct{}{}
}

func (r *Reporter) restartStatuses() {
	r.statuses.configured = map[string]bool{}
	for limit := range r.statuses.published {
		r.touched[limit] = struct{}{}
	}
	var list func(*config.Queue)
	list = func(queue *config.Queue) {
		r.statuses.configured[queue.Path], r.touched[schemas.Limit{Queue: queue.Path}] = true, struct{}{}
		for _, child := range queue.Children {
			list(child)
		}
	}
	list(r.policy.Config.Partition.Root)
}

// publishStatuses returns the statuses that changed, at most once a second. It visits the users of
// each queue that changed, and never all pods.
func (r *Reporter) publishStatuses(now time.Time) (records []state.Record, next time.Time) {
	if len(r.touched) == 0 {
		return nil, time.Time{}
	}
	if due := r.statuses.last.Add(reportEvery); now.Before(due) {
		return nil, due
	}
	for _, limit := range slices.SortedFunc(maps.Keys(r.touched), compareLimits) {
		record := r.statusRecord(limit)
		if reflect.DeepEqual(record.Value, r.statuses.published[limit]) {
			continue
		}
		if record.Value == nil {
			delete(r.statuses.published, limit)
		} else {
			r.statuses.published[limit] = record.Value
		}
		records = append(records, record)
	}
	r.touched, r.statuses.last = map[schemas.Limit]struct{}{}, now
	return records, time.Time{}
}

func compareLimits(a, b schemas.Limit) int {
	return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.User, b.User), cmp.Compare(a.Group, b.Group))
}

func (r *Reporter) statusRecord(limit schemas.Limit) state.Record {
	if limit.User == "" && limit.Group == "" {
		record := state.Record{Kind: state.KindQueue, Key: state.QueueKey(limit.Queue)}
		if r.byLimit[limit] != nil || r.statuses.configured[limit.Queue] {
			record.Value = r.queueStatus(limit)
		}
		return record
	}
	record := state.Record{Kind: state.KindLimit, Key: state.LimitKey(limit)}
	if s := r.shareOf(limit); s != nil && s.denials > 0 {
		status := r.limitStatus(s)
		abridge(&status.Standing)
		record.Value = status
	}
	return record
}

func (r *Reporter) queueStatus(limit schemas.Limit) *state.QueueStatus {
	queue := r.policy.Tree.Queue(limit.Queue)
	status := &state.QueueStatus{Name: limit.Queue, Dynamic: !r.statuses.configured[limit.Queue], Guaranteed: nonZero(queue.Guaranteed)}
	if queue.Parent != nil {
		status.Parent = queue.Parent.Path
	}
	if held := queue.HeldBy(); held != nil {
		status.HeldBy, status.Hold = held.Path, held.Hold
	}
	for _, l := range r.policy.Tree.Limits(cluster.Account{Queue: limit.Queue}) {
		if l.Scope == limit {
			status.Max, status.MaxApplications = append(status.Max, l.Max...), l.MaxApplications
		}
	}
	if all := r.byLimit[limit]; all != nil {
		status.ActiveUsers = all.active
		if meter := all.applications; meter != nil {
			status.Applications = meter.Used + r.accountant.Granted(meter)
		}
		all.describe(&status.Standing)
	}
	abridge(&status.Standing, &status.Guaranteed)
	return status
}

func (r *Reporter) limitStatus(s *share) *state.LimitStatus {
	status := &state.LimitStatus{Limit: s.scope.Limit}
	for _, meter := range s.scope.Meters {
		if meter.Resource == quota.Applications {
			status.MaxApplications, status.Applications = meter.Max, meter.Used+r.accountant.Granted(meter)
		} else {
			status.Max = append(status.Max, resources.Amount{Name: meter.Resource, Value: meter.Max})
		}
	}
	if status.Limit.User == "" {
		r.byLimit[status.Limit].describe(&status.Standing)
		return status
	}
	(&limitUsage{share: *s, users: map[string]*share{status.Limit.User: s}}).describe(&status.Standing)
	u := r.charged[status.Limit.User]
	for searched := 0; u != nil && searched < maxSearched && len(status.Pods) < state.MaxHolders; u, searched = u.next, searched+1 {
		if slices.Contains(u.usage.Book.Meters, s.scope.Meters[0]) {
			status.Pods = append(status.Pods, u.usage.Pod())
		}
	}
	return status
}

// describe fills in a standing that has its Max.
func (l *limitUsage) describe(standing *state.Standing) {
	type weighed struct {
		user   string
		weight float64
	}
	var largest []weighed
	for user, s := range l.users {
		if s.charged+s.grants == 0 {
			continue
		}
		standing.Users++
		holder := weighed{user, s.weight(&l.share, standing.Max)}
		at, _ := slices.BinarySearchFunc(largest, holder, func(a, b weighed) int {
			return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.user, b.user))
		})
		if at < state.MaxHolders {
			largest = slices.Insert(largest[:min(len(largest), state.MaxHolders-1)], at, holder)
		}
	}
	standing.Share = l.published()
	for _, holder := range largest {
		standing.Holders = append(standing.Holders, state.Holder{User: holder.user, Share: l.users[holder.user].published()})
	}
}

// weight is the dominant share of the maximum, or without one, of what everyone uses or is granted.
func (s *share) weight(all *share, maximum resources.List) (weight float64) {
	taken := func(s *share, name string) float64 { return float64(s.used.Get(name) + s.granted.Get(name)) }
	for _, most := range maximum {
		weight = max(weight, taken(s, most.Name)/float64(max(1, most.Value)))
	}
	if len(maximum) > 0 {
		return weight
	}
	for _, amount := range all.used.View() {
		if amount.Value > 0 && amount.Name != resources.Pods {
			weight = max(weight, taken(s, amount.Name)/taken(all, amount.Name))
		}
	}
	return weight
}

func (s *share) published() state.Share {
	return state.Share{Used: nonZero(s.used.View()), Granted: nonZero(s.granted.View()), Running: s.running, Waiting: s.waiting, Grants: s.grants}
}

// nonZero copies a list into the form that it has when read back from STATE.
func nonZero(list resources.List) (kept resources.List) {
	for _, amount := range list {
		if amount.Value != 0 {
			kept = append(kept, amount)
		}
	}
	return kept
}
