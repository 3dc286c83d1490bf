package bus

import (
	"bytes"
	"errors"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// maxRecordBytes is the greatest max_payload that NATS accepts without a warning.
	maxRecordBytes = 8 << 20
	// maxRecordObjects bounds what a message grows to, since {} can stand for hundreds of bytes.
	maxRecordObjects = 100_000
)

// decoder reads records in one pass. It uses JSON v2, since encoding/json scans each message
// twice and would dominate a replay. It is not safe for concurrent use.
type decoder struct {
	input  bytes.Buffer
	tokens jsontext.Decoder
	values state.Decoder
}

// record decodes a message into its kind's type, or into Encoded if raw is set.
func (d *decoder) record(kind state.Kind, body []byte, raw bool) (any, error) {
	if err := d.checkSize(body); err != nil {
		return nil, err
	}
	d.reset(body)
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
	_, err := d.tokens.ReadToken()
	switch {
	case err != nil:
		return nil, err
	case len(bytes.TrimLeft(body[d.tokens.InputOffset():], " \t\r\n")) > 0:
		return nil, fmt.Errorf("something follows the event, after byte %d", d.tokens.InputOffset())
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

func (d *decoder) reset(body []byte) {
	d.input = *bytes.NewBuffer(body)
	d.tokens.Reset(&d.input, d.values.Options())
}

// checkSize refuses a message before any of it is built. Nearly all are too short to need a look.
func (d *decoder) checkSize(body []byte) error {
	switch {
	case len(body) > maxRecordBytes:
		return fmt.Errorf("it is larger than %d MiB", maxRecordBytes>>20)
	case len(body) <= len("{}")*maxRecordObjects:
		return nil
	}
	d.reset(body)
	for objects := 0; objects <= maxRecordObjects; {
		token, err := d.tokens.ReadToken()
		if err != nil || d.tokens.StackDepth() == 0 {
			return err
		}
		// In a list of structs, a null takes as much memory as an object.
		if kind := token.Kind(); kind == '{' || kind == 'n' {
			objects++
		}
	}
	return fmt.Errorf("it has more than %d objects, at byte %d", maxRecordObjects, d.tokens.InputOffset())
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
