// Package yamlfile reads YAML that people write into tagged structs (see Field), and reports every
// problem with its line, its column and advice. It knows no particular file: a Schema adds that.
package yamlfile

import (
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Schema is what a kind of file needs beyond the tags of its structs.
type Schema struct {
	// Formats holds what an "is" tag may name.
	Formats map[string]Format
	// Read reads a node into an address whose type has a form of its own. It reports false for any other.
	Read func(d *Decoder, node *yaml.Node, address any, f Field) bool
	// Check gets the address of each value that was a mapping, once all of its keys are read.
	Check func(d *Decoder, address any)
}

// Decoder fills tagged structs from YAML and remembers where each value was written,
// so that a later check can point at it by its address.
type Decoder struct {
	Report
	schema  Schema
	origins map[any]origin
	fields  map[reflect.Type][]Field
	// stored is whether the whole file is read leniently. A schema may set Lenient for a part.
	stored bool
	spent  map[string]int
}

type origin struct {
	Position
	// broken is true if the value, or one inside it, had an error.
	broken bool
}

// entry addresses the value of one key in a map.
type entry struct {
	of  any
	key string
}

// NoteEntry records where a key of the map at an address was written.
func (d *Decoder) NoteEntry(of any, key string, at Position) {
	d.origins[entry{of, key}] = origin{Position: at}
}

// AtEntry returns the position of a key of the map at an address.
func (d *Decoder) AtEntry(of any, key string) Position { return d.At(entry{of, key}) }

// Decode reads a file into a pointer to a struct. The report names the file, and gathers its problems.
func Decode(schema Schema, report Report, file []byte, into any) *Decoder {
	d := &Decoder{
		Report: report, schema: schema, origins: map[any]origin{}, fields: map[reflect.Type][]Field{},
		stored: report.Lenient, spent: map[string]int{},
	}
	target := reflect.ValueOf(into).Elem()
	d.setDefaults(target)
	// Templates render a file with no keys as "{}", which is as good as none.
	if document := d.ReadDocument(plaintext.Of(file)); document != nil && (document.Kind != yaml.MappingNode || len(document.Content) > 0) {
		d.decode(document, target, Field{Key: "the file"})
	}
	return d
}

// At returns the position of the first of these addresses whose value was written.
func (d *Decoder) At(addresses ...any) Position {
	for _, address := range addresses {
		if origin, written := d.origins[address]; written {
			return origin.Position
		}
	}
	return Position{}
}

// Written reports whether the file gives the value at an address.
func (d *Decoder) Written(address any) bool {
	_, written := d.origins[address]
	return written
}

// Sound reports whether values were read without error. Checks use it to say nothing about
// a value that looks absent only because of an error already reported.
func (d *Decoder) Sound(addresses ...any) bool {
	return !slices.ContainsFunc(addresses, func(address any) bool { return d.origins[address].broken })
}

func (d *Decoder) decode(node *yaml.Node, target reflect.Value, f Field) {
	address, errorsBefore := target.Addr().Interface(), d.errors
	switch into := address.(type) {
	case *time.Duration:
		*into = d.readDuration(node, f)
	case treeKeeper:
		into.decode(d, node, f)
	default:
		if !d.schema.Read(d, node, address, f) {
			d.decodeKind(node, target, f)
		}
	}
	d.origins[address] = origin{PositionOf(node), d.errors > errorsBefore}
	if node.Kind == yaml.MappingNode {
		d.schema.Check(d, address)
	}
}

// Read reads a node into the value at an address.
func (d *Decoder) Read(node *yaml.Node, address any, f Field) {
	d.decode(node, reflect.ValueOf(address).Elem(), f)
}

func (d *Decoder) decodeKind(node *yaml.Node, target reflect.Value, f Field) {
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

// ReadStruct reads a mapping by the tags of the struct at an address, for a Schema that only wraps that.
func (d *Decoder) ReadStruct(node *yaml.Node, address any, f Field) {
	d.decodeStruct(node, reflect.ValueOf(address).Elem(), f)
}

func (d *Decoder) decodeStruct(node *yaml.Node, target reflect.Value, f Field) {
	d.setDefaults(target)
	fields := d.fieldsOf(target.Type())
	keys := keysOf(fields)
	if !d.Expect(node, yaml.MappingNode, f, "a mapping with keys such as "+keys[0]) {
		return
	}
	given := make([]bool, len(fields))
	for _, pair := range d.Pairs(node) {
		i := slices.Index(keys, pair.Key.Value)
		if i < 0 {
			d.ErrorAt(PositionOf(pair.Key), "unknown key %s", wording.Quote(pair.Key.Value)).Advise("%s", wording.Suggest(pair.Key.Value, keys))
			if meant := slices.Index(keys, wording.Closest(pair.Key.Value, keys)); meant >= 0 {
				given[meant] = true
			}
		} else if IsNull(pair.Value) {
			d.checkNull(pair.Key, fields[i])
		} else {
			given[i] = true
			d.decode(pair.Value, target.FieldByIndex(fields[i].Index), fields[i])
		}
	}
	for i, declared := range fields {
		if declared.Required() && !given[i] {
			d.ErrorAt(PositionOf(node), "%s lacks the key %q", f.Key, declared.Key).Advise("add it")
		}
	}
}

// checkNull speaks of a key without a value, which is how a template renders a variable that is not set.
func (d *Decoder) checkNull(key *yaml.Node, f Field) {
	const message, fix = "%s has no value, so it limits nothing", "give it one, or remove the key to have no limit"
	switch f.Tag.Get("ifNull") {
	case "mistake":
		d.MistakeAt(PositionOf(key), message, f.Key).Advise(fix)
	case "warning":
		d.WarnAt(PositionOf(key), message, f.Key).Advise(fix)
	}
}

func (d *Decoder) setDefaults(target reflect.Value) {
	for _, f := range d.fieldsOf(target.Type()) {
		value := target.FieldByIndex(f.Index)
		if text := f.Tag.Get("default"); text != "" {
			d.decode(&yaml.Node{Kind: yaml.ScalarNode, Value: text}, value, f)
			delete(d.origins, value.Addr().Interface())
		} else if value.Kind() == reflect.Struct {
			d.setDefaults(value)
		}
	}
}

func (d *Decoder) fieldsOf(structType reflect.Type) []Field {
	if _, known := d.fields[structType]; !known {
		d.fields[structType] = FieldsOf(structType)
	}
	return d.fields[structType]
}

func (d *Decoder) decodeList(node *yaml.Node, target reflect.Value, f Field) {
	if !d.Expect(node, yaml.SequenceNode, f, `a list, as [a, b] or with "- " before each entry`) || d.tooMany(node, f) {
		return
	}
	// The list never grows afterwards, so the addresses of its elements hold.
	target.Set(reflect.MakeSlice(target.Type(), len(node.Content), len(node.Content)))
	f.Key, f.inList = "an entry of "+f.Key, true
	for i, element := range node.Content {
		d.decode(resolveAlias(element), target.Index(i), f)
	}
}

func (d *Decoder) decodeMap(node *yaml.Node, target reflect.Value, f Field) {
	target.Set(reflect.MakeMap(target.Type()))
	for _, pair := range d.Entries(node, f) {
		name := pair.Key.Value
		if format := d.schema.Formats[f.Tag.Get("is")].Keys; format != "" {
			d.checkFormat(pair.Key, "the key", format)
		}
		value := reflect.New(target.Type().Elem()).Elem()
		// An empty text is a value like any other: labels often have one.
		if !IsNull(pair.Value) || value.Kind() != reflect.String {
			d.decode(pair.Value, value, Field{Key: wording.Quote(name), Tag: f.Tag})
		}
		target.SetMapIndex(reflect.ValueOf(name), value)
		d.NoteEntry(target.Addr().Interface(), pair.Key.Value, PositionOf(pair.Key))
	}
}

// Entries returns the pairs of a mapping whose keys are the user's own.
func (d *Decoder) Entries(node *yaml.Node, f Field) []Pair {
	if !d.Expect(node, yaml.MappingNode, f, "a mapping, as {name: value}") {
		return nil
	}
	return d.Pairs(node)
}

// Expect reports an error unless a node is of a kind. wanted says what to write instead.
func (d *Decoder) Expect(node *yaml.Node, kind yaml.Kind, f Field, wanted string) bool {
	if node.Kind != kind || IsNull(node) {
		d.ErrorAt(PositionOf(node), "%s cannot be %s", f.Key, Describe(node)).Advise("write %s", wanted)
		return false
	}
	return true
}
