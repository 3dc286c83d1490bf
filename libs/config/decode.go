package config

import (
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// decoder fills tagged structs from YAML and remembers where each value was written,
// so that a later check can point at it by its address.
type decoder struct {
	report
	origins map[any]origin
	fields  map[reflect.Type][]field
}

type origin struct {
	position
	// broken is true if the value, or one inside it, had an error.
	broken bool
}

// entry addresses the value of one key in a map, given the map's address.
type entry struct {
	of  any
	key string
}

// decodeFile reads a file into a pointer to a struct.
func decodeFile(name string, raw []byte, into any, how reading) *decoder {
	d := &decoder{report: report{file: name, reading: how}, origins: map[any]origin{}, fields: map[reflect.Type][]field{}}
	target := reflect.ValueOf(into).Elem()
	d.setDefaults(target)
	// Templates render a file with no keys as "{}", which is as good as none.
	if document := d.readDocument(PlainText(raw)); document != nil && (document.Kind != yaml.MappingNode || len(document.Content) > 0) {
		d.decode(document, target, field{key: "the file"})
	}
	return d
}

// at returns the position of the first of these addresses whose value was written.
func (d *decoder) at(addresses ...any) position {
	for _, address := range addresses {
		if origin, written := d.origins[address]; written {
			return origin.position
		}
	}
	return position{}
}

func (d *decoder) written(address any) bool {
	_, written := d.origins[address]
	return written
}

// sound reports whether values were read without error. Checks use it to say nothing about
// a value that looks absent only because of an error already reported.
func (d *decoder) sound(addresses ...any) bool {
	return !slices.ContainsFunc(addresses, func(address any) bool { return d.origins[address].broken })
}

func (d *decoder) decode(node *yaml.Node, target reflect.Value, f field) {
	address, errorsBefore := target.Addr().Interface(), d.errors
	switch into := address.(type) {
	case *time.Duration:
		*into = d.readDuration(node, f)
	case *resources.List:
		*into = d.readResources(node, f)
	case *InlineSettings:
		into.Tree = d.decodeInline(node, &into.Settings, f)
	case *InlineQueues:
		into.Tree = d.decodeInline(node, new(queuesSpec), f)
	case *partitionSpec:
		// A mistake in a partition that is not used lifts nothing.
		if namesUnusedPartition(node) {
			defer func(how reading) { d.reading = how }(d.reading)
			d.reading = lenient
		}
		d.decodeStruct(node, target, f)
	case *quota:
		d.readQuota(node, into, f)
	case *corev1.Taint:
		*into = decodeAs[taint](d, node, f).kubernetes()
	case *corev1.Toleration:
		*into = decodeAs[toleration](d, node, f).kubernetes()
	default:
		d.decodeKind(node, target, f)
	}
	d.origins[address] = origin{positionOf(node), d.errors > errorsBefore}
	if checked, ok := address.(checker); ok && node.Kind == yaml.MappingNode {
		checked.check(d)
	}
}

func decodeAs[T any](d *decoder, node *yaml.Node, f field) *T {
	value := new(T)
	d.decode(node, reflect.ValueOf(value).Elem(), f)
	return value
}

func (d *decoder) decodeKind(node *yaml.Node, target reflect.Value, f field) {
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		d.decode(node, target.Elem(), f)
	case reflect.Struct:
		d.decodeStruct(node, target, f)
	case reflect.Slice:
		d.decodeList(node, target, f)
	case reflect.Map:
		d.decodeMap(node, target, f)
	case reflect.String:
		target.SetString(d.readText(node, f))
	case reflect.Bool:
		target.SetBool(d.readBool(node, f))
	case reflect.Float64:
		target.SetFloat(d.readNumber(node, f))
	default:
		target.SetInt(d.readCount(node, f))
	}
}

func (d *decoder) decodeStruct(node *yaml.Node, target reflect.Value, f field) {
	d.setDefaults(target)
	fields := d.fieldsOf(target.Type())
	keys := keysOf(fields)
	if !d.expect(node, yaml.MappingNode, f, "a mapping with keys such as "+keys[0]) {
		return
	}
	given := make([]bool, len(fields))
	for _, pair := range d.pairs(node) {
		i := slices.Index(keys, pair.key.Value)
		if i < 0 {
			d.errorAt(positionOf(pair.key), "unknown key %s", Quote(pair.key.Value)).fix("%s", suggest(pair.key.Value, keys))
			if meant := slices.Index(keys, Closest(pair.key.Value, keys)); meant >= 0 {
				given[meant] = true
			}
		} else if isNull(pair.value) {
			d.checkNull(pair.key, fields[i])
		} else {
			given[i] = true
			d.decode(pair.value, target.FieldByIndex(fields[i].index), fields[i])
		}
	}
	for i, declared := range fields {
		if declared.required() && !given[i] {
			d.errorAt(positionOf(node), "%s lacks the key %q", f.key, declared.key).fix("add it")
		}
	}
}

// checkNull speaks of a key without a value, which is how a template renders a variable that is not set.
func (d *decoder) checkNull(key *yaml.Node, f field) {
	const message, fix = "%s has no value, so it limits nothing", "give it one, or remove the key to have no limit"
	switch f.tag.Get("ifNull") {
	case "mistake":
		d.mistakeAt(positionOf(key), message, f.key).fix(fix)
	case "warning":
		d.warnAt(positionOf(key), message, f.key).fix(fix)
	}
}

func (d *decoder) setDefaults(target reflect.Value) {
	for _, f := range d.fieldsOf(target.Type()) {
		value := target.FieldByIndex(f.index)
		if text := f.tag.Get("default"); text != "" {
			d.decode(&yaml.Node{Kind: yaml.ScalarNode, Value: text}, value, f)
			delete(d.origins, value.Addr().Interface())
		} else if value.Kind() == reflect.Struct {
			d.setDefaults(value)
		}
	}
}

func (d *decoder) fieldsOf(structType reflect.Type) []field {
	if _, known := d.fields[structType]; !known {
		d.fields[structType] = fieldsOf(structType)
	}
	return d.fields[structType]
}

// entryOf starts the name by which messages call an element of a list.
const entryOf = "an entry of "

func (d *decoder) decodeList(node *yaml.Node, target reflect.Value, f field) {
	if !d.expect(node, yaml.SequenceNode, f, `a list, as [a, b] or with "- " before each entry`) {
		return
	}
	// The list never grows afterwards, so the addresses of its elements hold.
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	f.key = entryOf + f.key
	for i, element := range node.Content {
		d.decode(resolveAlias(element), target.Index(i), f)
	}
}

func (d *decoder) decodeMap(node *yaml.Node, target reflect.Value, f field) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, pair := range d.entries(node, f) {
		name := pair.key.Value
		if f.tag.Get("is") == "labelValue" {
			d.checkFormat(pair.key, "the key", "labelKey")
		}
		value := reflect.New(target.Type().Elem()).Elem()
		// An empty text is a value like any other: labels often have one.
		if !isNull(pair.value) || value.Kind() != reflect.String {
			d.decode(pair.value, value, field{key: Quote(name), tag: f.tag})
		}
		target.SetMapIndex(reflect.ValueOf(name), value)
		d.origins[entry{target.Addr().Interface(), name}] = origin{position: positionOf(pair.key)}
	}
}

// entries returns the pairs of a mapping whose keys are the user's own.
func (d *decoder) entries(node *yaml.Node, f field) []pair {
	if !d.expect(node, yaml.MappingNode, f, "a mapping, as {name: value}") {
		return nil
	}
	return d.pairs(node)
}

func (d *decoder) expect(node *yaml.Node, kind yaml.Kind, f field, wanted string) bool {
	if node.Kind != kind || isNull(node) {
		d.errorAt(positionOf(node), "%s cannot be %s", f.key, describe(node)).fix("write %s", wanted)
		return false
	}
	return true
}
