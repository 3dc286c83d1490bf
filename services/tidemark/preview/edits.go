package preview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Edit is one key that differs, in the words of the files. Before is empty for one that is added, and After for one that is removed.
type Edit struct {
	// Of is a queue's path, or the name of a file.
	Of     string `json:"of"`
	Key    string `json:"key,omitempty"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// entries is a mapping, or a list in which order means nothing and each item has a name.
type entries map[string]*yaml.Node

var namedLists = []string{"pools", "buffers", "budgets"}

// editsBetween takes redacted configurations.
func editsBetween(before, after *state.Config) []Edit {
	edits := []Edit{}
	old, next := partsOf(before), partsOf(after)
	for _, of := range keysOf(old, next) {
		switch {
		case old[of] == nil:
			edits = append(edits, Edit{Of: of, After: next[of].String()})
		case next[of] == nil:
			edits = append(edits, Edit{Of: of, Before: old[of].String()})
		default:
			edits = append(edits, compare(of, "", old[of], next[of])...)
		}
	}
	return edits
}

func compare(of, prefix string, before, after entries) (edits []Edit) {
	for _, key := range keysOf(before, after) {
		old, oldOpens := open(prefix+key, before[key])
		next, nextOpens := open(prefix+key, after[key])
		// An item of a named list comes and goes whole.
		whole := slices.Contains(namedLists, strings.TrimSuffix(prefix, ".")) && (before[key] == nil || after[key] == nil)
		if oldOpens && nextOpens && !whole {
			edits = append(edits, compare(of, prefix+key+".", old, next)...)
		} else if was, is := text(before[key]), text(after[key]); was != is {
			edits = append(edits, Edit{of, prefix + key, was, is})
		}
	}
	return edits
}

// open reports whether a value has entries, as one that is absent does.
func open(key string, node *yaml.Node) (entries, bool) {
	found := entries{}
	switch {
	case node == nil:
	case node.Kind == yaml.MappingNode:
		for _, pair := range new(yamlfile.Report).Pairs(node) {
			if !yamlfile.IsNull(pair.Value) {
				found[pair.Key.Value] = pair.Value
			}
		}
	case node.Kind == yaml.SequenceNode && slices.Contains(namedLists, key):
		for _, item := range items(node) {
			found[text(mapping(item)["name"])] = item
		}
	default:
		return nil, false
	}
	return found, true
}

func mapping(node *yaml.Node) entries {
	found, _ := open("", node)
	return found
}

func items(list *yaml.Node) (found []*yaml.Node) {
	if list != nil {
		for _, item := range list.Content {
			found = append(found, cmp.Or(item.Alias, item))
		}
	}
	return found
}

// text is the same for values that differ only in layout, quoting, anchors or the order of keys.
func text(node *yaml.Node) string {
	switch {
	case node == nil:
		return ""
	case node.Kind == yaml.MappingNode:
		return mapping(node).String()
	case node.Kind == yaml.SequenceNode:
		var parts []string
		for _, item := range items(node) {
			parts = append(parts, text(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return cmp.Or(node.Value, `""`)
	}
}

func (e entries) String() string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(e)) {
		parts = append(parts, key+": "+text(e[key]))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// asQuantities writes an object's amounts as its author does.
var asQuantities = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv2.WithMarshalers(jsonv2.MarshalFunc(func(list resources.List) ([]byte, error) {
	return jsonv2.Marshal(list.Kubernetes())
})))

// partsOf returns each queue by its path, and the rest of each file by its name.
func partsOf(files *state.Config) map[string]entries {
	read := func(file []byte) entries { return mapping(new(yamlfile.Report).ReadDocument(file)) }
	parts := map[string]entries{config.SettingsFile: read(files.Settings), config.QueuesFile: {}, queuepath.Root: {}}
	var add func(parent string, queues []*yaml.Node)
	add = func(parent string, queues []*yaml.Node) {
		for _, node := range queues {
			queue := mapping(node)
			path := strings.ToLower(text(queue["name"]))
			// The list at the top is the root, or the queues under it.
			if parent != "" || path != queuepath.Root || len(queues) > 1 {
				path = cmp.Or(parent, queuepath.Root) + "." + path
			}
			add(path, items(queue["queues"]))
			delete(queue, "name")
			delete(queue, "queues")
			parts[path] = queue
		}
	}
	for _, node := range items(read(files.Queues)["partitions"]) {
		if partition := mapping(node); partition["name"] == nil || strings.EqualFold(text(partition["name"]), "default") {
			add("", items(partition["queues"]))
			delete(partition, "name")
			delete(partition, "queues")
			parts[config.QueuesFile] = partition
		}
	}
	for _, spec := range files.Objects {
		written, _ := jsonv2.Marshal(spec, asQuantities) // Text and numbers always encode.
		parts[spec.Path] = read(written)
		delete(parts[spec.Path], "path")
	}
	return parts
}

func keysOf[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))))))
}
