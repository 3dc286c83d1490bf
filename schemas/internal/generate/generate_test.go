package main

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/schemas"
)

const schemasDir = "../.."

func TestTheFilesFollowTheTypesAndKeepV1(t *testing.T) {
	files, err := generate(schemasDir)
	require.NoError(t, err)
	for name, text := range files {
		shipped, err := os.ReadFile(filepath.Join(schemasDir, name))
		require.NoError(t, err, "run: make generate")
		assert.Equal(t, string(text), string(shipped), "%s is out of date; run: make generate", name)
	}
	shipped, err := os.ReadDir(filepath.Join(schemasDir, "events"))
	require.NoError(t, err)
	assert.Len(t, shipped, len(schemas.All()), "a schema belongs to no event")
}

func TestEveryPayloadIsListedAndDocumented(t *testing.T) {
	source, err := readSource(schemasDir)
	require.NoError(t, err)
	page, err := os.ReadFile(filepath.Join(schemasDir, "..", "docs", "events.md"))
	require.NoError(t, err)
	var listed []string
	for _, data := range schemas.All() {
		listed = append(listed, reflect.TypeOf(data).Name())
		assert.Contains(t, string(page), schemaFile(data.EventName()))
	}
	assert.ElementsMatch(t, source.payloads, listed, "schemas.All must list every payload")
}

func fieldsOf(t *testing.T, value any) fields {
	described, err := (&source{}).describe(reflect.TypeOf(value))
	require.NoError(t, err)
	all := fields{}
	all.add("e:", described, false)
	return all
}

func TestBreakingChangesAreNamed(t *testing.T) {
	type Node struct {
		Node string `json:"node"`
	}
	type Use struct {
		Use map[string]int64 `json:"use,omitempty"`
	}
	type V1 struct {
		Node
		Use
	}
	baseline, err := parseFields(fieldsOf(t, V1{}).String())
	require.NoError(t, err)
	for want, changed := range map[string]any{
		"e:/node was removed": Use{},
		"e:/node is no longer required": struct {
			Use
			Node string `json:"node,omitempty"`
		}{},
		"e:/use/* changed from integer to number": struct {
			Node
			Use map[string]float64 `json:"use,omitempty"`
		}{},
		"e:/use is newly required: tag it omitempty or omitzero": struct {
			Node
			Use map[string]int64 `json:"use"`
		}{},
		"e:/zone is newly required: tag it omitempty or omitzero": struct {
			V1
			Zone string `json:"zone"`
		}{},
	} {
		assert.Equal(t, []string{want}, breakingChanges(baseline, fieldsOf(t, changed)))
	}
	assert.Empty(t, breakingChanges(baseline, fieldsOf(t, struct {
		V1
		From Node `json:"from,omitzero"`
	}{})), "a new optional object may have required fields")
}

func TestABreakingChangeIsNotGenerated(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, write(dir))
	require.NoError(t, os.WriteFile(filepath.Join(dir, baselineFile), []byte("ask.placed:/data/rack string\r\n"), 0o644))
	assert.ErrorContains(t, write(dir), "ask.placed:/data/rack was removed")
}
