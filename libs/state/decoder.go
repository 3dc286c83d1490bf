package state

import (
	"errors"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// These bound what a Decoder remembers: the number of values, and the text of each.
const maxShared, maxSharedBytes = 1024, 4 << 10

// Decoder reads the parts of records that would otherwise dominate the time of a replay and the
// memory of a view. The zero value is ready for use. It is not safe for concurrent use.
type Decoder struct {
	options jsonv2.Options
	// Most pods repeat a few constraints and resource names, which are then held once.
	constraints shared[*cluster.Constraints]
	names       shared[string]
	// These are scratch space.
	packed  []byte
	amounts resources.List
}

// Options makes JSON v2 use the decoder.
func (d *Decoder) Options() jsonv2.Options {
	if d.options == nil {
		d.options = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsonv2.WithUnmarshalers(jsonv2.JoinUnmarshalers(
			jsonv2.UnmarshalFromFunc(d.readAmounts), jsonv2.UnmarshalFromFunc(d.readLabels), jsonv2.UnmarshalFromFunc(d.readConstraints),
		)))
	}
	return d.options
}

// ShareKey lets a decoded pod and its key share the bytes of the UID, since readers keep both.
func (r *Record) ShareKey() {
	if pod := ValueOf[cluster.Pod](*r); pod != nil && pod.UID == r.Key {
		r.Key = pod.UID
	}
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

func (d *Decoder) readConstraints(tokens *jsontext.Decoder, constraints **cluster.Constraints) (err error) {
	*constraints, err = d.constraints.read(tokens)
	return err
}

// readObject keeps a type with a method of its own in the one pass. The method would parse it twice more.
func (d *Decoder) readObject(tokens *jsontext.Decoder, readMember func(name string) error) error {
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

func (d *Decoder) readLabels(tokens *jsontext.Decoder, labels *cluster.Labels) error {
	d.packed = d.packed[:0]
	err := d.readObject(tokens, func(key string) error {
		value, err := tokens.ReadToken()
		if err != nil || value.Kind() != '"' {
			return errors.New("a label's value is not a string")
		}
		text := value.String()
		if strings.ContainsAny(key, "=,") || strings.Contains(text, ",") {
			return errors.New("a label has a character that would split it in two")
		}
		d.packed = cluster.AppendLabel(d.packed, key, text)
		return nil
	})
	*labels = cluster.Labels(d.packed)
	return err
}

func (d *Decoder) readAmounts(tokens *jsontext.Decoder, list *resources.List) error {
	d.amounts = d.amounts[:0]
	err := d.readObject(tokens, func(name string) error {
		number, err := tokens.ReadValue()
		if err != nil {
			return err
		}
		amount, err := resources.ParseJSON(name, number)
		d.amounts = append(d.amounts, amount)
		return err
	})
	// Of a name that is repeated, the last counts, as it does for encoding/json.
	slices.Reverse(d.amounts)
	slices.SortStableFunc(d.amounts, func(a, b resources.Amount) int { return strings.Compare(a.Name, b.Name) })
	*list = append(resources.List(nil), slices.CompactFunc(d.amounts, func(a, b resources.Amount) bool { return a.Name == b.Name })...)
	return err
}
