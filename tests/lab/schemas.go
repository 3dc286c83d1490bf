package lab

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tidemark-dev/tidemark/schemas"
)

// EventSchemas holds the shipped JSON Schemas of the public events.
type EventSchemas map[schemas.Name]*jsonschema.Schema

// LoadEventSchemas compiles the files in schemas/events.
func LoadEventSchemas(ctx context.Context) (EventSchemas, error) {
	root, err := Root(ctx)
	if err != nil {
		return nil, err
	}
	loaded, compiler := EventSchemas{}, jsonschema.NewCompiler()
	compiler.AssertFormat()
	for _, data := range schemas.All() {
		name := data.EventName()
		if loaded[name], err = compiler.Compile(filepath.Join(root, "schemas", "events", string(name)+".json")); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// Validate checks a message against the schema of the event that its NATS subject names.
func (s EventSchemas) Validate(subject string, body []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	for name, schema := range s {
		if strings.HasPrefix(subject+".", schemas.SubjectPrefix+string(name)+".") {
			return schema.Validate(value)
		}
	}
	return fmt.Errorf("no schema describes the subject %s", subject)
}
