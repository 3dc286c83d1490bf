package consumer

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"

	"github.com/tidemark-dev/tidemark/schemas"
)

// Event is a CloudEvent whose Data is a value such as schemas.AskPlaced, for a type switch.
// Data is nil for an event that this release does not know.
type Event struct {
	schemas.Event[schemas.Data]
	// Name is empty if the type is not one of v1.
	Name schemas.Name
	// Raw is the event as it was published, with the fields that this release does not know.
	Raw json.RawMessage `json:"-"`
	// Sequence is the event's place in the stream, or 0 if it comes from Parse. A recreated stream counts anew.
	Sequence uint64 `json:"-"`

	parsed cloudevents.Event
}

var payloads = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, data := range schemas.All() {
		types[data.EventName().Type()] = reflect.TypeOf(data)
	}
	return types
}()

// CloudEvent returns the event as the CloudEvents SDK has it, with every extension. It is a copy,
// which may be changed or sent on. For an Event that this package did not make, it is empty.
func (e Event) CloudEvent() cloudevents.Event {
	if e.parsed.Context == nil {
		return cloudevents.New()
	}
	return e.parsed.Clone()
}

// Parse reads one event as it is published, which is also a line of `tidemark events -o json`.
// After an error, the Event has at least Raw.
func Parse(body []byte) (Event, error) {
	parsed, err := parseCloudEvent(body)
	event := Event{Raw: body, parsed: parsed}
	event.SpecVersion, event.ID, event.Source, event.Type = parsed.SpecVersion(), parsed.ID(), parsed.Source(), parsed.Type()
	event.Subject, event.Time, event.DataContentType = parsed.Subject(), parsed.Time(), parsed.DataContentType()
	event.TraceParent, _ = parsed.Extensions()["traceparent"].(string)
	if err != nil {
		// The SDK puts each invalid attribute on a line of its own.
		return event, fmt.Errorf("not a CloudEvent: %s", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
	}
	if name := schemas.Name(strings.TrimSuffix(strings.TrimPrefix(event.Type, "dev.tidemark."), ".v1")); name.Type() == event.Type {
		event.Name = name
	}
	if payload, known := payloads[event.Type]; known {
		data := reflect.New(payload)
		if err := json.Unmarshal(parsed.Data(), data.Interface()); err != nil {
			return event, fmt.Errorf("the data of %s: %w", event.Name, err)
		}
		event.Data = data.Elem().Interface().(schemas.Data)
	}
	return event, nil
}

func parseCloudEvent(body []byte) (parsed cloudevents.Event, err error) {
	// The SDK panics at some malformed data_base64, and one bad event must not end a subscription.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if err := json.Unmarshal(body, &parsed); err != nil {
		return parsed, err
	}
	return parsed, parsed.Validate()
}
