package config

import (
	"reflect"
	"strings"
)

// field is a key, declared by the tags of a struct field:
//
//	key       its name in the file; a field without one is not read
//	doc       a sentence for editors
//	default   its value where it is absent or empty
//	required  "true" if it must be given
//	ifNull    "mistake" or "warning" where a key without a value may have lost a limit
//	min       the least number or duration; none may be negative
//	oneOf     the words that a text may be, in any case, separated by spaces
//	is        the name of one of the textFormats
//
// On a list or a map, the last three apply to its elements. An embedded struct adds its keys.
// A struct that needs more than this implements checker.
type field struct {
	key   string
	index []int
	tag   reflect.StructTag
}

func (f field) required() bool { return f.tag.Get("required") == "true" }

func (f field) words() []string { return strings.Fields(f.tag.Get("oneOf")) }

// checker is a struct with rules that span its keys. It is called once they are all read.
type checker interface{ check(d *decoder) }

func fieldsOf(structType reflect.Type) []field {
	var fields []field
	for _, declared := range reflect.VisibleFields(structType) {
		if key := declared.Tag.Get("key"); key != "" {
			fields = append(fields, field{key, declared.Index, declared.Tag})
		}
	}
	return fields
}

func keysOf(fields []field) []string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return keys
}
