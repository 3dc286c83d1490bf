// Package schemas defines Tidemark's public capacity events.
//
// They are CloudEvents 1.0 in structured JSON mode on the JetStream stream CAPACITY,
// delivered at least once; a repeat of one transition has the same id.
// Within v1, fields are only added.
package schemas

import "time"

// Stream is the JetStream stream that holds the events.
const Stream = "CAPACITY"

// SubjectPrefix starts the NATS subject of every event. The event's name follows it, then the
// namespace for an event about a pod or a gang.
const SubjectPrefix = "tidemark.capacity."

// Name is the short name of an event, such as "ask.placed".
type Name string

// The events.
const (
	NameAskWaiting       Name = "ask.waiting"
	NameAskPlaced        Name = "ask.placed"
	NameAskPreempted     Name = "ask.preempted"
	NameAskEnded         Name = "ask.ended"
	NameScaleUpRequested Name = "scaleup.requested"
	NameScaleUpRetracted Name = "scaleup.retracted"
	NameScaleUpFulfilled Name = "scaleup.fulfilled"
	NameHeadroomChanged  Name = "headroom.changed"
	NameBufferResized    Name = "buffer.resized"
	NameNotebookIdle     Name = "notebook.idle"
	NameNotebookResumed  Name = "notebook.resumed"
	NameNotebookCulled   Name = "notebook.culled"
)

// Type returns the CloudEvents type, such as "dev.tidemark.ask.placed.v1".
func (n Name) Type() string { return "dev.tidemark." + string(n) + ".v1" }

// Data is the payload of an event.
type Data interface {
	// EventName says which event carries this payload.
	EventName() Name
}

// Event is a CloudEvent with a payload of type T.
type Event[T any] struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	// TraceParent is the W3C trace context. All events about one pod, or about one gang and its members, are in one trace.
	// For a pod with the annotation tidemark.dev/traceparent, that is its creator's.
	TraceParent string `json:"traceparent"`
	Data        T      `json:"data"`
}

// Resources maps a resource's name to millicores for "cpu", bytes for "memory" and
// storage, and a count for the rest.
type Resources map[string]int64
