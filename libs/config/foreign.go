package config

import (
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// Decode reads another kind of file into a struct with the same tags, and with the same tolerance
// and messages. If that gave no error, check may find more.
func Decode(name string, raw []byte, into any, check func(Checks)) Problems {
	if len(raw) > MaxBytes {
		return Problems{{File: name, Severity: Error, Message: "the file is larger than 640 KiB"}}
	}
	d := decodeFile(name, raw, into, strict)
	if d.errors == 0 {
		check(Checks{d})
	}
	return d.problems()
}

// Checks reports problems at the place where a value was written.
type Checks struct{ decoder *decoder }

// Refuse reports an error about the value at an address.
func (c Checks) Refuse(address any, cause, fix string) {
	c.decoder.errorAt(c.decoder.at(address), "%s", cause).fix("%s", fix)
}

// Zone reads the name of a time zone. It returns nil for one that is unknown.
func (c Checks) Zone(name *string) *time.Location { return c.decoder.parseZone(name) }

// Choose refuses a word that is none of the choices.
func (c Checks) Choose(address any, what, word string, choices []string) {
	if !slices.Contains(choices, word) {
		c.Refuse(address, "there is no "+what+" "+Quote(word), suggest(word, choices))
	}
}

// InlineSettings is the keys of a tidemark.yaml inside another file.
type InlineSettings struct {
	Settings Settings
	// Tree is the same as it was written, in maps, slices and strings.
	Tree map[string]any
}

// InlineQueues is the keys of a queues.yaml inside another file.
type InlineQueues struct{ Tree map[string]any }

// decodeInline validates a node as a target's type, and returns it as a tree.
func (d *decoder) decodeInline(node *yaml.Node, target any, f field) map[string]any {
	d.decode(node, reflect.ValueOf(target).Elem(), f)
	tree, _ := d.tree(node).(map[string]any)
	return tree
}

func (d *decoder) tree(node *yaml.Node) any {
	switch node = resolveAlias(node); {
	case node.Kind == yaml.MappingNode:
		entries := map[string]any{}
		for _, pair := range d.pairs(node) {
			entries[pair.key.Value] = d.tree(pair.value)
		}
		return entries
	case node.Kind == yaml.SequenceNode:
		elements := make([]any, len(node.Content))
		for i, element := range node.Content {
			elements[i] = d.tree(element)
		}
		return elements
	case isNull(node):
		return nil
	default:
		return node.Value
	}
}
