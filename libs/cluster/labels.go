package cluster

import (
	"bytes"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Labels is a pod's labels as "key=value," for each, sorted by key. The API server allows neither
// separator in a label. Maps would be a fifth of a large cluster's memory.
//
// It is a JSON object on the wire, and a labels.Labels to selectors.
type Labels string

// LabelsOf packs a map.
func LabelsOf(values map[string]string) Labels {
	packed := make([]byte, 0, 256)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		packed = AppendLabel(packed, key, values[key])
	}
	return Labels(packed)
}

// AppendLabel packs one more label.
func AppendLabel(packed []byte, key, value string) []byte {
	return append(append(append(append(packed, key...), '='), value...), ',')
}

// All yields each key with its value.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for rest := string(l); rest != ""; {
			var key, value string
			key, rest, _ = strings.Cut(rest, "=")
			value, rest, _ = strings.Cut(rest, ",")
			if !yield(key, value) {
				return
			}
		}
	}
}

// Lookup returns a label's value and whether there is such a label.
func (l Labels) Lookup(wanted string) (string, bool) {
	// One search for the key is several times faster than splitting each label.
	for rest := string(l); ; {
		at := strings.Index(rest, wanted)
		if at < 0 {
			return "", false
		}
		label, after, found := strings.Cut(rest[at:], ",")
		if key, value, _ := strings.Cut(label, "="); key == wanted && (at == 0 || rest[at-1] == ',') {
			return value, found
		}
		if !found {
			return "", false
		}
		rest = after
	}
}

// Has reports whether there is such a label.
func (l Labels) Has(key string) bool {
	_, has := l.Lookup(key)
	return has
}

// Get returns a label's value, or "".
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}

// Map unpacks the labels.
func (l Labels) Map() map[string]string { return maps.Collect(l.All()) }

// MarshalJSON writes an object of strings.
func (l Labels) MarshalJSON() (text []byte, err error) {
	text = append(make([]byte, 0, 2*len(l)+2), '{')
	for key, value := range l.All() {
		// The only error is for bad UTF-8, which is replaced.
		text, _ = jsontext.AppendQuote(text, key)
		text, _ = jsontext.AppendQuote(append(text, ':'), value)
		text = append(text, ',')
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}'), nil
}

// UnmarshalJSON reads an object of strings.
func (l *Labels) UnmarshalJSON(text []byte) error {
	var values map[string]string
	err := json.Unmarshal(text, &values)
	*l = LabelsOf(values)
	return err
}
