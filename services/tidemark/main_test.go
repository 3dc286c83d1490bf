package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestItAnswersToTheNameOfEachServicesBinary(t *testing.T) {
	commands, err := filepath.Glob("../*/cmd/*")
	require.NoError(t, err)
	require.NotEmpty(t, commands)
	for _, command := range append(commands, "/usr/local/bin/tidemark") {
		name := filepath.Base(command)
		definition, found := serviceNamed(command)
		assert.Equal(t, name != "tidemark" && name != "tidemark-true", found, name)
		if found {
			assert.EqualValues(t, name, definition.Name)
		}
	}
}
