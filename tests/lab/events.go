package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/schemas"
)

// Event is a public event as a consumer receives it.
type Event struct {
	schemas.Event[json.RawMessage]
	// Pod is the name of the pod that it is about, if any.
	Pod         string
	NATSSubject string
	Body        []byte
}

// Subscriber collects the public events from the start of the stream, dropping repeats by id.
// It does not outlive a wipe of NATS: subscribe again.
type Subscriber struct {
	connection *nats.Conn
	schemas    EventSchemas

	mutex  sync.Mutex
	events []Event
	seen   map[string]bool
	err    error
}

// Subscribe waits for the stream to exist and starts to read it.
func Subscribe(ctx context.Context, url string) (*Subscriber, error) {
	loaded, err := LoadEventSchemas(ctx)
	if err != nil {
		return nil, err
	}
	connection, err := nats.Connect(url, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	s := &Subscriber{connection: connection, schemas: loaded, seen: map[string]bool{}}
	streams, err := jetstream.New(connection)
	if err == nil {
		err = Until(ctx, func() error {
			consumer, err := streams.OrderedConsumer(ctx, schemas.Stream, jetstream.OrderedConsumerConfig{})
			if err == nil {
				_, err = consumer.Consume(s.receive)
			}
			return err
		})
	}
	if err != nil {
		connection.Close()
		return nil, err
	}
	return s, nil
}

func (s *Subscriber) receive(message jetstream.Msg) {
	event := Event{NATSSubject: message.Subject(), Body: message.Data()}
	var about struct{ Pod schemas.Pod }
	err := json.Unmarshal(event.Body, &event.Event)
	if err == nil {
		err = json.Unmarshal(event.Data, &about)
	}
	event.Pod = about.Pod.Name
	invalid := s.schemas.Validate(event.NATSSubject, event.Body)

	s.mutex.Lock()
	defer s.mutex.Unlock()
	if problem := errors.Join(err, invalid); problem != nil {
		s.err = errors.Join(s.err, fmt.Errorf("event on %s: %w\n%s", event.NATSSubject, problem, event.Body))
	}
	if err == nil && !s.seen[event.ID] {
		s.seen[event.ID], s.events = true, append(s.events, event)
	}
}

// Events returns what has arrived, in the order of the stream.
func (s *Subscriber) Events() []Event {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.events)
}

// Close stops reading, and reports any event that could not be decoded or broke its schema.
func (s *Subscriber) Close() error {
	s.connection.Close()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}
