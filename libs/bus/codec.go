package bus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	specVersion     = "1.0"
	stateTypePrefix = "dev.tidemark.state."
	valueSuffix     = ".v1"
	tombstoneSuffix = ".deleted.v1"
)

var structuredMode = []string{"application/cloudevents+json"}

// envelope is a CloudEvent but for its data, which is spliced in as it was encoded.
type envelope struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype,omitempty"`
	TraceParent     string    `json:"traceparent"`
	// Epoch is text because integer extensions have 32 bits.
	Epoch string `json:"epoch,omitempty"`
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
	epoch     string
	count     uint64
}

func (e *encoder) claim() (*nats.Msg, error) {
	id := nuid.Next()
	return e.message(leaderSubject(e.publisher), envelope{
		ID: id, Type: stateTypePrefix + "leader" + valueSuffix, TraceParent: telemetry.TraceParent(id),
	}, nil)
}

func (e *encoder) record(record state.Record) (*nats.Msg, error) {
	if record.Kind.Publisher() != e.publisher {
		return nil, fmt.Errorf("%s does not publish the kind %q", e.publisher, record.Kind)
	}
	value, suffix := ValueOrNil(record), valueSuffix
	if value == nil {
		suffix = tombstoneSuffix
	}
	e.count++
	msg, err := e.message(recordSubject(record.Kind, record.Key), envelope{
		ID:          e.epoch + "-" + strconv.FormatUint(e.count, 10),
		Type:        stateTypePrefix + string(record.Kind) + suffix,
		TraceParent: telemetry.TraceParent(record.Key),
	}, value)
	if err == nil && value == nil {
		msg.Header.Set(jetstream.MsgTTLHeader, tombstoneTTL.String())
	}
	return msg, err
}

func (e *encoder) announcement(announcement state.Announcement) (*nats.Msg, error) {
	if announcement.ID == "" || announcement.Data == nil {
		return nil, errors.New("the event has no id or no data")
	}
	name := announcement.Data.EventName()
	subject, traced := schemas.SubjectPrefix+string(name), announcement.ID
	event := envelope{ID: announcement.ID, Type: name.Type(), Time: announcement.Time.UTC()}
	if data, ok := announcement.Data.(interface{ About() schemas.Pod }); ok && data.About() != (schemas.Pod{}) {
		pod := data.About()
		subject, traced = subject+"."+escapeToken(pod.Namespace), pod.UID
		event.Subject = pod.Namespace + "/" + pod.Name
	}
	event.TraceParent = telemetry.TraceParent(traced)
	msg, err := e.message(subject, event, announcement.Data)
	if err == nil {
		msg.Header.Set(jetstream.MsgIDHeader, announcement.ID)
	}
	return msg, err
}

func (e *encoder) message(subject string, event envelope, value any) (*nats.Msg, error) {
	event.SpecVersion, event.Source, event.Epoch = specVersion, "/tidemark/"+string(e.publisher), e.epoch
	if event.Time.IsZero() {
		event.Time = time.Now().UTC()
	}
	if value != nil {
		event.DataContentType = "application/json"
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
