package bus

import (
	"crypto/sha256"
	"encoding/json"
)

const (
	// minPayload is the default max_payload of NATS, and the least that is accepted.
	minPayload = 1 << 20
	// MaxValueBytes is the size up to which an Encoded value is sure to be stored.
	MaxValueBytes = minPayload - 8<<10
)

// Digest identifies a record's data. It is the same in every process.
type Digest [16]byte

// Encoded is a record's data in its wire form. It may stand as the Value of a record to publish,
// and is then not encoded again.
type Encoded []byte

// Encode gives a value's wire form. Equal values give equal bytes.
func Encode(value any) (Encoded, error) { return json.Marshal(value) }

// Digest is the same for what is published and for what is later read back.
func (e Encoded) Digest() Digest {
	sum := sha256.Sum256(e)
	return Digest(sum[:len(Digest{})])
}
