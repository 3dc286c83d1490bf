package assess

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const visionQueue = "{apiVersion: tidemark.dev/v1, kind: Queue, metadata: {name: vision}, spec: {parent: root.teams, max: {cpu: 8}}}"

func TestValidateChecksEachObjectOnItsOwn(t *testing.T) {
	output, err := runValidate("-", "\ufeff# teams\r\n---\r\n"+visionQueue+"\r\n---\r\n")
	require.NoError(t, err)
	assert.Equal(t, "stdin is a valid file of 1 object\n", output)

	output, err = runValidate("-", "{apiVersion: v1, kind: List, items: ["+visionQueue+", "+visionQueue+`]}
---
{apiVersion: tidemark.dev/v1, kind: WarmRequest, metadata: {name: lab}, spec: {for: soon, requests: {cpu: 1}}}
---
{apiVersion: tidemark.dev/v1, kind: WarmRequest, metadata: {name: one}, spec: {requests: {cpu: 1}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: vision}}`)
	require.EqualError(t, err, "stdin is not valid: 2 errors")
	assert.Contains(t, output, `Queue "vision": it is defined twice`)
	assert.Contains(t, output, `spec.for cannot be "soon"`)
	assert.Contains(t, output, `warning: Namespace "vision" is not checked`)
}

func TestValidateChecksObjectsAgainstTheConfiguration(t *testing.T) {
	objects := filepath.Join(t.TempDir(), "teams.yaml")
	require.NoError(t, os.WriteFile(objects, []byte(visionQueue), 0o600))
	configMap := func(cores string) string {
		return `{kind: ConfigMap, data: {tidemark.yaml: "signal: {disabledQueues: [root.teams.Vision]}",
  queues.yaml: "partitions: [{queues: [{name: teams, parent: true, submitacl: '*', resources: {max: {cpu: ` + cores + `}}}]}]"}}`
	}
	output, err := runValidate("-", configMap("8"))
	require.NoError(t, err)
	assert.Contains(t, output, "unless a Queue object declares it")
	output, err = runValidate("-", configMap("8"), "--objects", objects)
	require.NoError(t, err)
	assert.Equal(t, "stdin is a valid ConfigMap\n", output)
	output, err = runValidate("-", configMap("4"), "--objects", objects)
	require.Error(t, err)
	assert.Contains(t, output, objects+`: error: Queue "vision": 8 cpu is above the max of 4 in root.teams`)
}
