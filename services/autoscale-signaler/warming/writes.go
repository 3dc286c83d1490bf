package warming

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// One large buffer leaves most of the writes to the others.
	maxInFlight, maxInFlightPerBuffer = 32, 8
	// echoTimeout is how long the watcher has to show a write before it is made again.
	echoTimeout = 3 * time.Second
	retryPause  = 250 * time.Millisecond

	firstBackoff, maxBackoff = time.Second, time.Minute
	// troubleMemory is how long after a failure the next one still lengthens the backoff.
	troubleMemory = 2 * maxBackoff
)

// Write creates a placeholder, or deletes a placeholder or a warm request, in Tidemark's namespace.
type Write struct {
	Buffer string
	Name   string
	// Create is nil for a deletion, whose preconditions are UID and, for a request, Version.
	Create       *corev1.Pod
	UID, Version string
	// Request is true if the object is a warm request's ConfigMap.
	Request bool

	// forgetAt is zero while the write is in flight.
	forgetAt time.Time
}

// trouble is a run of refusals or failed placeholders.
type trouble struct {
	failures int
	retryAt  time.Time
	reason   string
	// warm is how many seats were warm at the last failure.
	warm int
}

// Ended takes the result of a write. The reason is for one that did not succeed. A create whose
// name is taken by a placeholder that has failed counts as refused.
func (w *Warmer) Ended(write *Write, result state.Result, reason string, now time.Time) {
	b := w.touch(write.Buffer)
	w.inFlight--
	b.inFlight--
	switch t := &b.trouble; result {
	case state.Done:
		write.forgetAt = now.Add(echoTimeout)
		if write.Create == nil && !write.Request && b.pods[write.UID] == nil {
			write.forgetAt = now
		}
	case state.Postponed:
		write.forgetAt = now.Add(retryPause)
	case state.Unknown, state.Refused:
		// Writes that were sent together fail as one.
		if !t.retryAt.After(now) {
			t.failures++
			t.retryAt = now.Add(alarms.Backoff(t.failures, firstBackoff, maxBackoff))
		}
		write.forgetAt, t.reason, t.warm = t.retryAt, reason, w.countWarm(b)
	}
}

// expire forgets the writes that the watcher should have shown by now, and trouble that has passed.
// A placeholder that was made may still fail, so only one that got warm is a sign of that.
func (w *Warmer) expire(b *buffer) {
	maps.DeleteFunc(b.writes, func(_ string, write *Write) bool { return !write.forgetAt.IsZero() && !write.forgetAt.After(w.now) })
	if b.trouble.failures > 0 && (w.now.Sub(b.trouble.retryAt) > troubleMemory || w.countWarm(b) > b.trouble.warm) {
		b.trouble = trouble{}
	}
}

// start reports whether the write could be started. If not, whatever stood in its way brings the buffer back.
func (w *Warmer) start(b *buffer, write Write) bool {
	limit := maxInFlightPerBuffer
	if b.trouble.failures > 0 {
		limit = 1
	}
	if b.inFlight >= limit || write.Create != nil && b.trouble.retryAt.After(w.now) {
		return false
	}
	if w.inFlight >= maxInFlight {
		w.changed[b.name] = true
		return false
	}
	write.Buffer = b.name
	b.writes[write.Name] = &write
	b.inFlight++
	w.inFlight++
	w.effects.Writes = append(w.effects.Writes, &write)
	return true
}

func (w *Warmer) reconcile(b *buffer) {
	toMake, toKeep := b.wanted()
	// present counts what takes room, or may. Outdated placeholders are replaced only once they are
	// gone, so that their successors do not ask for nodes of their own.
	present, names := len(b.pods), map[string]bool{}
	var pending, bound, surplus []*cluster.Pod
	for _, pod := range b.pods {
		names[pod.Name] = true
		switch {
		case pod.Terminating:
			present--
		case b.writes[pod.Name] != nil:
		case w.outdated(b, pod):
			surplus = append(surplus, pod)
		case pod.Node == "":
			pending = append(pending, pod)
		default:
			bound = append(bound, pod)
		}
	}
	slices.SortFunc(surplus, cluster.CompareAge)
	if extra := min(len(pending), len(pending)+len(bound)-toMake); extra > 0 {
		slices.SortFunc(pending, func(a, b *cluster.Pod) int {
			return cmp.Or(order.FalseFirst(a.Marked(), b.Marked()), cluster.CompareAge(b, a))
		})
		surplus = append(surplus, pending[:extra]...)
	}
	if extra := len(bound) - toKeep; extra > 0 {
		w.sortForShrinking(b, bound)
		surplus = append(surplus, bound[:extra]...)
	}
	for _, pod := range surplus {
		if started := w.start(b, Write{Name: pod.Name, UID: pod.UID}); !started {
			break
		}
	}

	for _, write := range b.writes {
		if write.Create != nil {
			present++
		}
	}
	for number := 0; b.seat != nil && present < toMake; number++ {
		if name := b.seat.name(number); !names[name] && b.writes[name] == nil {
			if started := w.start(b, Write{Name: name, Create: b.seat.pod(name)}); !started {
				return
			}
			delete(b.vanished, name)
			present++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.vanished)) {
		handled := names[name] || b.writes[name] != nil
		if !handled {
			handled = w.start(b, Write{Name: name, UID: b.vanished[name]})
		}
		if handled {
			delete(b.vanished, name)
		}
	}
	if r := b.request; r != nil && r.Problem == "" && toKeep == 0 && b.writes[trim.WarmConfigMapName(r.Name)] == nil {
		w.start(b, Write{Name: trim.WarmConfigMapName(r.Name), UID: r.UID, Version: r.Version, Request: true})
	}
}

// outdated is false while the buffer's pool is unknown, which may be a passing fault of discovery.
func (w *Warmer) outdated(b *buffer, pod *cluster.Pod) bool {
	if n := w.nodes[pod.Node]; n != nil && n.object != nil && n.object.Cordoned {
		// The replacement of a placeholder that tolerates the cordon would only come back to this node.
		cordon := []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
		if b.seat == nil || !tolerates(b.seat.tolerations, cordon) {
			return true
		}
	}
	return b.queueMissing || b.seat != nil && pod.Labels.Get(cluster.RevisionLabel) != b.seat.revision
}

// sortForShrinking puts first the nodes that only this buffer keeps, and of those the quickest to empty.
func (w *Warmer) sortForShrinking(b *buffer, bound []*cluster.Pod) {
	slices.SortFunc(bound, func(x, y *cluster.Pod) int {
		p, q := w.nodes[x.Node], w.nodes[y.Node]
		return cmp.Or(
			cmp.Compare(p.occupants-p.seats[b.name], q.occupants-q.seats[b.name]), cmp.Compare(p.seats[b.name], q.seats[b.name]),
			order.FalseFirst(w.isWarm(x), w.isWarm(y)), cmp.Compare(y.Node, x.Node), cluster.CompareAge(y, x),
		)
	})
}
