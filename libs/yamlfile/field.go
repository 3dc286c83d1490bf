package yamlfile

import (
	"reflect"
	"strings"
)

// Field is a key, declared by the tags of a struct field:
//
//	key       its name in the file; a field without one is not read
//	doc       a sentence for editors
//	default   its value where it is absent or empty
//	required  "true" if it must be given
//	ifNull    "mistake" or "warning" where a key without a value may have lost a limit
//	most      the most entries that lists under this key may have in the whole file
//	longest   the most bytes of a text
//	min       the least number or duration; none may be negative
//	oneOf     the words that a text may be, in any case, separated by spaces
//	is        the name of one of the schema's Formats
//
// On a list or a map, the last four apply to its elements. An embedded struct adds its keys.
// A struct that needs more than this is left to the schema's Check.
type Field struct {
	Key   string
	Index []int
	Tag   reflect.StructTag
	// inList is true for an element of the key's list.
	inList bool
}

// Required reports whether the key must be given.
func (f Field) Required() bool { return f.Tag.Get("required") == "true" }

// Words returns the texts that the value may be, if they are listed.
func (f Field) Words() []string { return strings.Fields(f.Tag.Get("oneOf")) }

// FieldsOf returns the keys that a struct declares.
func FieldsOf(structType reflect.Type) []Field {
	var fields []Field
	for _, declared := range reflect.VisibleFields(structType) {
		if key := declared.Tag.Get("key"); key != "" {
			fields = append(fields, Field{Key: key, Index: declared.Index, Tag: declared.Tag})
		}
	}
	return fields
}

// KeysOf returns the names of the keys that a struct declares.
func KeysOf[T any]() []string { return keysOf(FieldsOf(reflect.TypeFor[T]())) }

func keysOf(fields []Field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.Key
	}
	return keys
}
