package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Parcels and the backlog lie under their publisher's prefix but are of no kind, so no reader gets them.
const (
	backlogType = stateTypePrefix + "backlog"
	parcelType  = stateTypePrefix + "parcel"
	// parcelTombstoneTTL is the least that NATS takes, since nobody has to see the deletion.
	parcelTombstoneTTL = time.Second
	// eventFraming is more than a parcel adds to an event, but for its subject and id.
	eventFraming = 64
	// maxEscape is the most that JSON makes of one byte.
	maxEscape = len(`\u0000`)
)

var errUnreadable = errors.New("it cannot be read")

func backlogSubject(publisher state.Publisher) string {
	return statePrefix + string(publisher) + ".backlog"
}

func parcelSubject(publisher state.Publisher, number uint64) string {
	return statePrefix + string(publisher) + ".parcel." + strconv.FormatUint(number, 10)
}

// letter is a public event that is ready to be sent.
type letter struct {
	Subject string          `json:"subject"`
	ID      string          `json:"id"`
	Body    json.RawMessage `json:"body"`
}

func letterOf(msg *nats.Msg) letter {
	return letter{Subject: msg.Subject, ID: msg.Header.Get(jetstream.MsgIDHeader), Body: msg.Data}
}

func (e letter) message() *nats.Msg {
	return &nats.Msg{Subject: e.Subject, Header: nats.Header{"Content-Type": structuredMode, jetstream.MsgIDHeader: {e.ID}}, Data: e.Body}
}

// time is zero for a body that has none.
func (e letter) time() time.Time {
	var body struct{ Time time.Time }
	_ = json.Unmarshal(e.Body, &body)
	return body.Time
}

// size is no less than the event takes in a parcel.
func (e letter) size() int {
	return len(e.Body) + len(e.Subject) + maxEscape*len(e.ID) + eventFraming
}

// parcel is the events that are parked in one message.
type parcel []letter

func (p parcel) size() (bytes int) {
	for _, e := range p {
		bytes += e.size()
	}
	return bytes
}

// private encodes a parcel or a backlog, or its tombstone if the value is nil.
func (e *encoder) private(subject, eventType string, value any) (*nats.Msg, error) {
	return e.change(subject, eventType, subject, value, parcelTombstoneTTL)
}

// readPrivate fails with jetstream.ErrMsgNotFound, with errUnreadable, or because STATE does.
func readPrivate[T any](ctx context.Context, s *Session, subject, eventType string) (value T, err error) {
	stored, err := s.stream.GetLastMsgForSubject(ctx, subject)
	if err != nil {
		return value, fmt.Errorf("reading %s from NATS stream %s: %w", subject, StateStream, s.conn.explain(err))
	}
	var body struct {
		Type string
		Data *T
	}
	if json.Unmarshal(stored.Data, &body) != nil || body.Type != eventType+valueSuffix || body.Data == nil {
		return value, errUnreadable
	}
	return *body.Data, nil
}
