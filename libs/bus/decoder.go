package bus

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// These bound what a decoder remembers: the number of values, and the text of each.
const maxShared, maxSharedBytes = 1024, 4 << 10

// decoder reads records in one pass. It uses JSON v2, since encoding/json scans each message
// twice and would dominate a replay. It is not safe for concurrent use.
type decoder struct {
	input   bytes.Buffer
	tokens  jsontext.Decoder
	options jsonv2.Options
	// Most pods repeat a few constraints and resource names, which are then held once.
	constraints shared[*cluster.Constraints]
	names       shared[string]
	// These are scratch space.
	packed  []byte
	amounts resources.List
}

// shared holds values by their JSON text. No value is changed once it is decoded.
type shared[T any] map[string]T

func (s *shared[T]) read(tokens *jsontext.Decoder) (value T, err error) {
	text, err := tokens.ReadValue()
	if err != nil {
		return value, err
	}
	if known, has := (*s)[string(text)]; has {
		return known, nil
	}
	if err = jsonv2.Unmarshal(text, &value); err == nil && len(text) <= maxSharedBytes {
		if *s == nil || len(*s) == maxShared {
			*s = shared[T]{}
		}
		(*s)[string(text)] = value
	}
	return value, err
}

// record decodes a message into its kind's type, or into Encoded if raw is set.
func (d *decoder) record(kind state.Kind, body []byte, raw bool) (any, error) {
	if d.options == nil {
		d.options = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
			jsonv2.UnmarshalFromFunc(d.readAmounts), jsonv2.UnmarshalFromFunc(d.readLabels), jsonv2.UnmarshalFromFunc(d.readConstraints),
		)))
	}
	d.input = *bytes.NewBuffer(body)
	d.tokens.Reset(&d.input, d.options)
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

func (d *decoder) readConstraints(tokens *jsontext.Decoder, constraints **cluster.Constraints) (err error) {
	*constraints, err = d.constraints.read(tokens)
	return err
}

// readObject keeps a type with a method of its own in the one pass. The method would parse it twice more.
func (d *decoder) readObject(tokens *jsontext.Decoder, readMember func(name string) error) error {
	if tokens.PeekKind() != '{' {
		return errors.ErrUnsupported
	}
	_, err := tokens.ReadToken()
	for err == nil && tokens.PeekKind() != '}' {
		var name string
		if name, err = d.names.read(tokens); err == nil {
			err = readMember(name)
		}
	}
	if err == nil {
		_, err = tokens.ReadToken()
	}
	return err
}

func (d *decoder) readLabels(tokens *jsontext.Decoder, labels *cluster.Labels) error {
	d.packed = d.packed[:0]
	err := d.readObject(tokens, func(key string) error {
		value, err := d.text()
		d.packed = cluster.AppendLabel(d.packed, key, value)
		return err
	})
	*labels = cluster.Labels(d.packed)
	return err
}

func (d *decoder) readAmounts(tokens *jsontext.Decoder, list *resources.List) error {
	d.amounts = d.amounts[:0]
	err := d.readObject(tokens, func(name string) error {
		number, err := tokens.ReadValue()
		if err != nil {
			return err
		}
		value, err := strconv.ParseInt(string(number), 10, 64)
		d.amounts = append(d.amounts, resources.Amount{Name: name, Value: value})
		return err
	})
	slices.SortFunc(d.amounts, func(a, b resources.Amount) int { return strings.Compare(a.Name, b.Name) })
	*list = append(resources.List(nil), slices.CompactFunc(d.amounts, func(a, b resources.Amount) bool { return a.Name == b.Name })...)
	return err
}
