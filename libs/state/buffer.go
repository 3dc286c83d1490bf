package state

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// BufferStatus is what a buffer or a warm request wants, and what it has. It is keyed by Name.
type BufferStatus struct {
	Name  string `json:"name"`
	Pool  string `json:"pool,omitempty"`
	Queue string `json:"queue,omitempty"`
	// Seat is what one seat requests.
	Seat resources.List `json:"seat"`

	Wanted int    `json:"wanted"`
	Why    string `json:"why"`
	// Resized is when Wanted last changed.
	Resized time.Time `json:"resized,omitzero"`

	// Bound counts the placeholders that have a node, and Warm those of them whose node is ready
	// and has their images.
	Bound int `json:"bound"`
	Warm  int `json:"warm"`
	// Pending counts the placeholders without a node, and Marked those of them that ask for one.
	Pending int `json:"pending"`
	Marked  int `json:"marked"`
	// Due is when the last marked seat should have its node, if its pool's boot time is known.
	Due time.Time `json:"due,omitzero"`
	// Problem says what keeps seats from getting warm, other than a node that is on its way.
	Problem string `json:"problem,omitempty"`

	// BootSeconds is the measured boot time that leads rest on, and SeatsPerNode how many seats a
	// new node of the pool holds. Each is zero if unknown.
	BootSeconds  int `json:"bootSeconds,omitempty"`
	SeatsPerNode int `json:"seatsPerNode,omitempty"`
	// Open holds the windows that are being served. A warm request is one such window.
	Open []Window `json:"open,omitempty"`
	Next *Window  `json:"next,omitempty"`
}

// Count adds a placeholder to the counts.
func (s *BufferStatus) Count(pod *cluster.Pod, warm bool) {
	if pod.Node != "" {
		s.Bound++
	} else {
		s.Pending++
	}
	if warm {
		s.Warm++
	}
	if pod.Marked() {
		s.Marked++
	}
}

// Window is one occurrence of an entry of a buffer's schedule.
type Window struct {
	// WarmFrom is Start less the lead.
	WarmFrom time.Time `json:"warmFrom"`
	Start    time.Time `json:"start"`
	End      time.Time `json:"end"`
	Timezone string    `json:"timezone,omitempty"`
	Seats    int       `json:"seats"`
	// Refilled is true for spare seats, and false for those that count down.
	Refilled bool `json:"refilled,omitempty"`
	// Taken counts the seats that people have taken so far, whether or not they have left.
	Taken int `json:"taken,omitempty"`
	// Event is the title of a calendar's event.
	Event string `json:"event,omitempty"`
}

// Calendar is one that the configuration names. It is keyed by config.CalendarSource.Key, and never holds a feed's URL.
type Calendar struct {
	// Packed is what calendar.Pack made of the file, or of a feed's last good copy. It is empty until there is one.
	Packed []byte `json:"packed,omitempty"`
	// Failure is why a feed could not be read the last time, and FailingSince when it first could not.
	Failure      string    `json:"failure,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
}

// The codes of a calendar's problems.
const (
	// ProblemCalendarFeed is a feed that cannot be read.
	ProblemCalendarFeed = "calendar-feed-failing"
	// ProblemCalendarEvent is an event that is skipped, or a feed whose events do not suit their buffer.
	ProblemCalendarEvent = "calendar-event-skipped"
)
