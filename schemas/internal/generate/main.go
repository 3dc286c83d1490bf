// Command generate writes the events' JSON Schemas and AsyncAPI document from the Go types, and adds
// new fields to the baseline of v1. It runs in the repository's root, and refuses a breaking change.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidemark-dev/tidemark/schemas"
)

const baselineFile = "internal/generate/v1.txt"

func main() {
	if err := write("schemas"); err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	files, err := generate(dir)
	if err != nil {
		return err
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// generate returns every file by its path below dir, which holds the package schemas.
func generate(dir string) (map[string][]byte, error) {
	source, err := readSource(dir)
	if err != nil {
		return nil, err
	}
	files, current := map[string][]byte{}, fields{}
	for _, data := range schemas.All() {
		event, err := source.event(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", data.EventName(), err)
		}
		text, err := json.MarshalIndent(event, "", "  ")
		if err != nil {
			return nil, err
		}
		files[schemaFile(data.EventName())] = append(text, '\n')
		current.add(string(data.EventName())+":", event, false)
	}
	if files["asyncapi.yaml"], err = asyncAPI(source); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(dir, baselineFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	baseline, err := parseFields(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", baselineFile, err)
	}
	if problems := breakingChanges(baseline, current); len(problems) > 0 {
		return nil, fmt.Errorf("these changes break v1:\n  %s", strings.Join(problems, "\n  "))
	}
	files[baselineFile] = []byte(current.String())
	return files, nil
}

func schemaFile(name schemas.Name) string { return "events/" + string(name) + ".json" }
