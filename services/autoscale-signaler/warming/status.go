package warming

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// maxReportedWindows keeps a status within one message. A successor counts the seats of later windows afresh.
const maxReportedWindows = 2000

// report publishes what changed in a buffer's status.
func (w *Warmer) report(b *buffer) {
	if !b.exists() {
		if b.status != nil {
			ended := *b.status
			ended.Wanted, ended.Why = 0, "it was removed"
			w.announce(*b.status, ended)
			b.status = nil
			w.effects.Records = append(w.effects.Records, state.Record{Kind: state.KindBufferStatus, Key: b.name})
		}
		return
	}
	status := b.describe()
	// With no record of it, the buffer wanted the placeholders that it has.
	before := cmp.Or(b.status, &state.BufferStatus{Wanted: len(b.pods), Resized: w.now.UTC()})
	status.Resized = before.Resized
	if status.Wanted != before.Wanted {
		// Resized names the next event, so it grows even if the clock does not.
		status.Resized = slices.MaxFunc([]time.Time{w.now.UTC(), before.Resized.Add(time.Nanosecond)}, time.Time.Compare)
	}
	w.announce(*before, status)
	if b.status == nil || !reflect.DeepEqual(*b.status, status) {
		b.status = &status
		w.effects.Records = append(w.effects.Records, state.Record{Kind: state.KindBufferStatus, Key: b.name, Value: b.status})
	}
}

func (w *Warmer) announce(before, after state.BufferStatus) {
	if before.Wanted == after.Wanted {
		return
	}
	w.effects.Announcements = append(w.effects.Announcements, state.Announcement{
		ID: fmt.Sprintf("%s.%s.%d.%d", after.Name, schemas.NameBufferResized, before.Resized.UnixNano(), after.Wanted), Time: w.now,
		Data: schemas.BufferResized{
			Buffer: after.Name, Pool: after.Pool, Queue: after.Queue, Seat: after.Seat.Map(),
			From: before.Wanted, To: after.Wanted, Why: after.Why,
		},
	})
}

func (b *buffer) describe() state.BufferStatus {
	status := b.census.current
	status.Name, status.Open, status.Next = b.name, b.windows(), b.next
	status.Open = status.Open[:min(len(status.Open), maxReportedWindows)]
	status.BootSeconds, status.SeatsPerNode = int(b.plan.Boot.Seconds()), b.plan.SeatsPerNode
	if b.config != nil {
		status.Pool, status.Queue, status.Seat = b.config.Pool, b.config.Queue, b.config.Requests
	} else {
		status.Pool, status.Queue, status.Seat = b.request.Spec.Pool, b.request.Spec.Queue, b.request.Spec.Requests
	}
	if b.seat != nil {
		status.Seat = b.seat.size()
	}
	status.Wanted, _ = b.wanted()
	status.Why = b.why(status.Wanted)

	if latest := b.census.marked.First(); latest != nil && b.usualBoot > 0 {
		status.Due = latest.Condition.Since.Add(b.usualBoot)
	}
	status.Problem = cmp.Or(b.obstacle, b.unmet(status), b.sizeProblem())
	if stuck := b.census.hindered.First(); status.Problem == "" && stuck != nil {
		status.Problem = stuck.Hindrance()
	}
	status.Problem = strings.TrimPrefix(strings.Join(append([]string{status.Problem}, b.troubles...), "; "), "; ")
	return status
}

// unmet is the reason of the last failure, while there is something that it kept from happening.
func (b *buffer) unmet(status state.BufferStatus) string {
	if status.Bound+status.Pending == status.Wanted && len(b.writes) == 0 {
		return ""
	}
	return b.trouble.reason
}

func (b *buffer) sizeProblem() string {
	if !b.inNodes || b.plan.SeatsPerNode > 0 {
		return ""
	}
	if b.seat != nil && b.seat.awaitsCharges() {
		return ""
	}
	if b.config.Pool == "" {
		return "an event counts in nodes and the buffer names no pool, so each node counts as one seat"
	}
	return fmt.Sprintf("no node of pool %q is known to fit a seat, so each node counts as one seat", b.config.Pool)
}

func (b *buffer) why(wanted int) string {
	seats, taken, refilled := 0, len(b.arriving), 0
	for _, win := range b.open {
		if win.Refilled {
			refilled = max(refilled, win.Seats)
		} else {
			seats, taken = seats+win.Seats, taken+win.Taken
		}
	}
	count := fmt.Sprintf("%d of %d taken", min(taken, seats), seats)
	switch {
	case b.request != nil && b.request.Problem != "":
		return "unusable request"
	case b.request != nil && seats == 0:
		return "expired"
	case b.request != nil && b.request.Spec.Like != nil:
		return "requested for " + b.request.Spec.Like.Name + ", " + count
	case b.request != nil:
		return "requested, " + count
	case seats > 0 && wanted > max(refilled, b.spare()), seats > 0 && wanted == 0:
		return "window, " + count
	case refilled > b.spare():
		return "spare seats of a window"
	case b.config.Forecast != nil:
		return b.whyForecast()
	case wanted == 0:
		return "no window is open"
	case b.config.Nodes > 0:
		return "spare nodes"
	default:
		return "spare seats"
	}
}
