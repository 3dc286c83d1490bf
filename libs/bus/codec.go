package bus

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	specVersion     = cloudevents.CloudEventsVersionV1
	stateTypePrefix = "dev.tidemark.state."
	valueSuffix     = ".v1"
	tombstoneSuffix = ".deleted.v1"
)

var structuredMode = []string{cloudevents.ApplicationCloudEventsJSON}

// envelope is a CloudEvent on STATE but for its data, which is spliced in as it was encoded.
// The SDK, which writes the public events, is too slow for a record about every pod.
type envelope struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype,omitempty"`
	TraceParent     string    `json:"traceparent"`
	Epoch           string    `json:"epoch,omitempty"`
}

// ValueOrNil returns a record's value, with a nil pointer taken for the tombstone it means.
func ValueOrNil(record state.Record) any {
	if value := reflect.ValueOf(record.Value); value.Kind() == reflect.Pointer && value.IsNil() {
		return nil
	}
	return record.Value
}

// encoder writes one term's messages. It is not safe for concurrent use.
type encoder struct {
	publisher state.Publisher
	// epoch is text because integer extensions have 32 bits.
	epoch string
	count uint64
}

func (e *encoder) fence() (*nats.Msg, error) {
	id := nuid.Next()
	return e.message(leaderSubject(e.publisher), envelope{
		ID: id, Type: stateTypePrefix + "leader" + valueSuffix, TraceParent: telemetry.TraceParent(id),
	}, nil)
}

func (e *encoder) record(record state.Record) (*nats.Msg, error) {
	if record.Kind.Publisher() != e.publisher {
		return nil, fmt.Errorf("%s does not publish the kind %q", e.publisher, record.Kind)
	}
	return e.change(recordSubject(record.Kind, record.Key), stateTypePrefix+string(record.Kind), record.Key, ValueOrNil(record), tombstoneTTL)
}

// change encodes a subject's next value or, if that is nil, a tombstone that lasts for ttl.
func (e *encoder) change(subject, eventType, trace string, value any, ttl time.Duration) (*nats.Msg, error) {
	suffix := valueSuffix
	if value == nil {
		suffix = tombstoneSuffix
	}
	e.count++
	msg, err := e.message(subject, envelope{
		ID: e.epoch + "-" + strconv.FormatUint(e.count, 10), Type: eventType + suffix, TraceParent: telemetry.TraceParent(trace),
	}, value)
	if err == nil && value == nil {
		msg.Header.Set(jetstream.MsgTTLHeader, ttl.String())
	}
	return msg, err
}

func (e *encoder) announcement(announcement state.Announcement) (*nats.Msg, error) {
	if announcement.Data == nil {
		return nil, errors.New("the event has no data")
	}
	name := announcement.Data.EventName()
	namespace, about, trace := announcement.About()
	subject := schemas.SubjectPrefix + string(name)
	if about != "" {
		subject += "." + escapeToken(namespace)
	}
	lineage := telemetry.Lineage{Gang: telemetry.Gang{Namespace: namespace, Name: announcement.Gang()}, Creator: announcement.Creator()}
	event := cloudevents.New(specVersion)
	event.SetID(announcement.ID)
	event.SetSource(e.source())
	event.SetType(name.Type())
	event.SetSubject(about)
	event.SetTime(cmp.Or(announcement.Time.UTC(), time.Now()))
	event.SetExtension("traceparent", lineage.TraceParent(trace))
	event.SetExtension("epoch", e.epoch)
	if err := event.SetData(cloudevents.ApplicationJSON, announcement.Data); err != nil {
		return nil, err
	}
	if err := event.Validate(); err != nil {
		return nil, err
	}
	body, err := event.MarshalJSON()
	return letter{Subject: subject, ID: announcement.ID, Body: body}.message(), err
}

func (e *encoder) source() string { return "/tidemark/" + string(e.publisher) }

func (e *encoder) message(subject string, event envelope, value any) (*nats.Msg, error) {
	event.SpecVersion, event.Source, event.Epoch, event.Time = specVersion, e.source(), e.epoch, time.Now().UTC()
	if value != nil {
		event.DataContentType = cloudevents.ApplicationJSON
	}
	body, err := json.Marshal(&event)
	if err != nil {
		return nil, err
	}
	if value != nil {
		data, encoded := value.(Encoded)
		if !encoded {
			if data, err = Encode(value); err != nil {
				return nil, err
			}
		}
		body = bytes.Join([][]byte{body[:len(body)-1], []byte(`,"data":`), data, []byte("}")}, nil)
	}
	return &nats.Msg{Subject: subject, Header: nats.Header{"Content-Type": structuredMode}, Data: body}, nil
}
