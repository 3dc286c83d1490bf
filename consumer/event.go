package consumer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.opentelemetry.io/otel/propagation"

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
}

var payloads = func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, data := range schemas.All() {
		types[data.EventName().Type()] = reflect.TypeOf(data)
	}
	return types
}()

func decode(body []byte) (Event, error) {
	// The outer Data hides the envelope's, whose type is not known yet.
	var wire struct {
		schemas.Event[schemas.Data]
		Data json.RawMessage `json:"data"`
	}
	err := json.Unmarshal(body, &wire)
	event := Event{Event: wire.Event, Raw: body}
	if err != nil {
		return event, fmt.Errorf("not a CloudEvent: %w", err)
	}
	if event.ID == "" || event.Type == "" {
		return event, errors.New("not a CloudEvent: it has no id or no type")
	}
	if name := schemas.Name(strings.TrimSuffix(strings.TrimPrefix(event.Type, "dev.tidemark."), ".v1")); name.Type() == event.Type {
		event.Name = name
	}
	if payload, known := payloads[event.Type]; known {
		data := reflect.New(payload)
		if err := json.Unmarshal(wire.Data, data.Interface()); err != nil {
			return event, fmt.Errorf("the data of %s: %w", event.Name, err)
		}
		event.Data = data.Elem().Interface().(schemas.Data)
	}
	return event, nil
}

// deliver reports whether the message is done with, which it is unless the context ended first.
func (r *reader) deliver(ctx context.Context, body []byte) bool {
	event, err := decode(body)
	if err != nil {
		r.options.OnError(&SkipError{Event: event, Err: err})
		return true
	}
	if r.options.Filter != nil && !r.options.Filter(event) {
		return true
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": event.TraceParent})
	for attempt, delay := 1, firstRetryDelay; ; attempt, delay = attempt+1, min(2*delay, maxRetryDelay) {
		switch err := r.handler(ctx, event); {
		case err == nil:
			return true
		case ctx.Err() != nil:
			return false
		case attempt == r.options.Attempts:
			r.options.OnError(&SkipError{Event: event, Err: err})
			return true
		case attempt == 1 && r.options.Attempts == 0:
			r.options.OnError(fmt.Errorf("handling event %.100q: %w; trying again until it succeeds", event.ID, err))
		}
		if !pause(ctx, delay) {
			return false
		}
	}
}
