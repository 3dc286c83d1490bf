package schemas

import "time"

// NameEventsLost is the event that carries EventsLost.
const NameEventsLost Name = "events.lost"

// LossCause says why events are missing from the stream.
type LossCause string

// The causes.
const (
	// LostOverflow means that the stream was down for so long that there was no room to keep them.
	LostOverflow LossCause = "Overflow"
	// LostUnpublishable means that they were too large for NATS, or could not be encoded.
	LostUnpublishable LossCause = "Unpublishable"
	// LostRefused means that the stream's settings, or the service's permissions, rule them out.
	LostRefused LossCause = "Refused"
	// LostInterrupted means that the service's leader crashed or lost NATS, with any events that it had not yet sent. There may have been none.
	LostInterrupted LossCause = "Interrupted"
	// LostStreamRecreated means that the stream was deleted, with the events in it. A consumer that had read them has missed nothing.
	LostStreamRecreated LossCause = "StreamRecreated"
	// LostWithState means that the internal stream was lost, with any events that were waiting there. There may have been none.
	LostWithState LossCause = "StateLost"
	// LostCopyInterrupted means that the consumers' copy of the stream was down or changed its leader as they were sent. It may have missed none.
	LostCopyInterrupted LossCause = "CopyInterrupted"
)

// EventsLost says that events of one service are, or may be, missing from the stream.
type EventsLost struct {
	// Service is whose events they were, such as scheduler-core.
	Service string    `json:"service"`
	Cause   LossCause `json:"cause"`
	// Count is how many are known to be lost. It is absent if the service cannot tell.
	Count int `json:"count,omitempty"`
	// From is when the gap begins. It is absent if the service cannot tell.
	From time.Time `json:"from,omitzero"`
	// To is when the gap ends. Events that were delivered may lie within it.
	To time.Time `json:"to"`
}

// EventName implements Data.
func (EventsLost) EventName() Name { return NameEventsLost }
