package main

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// schema is the part of JSON Schema draft 7, the draft that AsyncAPI builds on, that events need.
// Objects and enumerations stay open, so that an old schema accepts a new release's events.
type schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type"`
	Format      string             `json:"format,omitempty"`
	Const       string             `json:"const,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Examples    []string           `json:"examples,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Values      *schema            `json:"additionalProperties,omitempty"`
	Items       *schema            `json:"items,omitempty"`
}

// event describes the whole CloudEvent that carries a payload.
func (s *source) event(data schemas.Data) (*schema, error) {
	// The string stands in for the payload, which replaces it below.
	event, err := s.describe(reflect.TypeFor[schemas.Event[string]]())
	if err != nil {
		return nil, err
	}
	payload, err := s.describe(reflect.TypeOf(data))
	if err != nil {
		return nil, err
	}
	event.Draft, event.Title = "http://json-schema.org/draft-07/schema#", reflect.TypeOf(data).Name()
	event.Description, payload.Description = s.inJSONTerms(payload.Description, reflect.TypeOf(data)), ""
	event.Properties["data"] = payload
	event.Properties["specversion"].Const = "1.0"
	event.Properties["type"].Const = data.EventName().Type()
	event.Properties["datacontenttype"].Const = "application/json"
	event.Properties["traceparent"].Pattern = "^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"
	return event, nil
}

func (s *source) describe(t reflect.Type) (described *schema, err error) {
	if t == reflect.TypeFor[time.Time]() {
		return &schema{Type: "string", Format: "date-time"}, nil
	}
	described = &schema{Description: s.comments[typeName(t)]}
	switch t.Kind() {
	case reflect.Pointer:
		return s.describe(t.Elem())
	case reflect.Bool:
		described.Type = "boolean"
	case reflect.Int, reflect.Int32, reflect.Int64:
		described.Type = "integer"
	case reflect.Float64:
		described.Type = "number"
	case reflect.String:
		described.Type = "string"
		s.enumerate(described, s.constants[t.Name()])
	case reflect.Slice:
		described.Type = "array"
		described.Items, err = s.describe(t.Elem())
	case reflect.Map:
		described.Type = "object"
		described.Values, err = s.describe(t.Elem())
	case reflect.Struct:
		described.Type, described.Properties = "object", map[string]*schema{}
		err = s.addFields(described, t)
	default:
		err = fmt.Errorf("the type %s has no JSON Schema", t)
	}
	return described, err
}

func (s *source) enumerate(described *schema, known []constant) {
	for _, c := range known {
		described.Examples = append(described.Examples, c.value)
		if c.comment != "" {
			described.Description += " " + c.comment
		}
	}
	if len(known) > 0 {
		described.Description += " More values may be added."
	}
}

func (s *source) addFields(object *schema, t reflect.Type) error {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			if err := s.addFields(object, field.Type); err != nil {
				return err
			}
			continue
		}
		if name == "" || name == "-" {
			return fmt.Errorf("%s.%s has no JSON name", t.Name(), field.Name)
		}
		property, err := s.describe(field.Type)
		if err != nil {
			return err
		}
		comment := s.comments[typeName(t)+"."+field.Name]
		if field.Type.Kind() != reflect.Struct {
			// The type's comment has the units or the known values.
			comment = strings.TrimSpace(comment + " " + property.Description)
		}
		property.Description = s.inJSONTerms(cmp.Or(comment, property.Description), t)
		object.Properties[name] = property
		if !slices.ContainsFunc(strings.Split(options, ","), func(o string) bool { return o == "omitempty" || o == "omitzero" }) {
			object.Required = append(object.Required, name)
		}
	}
	return nil
}

var identifier = regexp.MustCompile(`\b[A-Z]\w+`)

// inJSONTerms respells the fields of t, and constants, as they appear in an event.
func (s *source) inJSONTerms(comment string, t reflect.Type) string {
	return identifier.ReplaceAllStringFunc(comment, func(word string) string {
		if field, found := t.FieldByName(word); found && !field.Anonymous {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return "`" + name + "`"
		}
		for _, known := range s.constants {
			if i := slices.IndexFunc(known, func(c constant) bool { return c.name == word }); i >= 0 {
				return "`" + known[i].value + "`"
			}
		}
		return word
	})
}

// typeName leaves out type arguments.
func typeName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	return name
}
