package yamlfile

import "go.yaml.in/yaml/v3"

// WithTree is a mapping that is read as a T, and also kept as it was written, so that it can be edited and written again.
type WithTree[T any] struct {
	Value T
	// Tree is made of maps, slices and strings.
	Tree map[string]any
}

type treeKeeper interface {
	decode(d *Decoder, node *yaml.Node, f Field)
}

func (w *WithTree[T]) decode(d *Decoder, node *yaml.Node, f Field) {
	d.Read(node, &w.Value, f)
	w.Tree, _ = d.tree(node).(map[string]any)
}

func (d *Decoder) tree(node *yaml.Node) any {
	node = resolveAlias(node)
	switch {
	case node.Kind == yaml.MappingNode:
		entries := map[string]any{}
		for _, pair := range d.Pairs(node) {
			entries[pair.Key.Value] = d.tree(pair.Value)
		}
		return entries
	case node.Kind == yaml.SequenceNode:
		elements := make([]any, len(node.Content))
		for i, element := range node.Content {
			elements[i] = d.tree(element)
		}
		return elements
	case IsNull(node):
		return nil
	default:
		return node.Value
	}
}
