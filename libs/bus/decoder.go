package bus

import (
	"bytes"
	"errors"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark-dev/tidemark/libs/state"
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
	d.input = *bytes.NewBuffer(body)
	d.tokens.Reset(&d.input, d.values.Options())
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
