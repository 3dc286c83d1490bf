package accounting

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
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

// ReportReads lists the kinds of record that Report needs besides Reads.
var ReportReads = []state.Kind{
	state.KindQueue, state.KindLimit, state.KindNode, state.KindAutoscalerStatus,
	state.KindNodePool, state.KindMachineDeployment, state.KindMachineSet, state.KindOpenShiftMachineSet,
}

// statusReport is what has been published for people to read.
type statusReport struct {
	// published holds a *state.QueueStatus or a *state.LimitStatus for each limit.
	published  map[schemas.Limit]any
	configured map[string]bool
	last       time.Time
}

func (a *Accountant) applyForReport(record state.Record) {
	switch status := record.Value.(type) {
	case *state.QueueStatus:
		a.adopt(schemas.Limit{Queue: status.Name}, status)
	case *state.LimitStatus:
		a.adopt(status.Limit, status)
	default:
		a.sampler.apply(record)
	}
}

func (a *Accountant) adopt(limit schemas.Limit, status any) {
	a.statuses.published[limit], a.census.touched[limit] = status, struct{}{}
}

// restartCensus empties the census, and has every status looked at again.
func (a *Accountant) restartCensus() {
	a.census, a.statuses.configured = newCensus(), map[string]bool{}
	for limit := range a.statuses.published {
		a.census.touched[limit] = struct{}{}
	}
	var list func(*config.Queue)
	list = func(queue *config.Queue) {
		a.statuses.configured[queue.Path], a.census.touched[schemas.Limit{Queue: queue.Path}] = true, struct{}{}
		for _, child := range queue.Children {
			list(child)
		}
	}
	list(a.policy.Config.Partition.Root)
	a.sampler.configure(a.policy.Config.Settings)
}

// Report follows a Step. It returns the statuses that changed, at most once a second, and a sample
// of usage if one is due. It visits the users of each queue that changed, and never all pods.
func (a *Accountant) Report(now time.Time) (effects Effects) {
	if a.policy.Ledger == nil {
		return effects
	}
	var active int
	if root := a.census.rolls[schemas.Limit{Queue: queuepath.Root}]; root != nil {
		active = root.active
	}
	effects.Announcements, effects.Next = a.sampler.step(now, active)
	if len(a.census.touched) == 0 {
		return effects
	}
	if due := a.statuses.last.Add(reportEvery); now.Before(due) {
		effects.Next = alarms.Earliest(effects.Next, due)
		return effects
	}
	for _, limit := range slices.SortedFunc(maps.Keys(a.census.touched), compareLimits) {
		record := a.statusRecord(limit)
		if reflect.DeepEqual(record.Value, a.statuses.published[limit]) {
			continue
		}
		if a.statuses.published[limit] = record.Value; record.Value == nil {
			delete(a.statuses.published, limit)
		}
		effects.Records = append(effects.Records, record)
	}
	a.census.touched, a.statuses.last = map[schemas.Limit]struct{}{}, now
	return effects
}

func compareLimits(a, b schemas.Limit) int {
	return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.User, b.User), cmp.Compare(a.Group, b.Group))
}

func (a *Accountant) statusRecord(limit schemas.Limit) state.Record {
	if limit.User == "" && limit.Group == "" {
		record := state.Record{Kind: state.KindQueue, Key: limit.Queue}
		if a.census.rolls[limit] != nil || a.statuses.configured[limit.Queue] {
			record.Value = a.queueStatus(limit)
		}
		return record
	}
	record := state.Record{Kind: state.KindLimit, Key: state.LimitKey(limit)}
	if s := a.census.shareOf(limit); s != nil && s.denials > 0 {
		record.Value = a.limitStatus(s)
	}
	return record
}

func (a *Accountant) queueStatus(limit schemas.Limit) *state.QueueStatus {
	queue := a.policy.Tree.Queue(limit.Queue)
	status := &state.QueueStatus{Name: limit.Queue, Dynamic: !a.statuses.configured[limit.Queue], Guaranteed: nonZero(queue.Guaranteed)}
	if queue.Parent != nil {
		status.Parent = queue.Parent.Path
	}
	for _, l := range a.policy.Tree.Limits(cluster.Account{Queue: limit.Queue}) {
		if l.Scope == limit {
			status.Max, status.MaxApplications = append(status.Max, l.Max...), l.MaxApplications
		}
	}
	if r := a.census.rolls[limit]; r != nil {
		status.ActiveUsers = r.active
		r.describe(&status.Standing)
	}
	return status
}

func (a *Accountant) limitStatus(s *share) *state.LimitStatus {
	status := &state.LimitStatus{Limit: s.scope.Limit}
	for _, meter := range s.scope.Meters {
		if meter.Resource == quota.Applications {
			status.MaxApplications = meter.Max
		} else {
			status.Max = append(status.Max, resources.Amount{Name: meter.Resource, Value: meter.Max})
		}
	}
	if status.Limit.User == "" {
		a.census.rolls[status.Limit].describe(&status.Standing)
		return status
	}
	(&roll{share: *s, users: map[string]*share{status.Limit.User: s}}).describe(&status.Standing)
	u := a.census.charged[status.Limit.User]
	for searched := 0; u != nil && searched < maxSearched && len(status.Pods) < state.MaxHolders; u, searched = u.next, searched+1 {
		if slices.Contains(u.book.Meters, s.scope.Meters[0]) {
			status.Pods = append(status.Pods, u.owner.ref())
		}
	}
	return status
}

// describe fills in a standing that has its Max.
func (r *roll) describe(standing *state.Standing) {
	type weighed struct {
		user   string
		weight float64
	}
	var largest []weighed
	for user, s := range r.users {
		if s.charged+s.grants == 0 {
			continue
		}
		standing.Users++
		holder := weighed{user, s.weight(&r.share, standing.Max)}
		at, _ := slices.BinarySearchFunc(largest, holder, func(a, b weighed) int {
			return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.user, b.user))
		})
		if at < state.MaxHolders {
			largest = slices.Insert(largest[:min(len(largest), state.MaxHolders-1)], at, holder)
		}
	}
	standing.Share = r.published()
	for _, holder := range largest {
		standing.Holders = append(standing.Holders, state.Holder{User: holder.user, Share: r.users[holder.user].published()})
	}
}

// weight is the dominant share of the maximum, or without one, of what everyone holds.
func (s *share) weight(all *share, maximum resources.List) (weight float64) {
	held := func(s *share, name string) float64 { return float64(s.used.Get(name) + s.granted.Get(name)) }
	for _, most := range maximum {
		weight = max(weight, held(s, most.Name)/float64(max(1, most.Value)))
	}
	if len(maximum) > 0 {
		return weight
	}
	for _, amount := range all.used.View() {
		if amount.Value > 0 && amount.Name != resources.Pods {
			weight = max(weight, held(s, amount.Name)/held(all, amount.Name))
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
