package config

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

var update = flag.Bool("update", false, "rewrite the JSON Schemas in schemas/config")

func TestSchemasFollowTheDeclarations(t *testing.T) {
	for file, root := range map[string]reflect.Type{QueuesFile: reflect.TypeFor[QueuesSpec](), SettingsFile: reflect.TypeFor[Settings]()} {
		g := generator{t: t, definitions: schema{}}
		document := g.object(root)
		document["$schema"] = "http://json-schema.org/draft-07/schema#"
		document["title"] = "Tidemark's " + file
		document["definitions"] = g.definitions
		text, err := json.MarshalIndent(document, "", "  ")
		require.NoError(t, err)
		text = append(text, '\n')

		path := filepath.Join("..", "..", "schemas", "config", strings.TrimSuffix(file, ".yaml")+".schema.json")
		if *update {
			require.NoError(t, os.WriteFile(path, text, 0o644))
		}
		shipped, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, string(text), string(shipped), "run: go test ./libs/config -run Schemas -update")
	}
}

type schema = map[string]any

type generator struct {
	t           *testing.T
	definitions schema
}

func (g generator) object(structType reflect.Type) schema {
	keys, required := schema{}, []string{}
	for _, f := range yamlfile.FieldsOf(structType) {
		declared := structType.FieldByIndex(f.Index).Type
		key := g.value(declared, f)
		require.NotEmpty(g.t, f.Tag.Get("doc"), "key %s needs a doc tag", f.Key)
		if format := f.Tag.Get("is"); format != "" {
			require.Contains(g.t, textFormats, format)
		}
		if f.Required() {
			required = append(required, f.Key)
		} else if types, typed := key["type"].([]string); typed && f.Tag.Get("ifNull") != "mistake" {
			key["type"] = append(types, "null")
		}
		// Draft 7 ignores whatever stands beside a reference.
		if _, refers := key["$ref"]; refers {
			key = schema{"allOf": []schema{key}}
		}
		key["description"] = f.Tag.Get("doc")
		if text := f.Tag.Get("default"); text != "" {
			var value any
			require.NoError(g.t, yaml.Unmarshal([]byte(text), &value))
			key["default"] = value
		}
		keys[f.Key] = key
	}
	return schema{"type": []string{"object", "null"}, "additionalProperties": false, "properties": keys, "required": required}
}

func (g generator) value(declared reflect.Type, f yamlfile.Field) schema {
	quantities := func(pattern string) schema {
		return schema{"type": []string{"object"}, "additionalProperties": schema{"type": []string{"string", "number"}, "pattern": pattern, "minimum": 0}}
	}
	switch declared {
	case reflect.TypeFor[time.Duration]():
		return schema{"type": []string{"string", "integer"}, "pattern": `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`, "minimum": 0, "maximum": 0}
	case reflect.TypeFor[resources.List](), reflect.TypeFor[Hours]():
		return quantities(kubernetesQuantity.String())
	case reflect.TypeFor[quota]():
		return quantities(yunikornQuantity.String() + "|" + fractionText.String())
	case reflect.TypeFor[Fraction]():
		return schema{"type": []string{"string", "number"}, "pattern": fractionText.String(), "exclusiveMinimum": 0, "maximum": maxCharge}
	case reflect.TypeFor[corev1.Taint]():
		declared = reflect.TypeFor[taint]()
	case reflect.TypeFor[corev1.Toleration]():
		declared = reflect.TypeFor[toleration]()
	}

	least, _ := strconv.Atoi(f.Tag.Get("min"))
	switch declared.Kind() {
	case reflect.Pointer:
		return g.value(declared.Elem(), f)
	case reflect.Struct:
		name := strings.ToLower(declared.Name()[:1]) + strings.TrimSuffix(declared.Name()[1:], "Spec")
		if _, begun := g.definitions[name]; !begun {
			g.definitions[name] = nil
			g.definitions[name] = g.object(declared)
		}
		return schema{"$ref": "#/definitions/" + name}
	case reflect.Slice:
		return schema{"type": []string{"array"}, "items": g.value(declared.Elem(), f)}
	case reflect.Map:
		mapping := schema{"type": []string{"object"}, "additionalProperties": g.value(declared.Elem(), f)}
		if f.Key == "properties" {
			mapping["properties"] = propertySchemas()
		}
		return mapping
	case reflect.Bool:
		return schema{"type": []string{"boolean", "string"}, "pattern": anyCase("true", "false", "yes", "no", "y", "n", "on", "off")}
	case reflect.Float64:
		return schema{"type": []string{"number", "string"}, "pattern": yamlfile.Decimal.String(), "minimum": least}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return schema{"type": []string{"integer", "string"}, "pattern": yamlfile.Decimal.String(), "minimum": least}
	}
	require.Equal(g.t, reflect.String, declared.Kind(), "key %s has a type that cannot be decoded", f.Key)
	if words := f.Words(); len(words) > 0 {
		if !f.Required() {
			return schema{"type": []string{"string"}, "examples": words, "pattern": "^$|" + anyCase(words...)}
		}
		return schema{"type": []string{"string"}, "examples": words, "pattern": anyCase(words...)}
	}
	return schema{"type": []string{"string", "number", "boolean"}}
}

func propertySchemas() schema {
	schemas := schema{}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		advice := properties[key].advice
		if properties[key].set == nil {
			advice = "not honoured: " + advice
		}
		schemas[key] = schema{"description": strings.ToUpper(advice[:1]) + advice[1:] + "."}
	}
	return schemas
}

// anyCase spells out both cases, since a schema's patterns take no flags.
func anyCase(words ...string) string {
	var pattern strings.Builder
	for _, letter := range strings.Join(words, "|") {
		if letter == '|' {
			pattern.WriteRune(letter)
		} else {
			pattern.WriteString("[" + strings.ToLower(string(letter)) + strings.ToUpper(string(letter)) + "]")
		}
	}
	return "^(" + pattern.String() + ")$"
}
