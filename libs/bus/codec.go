package bus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/tidemark-dev/tidemark/libs/resources"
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

var decodeOptions = jsonv2.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(readAmounts)),
)

// decoder reads records in one pass. It uses JSON v2, since encoding/json scans each message
// twice and would dominate a replay. It is not safe for concurrent use.
type decoder struct {
	input  bytes.Buffer
	tokens jsontext.Decoder
}

// record decodes a message into its kind's type, or into Encoded if raw is set.
func (d *decoder) record(kind state.Kind, body []byte, raw bool) (any, error) {
	d.input = *bytes.NewBuffer(body)
	d.tokens.Reset(&d.input, decodeOptions)
	if token, err := d.tokens.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, errors.New("not a JSON object")
	}
	var value any
	var version, eventType string
	for d.tokens.PeekKind() != '}' {
		name, err := d.tokens.ReadValue()
		if err != nil {
			return nil, err
		}
		switch string(name) {
		case `"specversion"`:
			version, err = d.text()
		case `"type"`:
			eventType, err = d.text()
		case `"data"`:
			value, err = d.data(kind, raw)
		default:
			err = d.tokens.SkipValue()
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case version != specVersion:
		return nil, errors.New("not a CloudEvent 1.0")
	case value != nil && eventType == stateTypePrefix+string(kind)+valueSuffix:
		return value, nil
	case value == nil && eventType == stateTypePrefix+string(kind)+tombstoneSuffix:
		return nil, nil
	default:
		return nil, fmt.Errorf("type %.80q is neither a %s with data nor its tombstone", eventType, kind)
	}
}

func (d *decoder) text() (string, error) {
	token, err := d.tokens.ReadToken()
	if err != nil || token.Kind() != '"' {
		return "", errors.New("an attribute is not a string")
	}
	return token.String(), nil
}

func (d *decoder) data(kind state.Kind, raw bool) (any, error) {
	if d.tokens.PeekKind() != '{' {
		return nil, errors.New("data is not an object")
	}
	if raw {
		data, err := d.tokens.ReadValue()
		return Encoded(bytes.Clone(data)), err
	}
	value := kind.NewValue()
	return value, jsonv2.UnmarshalDecode(&d.tokens, value)
}

// readAmounts keeps a resource list in the one pass. Its own method would parse it twice more.
func readAmounts(tokens *jsontext.Decoder, list *resources.List) error {
	if tokens.PeekKind() != '{' {
		return errors.ErrUnsupported
	}
	if _, err := tokens.ReadToken(); err != nil {
		return err
	}
	amounts := make(map[string]int64, 8)
	for tokens.PeekKind() != '}' {
		token, err := tokens.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		number, err := tokens.ReadValue()
		if err != nil {
			return err
		}
		if amounts[name], err = strconv.ParseInt(string(number), 10, 64); err != nil {
			return err
		}
	}
	*list = resources.FromMap(amounts)
	_, err := tokens.ReadToken()
	return err
}
