package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHelpNamesThePlugin(t *testing.T) {
	var out bytes.Buffer
	root := asInvoked(newRootCommand(), []string{"/bin/kubectl-tidemark"})
	root.SetOut(&out)
	root.SetArgs([]string{"explain", "--help"})
	require.NoError(t, root.Execute())
	assert.Contains(t, out.String(), "kubectl tidemark explain POD")
}
