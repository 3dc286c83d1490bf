package service

import (
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Digest identifies a record's data. It is comparable, and the same in every process.
type Digest = bus.Digest

// Encoded is a value in its wire form, with a Digest method. Pass it to Term.Publish as a
// record's Value, and it is not encoded again:
//
//	data, err := service.Encode(pod)
//	if digest := data.Digest(); digest != published[key] {
//		term.Publish(state.Record{Kind: state.KindPod, Key: key, Value: data})
//	}
type Encoded = bus.Encoded

// MaxValueBytes is the size up to which an Encoded value is sure to be stored.
const MaxValueBytes = bus.MaxValueBytes

// Encode gives the wire form of a pointer to a kind's type. Equal values give equal bytes.
func Encode(value any) (Encoded, error) { return bus.Encode(value) }

// Inherited is a subject that an earlier term left alive on the stream: see Definition.Inherit.
type Inherited struct {
	Kind state.Kind
	Key  string
	// Digest is that of the Encoded value, or zero if the record was unreadable.
	Digest Digest
	// Note is what Definition.Note made of the value.
	Note any
}
