package warming

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// replanEvery bounds how long a step of the wall clock can go unnoticed.
const replanEvery = 10 * time.Minute

// buffer is a configured buffer, a warm request, or what is left of either.
type buffer struct {
	name    string
	config  *config.Buffer
	request *cluster.WarmRequest
	// request is one of these: a ConfigMap, and a WarmRequest of the same name.
	stored, object *cluster.WarmRequest

	// These are worked out again at replanAt. Seat is nil if no placeholder can be made, and
	// obstacle then says why.
	replanAt time.Time
	seat     *seat
	obstacle string
	// queueMissing means that the obstacle is a queue that does not exist, so that no seat may stay.
	queueMissing bool
	plan         timetable.Plan
	// troubles are those of its calendars.
	troubles []string
	inNodes  bool
	// usualBoot is zero if unknown.
	usualBoot time.Duration
	open      []*window
	next      *state.Window
	// arriving holds the UIDs of the pending pods that will take a seat that counts down.
	arriving map[string]bool

	// prediction is nil without a forecast. It is made again at forecastAt.
	prediction *prediction
	forecastAt time.Time

	// pods is by UID. A name has two while the watcher has yet to show that the first is gone.
	pods    map[string]*placeholder
	named   multimap.Lists[string, *placeholder]
	census  census
	numbers numbering

	// writes holds, by the name of its object, each write that is on its way or that the watcher has yet to show.
	writes map[string]*Write
	// creating counts those that create, and forgetAt has an alarm for each that has ended.
	creating int
	forgetAt alarms.Set[string]
	// vanished holds, by name, the UIDs of bound placeholders that went unasked. One that the
	// kubelet failed is no longer mirrored, but it still exists.
	vanished      map[string]string
	vanishedNames sortedSet[string]
	inFlight      int
	trouble       trouble

	// status is the standing record on STATE.
	status *state.BufferStatus
}

func newBuffer(name string) *buffer {
	return &buffer{
		name: name, pods: map[string]*placeholder{}, named: multimap.Lists[string, *placeholder]{}, census: newCensus(),
		writes: map[string]*Write{}, vanished: map[string]string{},
	}
}

func (b *buffer) exists() bool { return b.config != nil || b.request != nil }

// queue is as it was written.
func (b *buffer) queue() string {
	switch {
	case b.config != nil:
		return b.config.Queue
	case b.request != nil:
		return b.request.Spec.Queue
	}
	return ""
}

func (b *buffer) idle() bool { return len(b.pods)+len(b.writes)+len(b.vanished)+b.inFlight == 0 }

// adopt takes over from an earlier term, which may have seen people who have left since.
func (b *buffer) adopt(status *state.BufferStatus) {
	b.status = status
	for _, open := range status.Open {
		b.open = append(b.open, &window{Window: open, seated: map[string]bool{}, inherited: true})
	}
}

func (b *buffer) nextAlarm(now time.Time) time.Time {
	next := alarms.Earliest(b.replanAt, b.forecastAt, b.forgetAt.Next())
	if b.trouble.retryAt.After(now) {
		next = alarms.Earliest(next, b.trouble.retryAt)
	}
	return next
}

// wanted returns how many placeholders to make, and how many to keep. Pods that are about to
// sit down need no new seat, but the warm ones are left for them to take.
func (b *buffer) wanted() (toMake, toKeep int) {
	spare, open := b.spare(), b.windows()
	return timetable.Wanted(spare, open, len(b.arriving)), timetable.Wanted(spare, open, 0)
}

func (b *buffer) windows() (open []state.Window) {
	for _, win := range b.open {
		open = append(open, win.Window)
	}
	return open
}

// replan works out what the buffer's seats are, and which windows are open.
func (w *Warmer) replan(b *buffer) {
	before, wasSeat, queueWasMissing := slices.Clone(b.open), b.seat, b.queueMissing
	b.replanAt, b.seat, b.obstacle, b.queueMissing, b.open, b.next = w.now.Add(replanEvery), nil, "", false, nil, nil
	b.troubles, b.inNodes = nil, false
	switch {
	case b.config != nil:
		c := b.config
		w.completeSeat(b, wasSeat, seat{
			pool: c.Pool, queue: c.Queue, requests: c.Requests, claimTemplates: c.ClaimTemplates, selector: c.NodeSelector,
			tolerations: c.Tolerations, images: c.Images,
		})
		w.openWindows(b, &before)
		b.troubles, b.inNodes = b.plan.Troubles(), b.plan.CountsInNodes()
	case b.request != nil && b.request.Problem != "":
		b.obstacle = b.request.Problem
	case b.request != nil:
		s := b.request.Spec
		w.completeSeat(b, wasSeat, seat{
			pool: s.Pool, queue: s.Queue, requests: s.Requests, claimTemplates: s.ClaimTemplates, selector: s.NodeSelector, affinity: s.NodeAffinity,
			tolerations: s.Tolerations, images: s.Images, like: s.Like,
		})
		if s.Expires.After(w.now) {
			whole := state.Window{WarmFrom: b.request.Created, Start: b.request.Created, End: s.Expires, Seats: s.Seats}
			b.open, b.replanAt = []*window{resume(&before, whole)}, alarms.Earliest(b.replanAt, s.Expires)
		}
	}
	sameSeat := wasSeat != nil && b.seat != nil && wasSeat.revision == b.seat.revision
	if !sameSeat {
		b.trouble = trouble{}
	}
	if !sameSeat && (wasSeat != nil || b.seat != nil) || b.queueMissing != queueWasMissing {
		for _, p := range b.pods {
			w.refile(b, p)
		}
	}
	delete(w.counting, b)
	if b.seat == nil || !slices.ContainsFunc(b.open, func(win *window) bool { return !win.Refilled }) {
		b.arriving = nil
		return
	}
	w.counting[b] = true
	if !sameSeat || len(before) > 0 || slices.ContainsFunc(b.open, func(win *window) bool { return !win.counted }) {
		w.recount(b)
	}
}

// completeSeat completes a seat with what its pool, or the pools that could host it, have to say.
func (w *Warmer) completeSeat(b *buffer, was *seat, s seat) {
	b.plan, b.usualBoot = timetable.Plan{Buffer: b.config, Calendars: w.calendars}, 0
	var err error
	s.queue, err = ResolveQueue(w.partition, s.queue, func(name string) bool { return w.namespaces[name] })
	if err != nil {
		b.obstacle, b.queueMissing = err.Error(), true
		return
	}
	hosts := slices.DeleteFunc(slices.Clone(w.pools), func(pool Pool) bool {
		if s.pool != "" {
			return pool.Name != s.pool
		}
		return !tolerates(s.tolerations, pool.Taints) || labels.Conflicts(pool.Labels, s.selector) ||
			len(pool.Room) > 0 && timetable.SeatsPerNode(s.requests, pool.Room) == 0
	})
	for _, pool := range hosts {
		b.plan.Boot, b.usualBoot = max(b.plan.Boot, pool.SlowBoot.Round(time.Second)), max(b.usualBoot, pool.UsualBoot)
	}
	if s.pool != "" {
		if len(hosts) == 0 {
			b.obstacle = fmt.Sprintf("pool %q is neither declared nor discovered", s.pool)
			return
		}
		if hosts[0].Unlabelled && len(s.selector) == 0 {
			b.obstacle = fmt.Sprintf("no label is known to pick out the nodes of pool %q: declare it with a nodeSelector", s.pool)
			return
		}
		if labels.Conflicts(s.selector, hosts[0].Selector) {
			b.obstacle = fmt.Sprintf("its nodeSelector rules out the nodes of pool %q", s.pool)
			return
		}
		s.join(hosts[0])
	}
	s.finish(b.name, w.podSettings)
	if was != nil && was.revision == s.revision {
		s.charges = was.charges
	}
	if len(hosts) == 1 {
		b.plan.SeatsPerNode = s.perNode(hosts[0].Room, w.deviceRules)
	}
	b.seat = &s
}

// openWindows takes the windows that stay open out of before.
func (w *Warmer) openWindows(b *buffer, before *[]*window) {
	for _, entry := range b.config.Schedule {
		for next := range b.plan.Windows(entry, w.now) {
			// A quicker boot shortens the lead, which must not send away the nodes that have just come.
			begun := entry.Lead == nil && slices.ContainsFunc(*before, func(win *window) bool { return win.is(next) })
			if next.WarmFrom.After(w.now) && !begun {
				if b.next == nil || next.WarmFrom.Before(b.next.WarmFrom) {
					b.next = &next
				}
				b.replanAt = alarms.Earliest(b.replanAt, next.WarmFrom)
				break
			}
			b.open, b.replanAt = append(b.open, resume(before, next)), alarms.Earliest(b.replanAt, next.End)
		}
	}
	slices.SortStableFunc(b.open, func(a, b *window) int { return cmp.Or(a.Start.Compare(b.Start), a.End.Compare(b.End)) })
}
