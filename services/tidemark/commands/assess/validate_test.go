package assess

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runValidate(file, input string) (string, error) {
	var output strings.Builder
	command := Validate()
	command.SilenceErrors = true
	command.SetArgs([]string{file})
	command.SetIn(strings.NewReader(input))
	command.SetOut(&output)
	err := command.Execute()
	return output.String(), err
}

func TestValidateGoesByContentNotByName(t *testing.T) {
	file := filepath.Join(t.TempDir(), "queues.yaml")
	require.NoError(t, os.WriteFile(file, []byte("signal: {enabled: false}\n"), 0o600))
	output, err := runValidate(file, "")
	require.NoError(t, err)
	assert.Equal(t, file+" is a valid tidemark.yaml\n", output)
}

func TestValidatePassesWithWarnings(t *testing.T) {
	output, err := runValidate("-", "partitions:\n- queues: [{name: a, submitacl: '*', resources: {max: {cpu: 4}}}]\n")
	require.NoError(t, err)
	assert.Equal(t, `stdin:2:56: warning: "cpu" has no effect, as in YuniKorn; write vcore
stdin is a valid queues.yaml, with 1 warning
`, output)
}

func TestValidateFailsWithEveryError(t *testing.T) {
	output, err := runValidate("-", `kind: ConfigMap
data:
  tidemark.yaml: |
    signal:
      enable: false
  queues.yaml: |
    partition: []
`)
	require.EqualError(t, err, "stdin is not valid: 2 errors")
	assert.Equal(t, `stdin:5:7: error: unknown key "enable"; did you mean "enabled"?
stdin:7:5: error: unknown key "partition"; did you mean "partitions"?
`, output)
}

func TestValidateNamesAFileThatItCannotRead(t *testing.T) {
	for _, file := range []string{filepath.Join(t.TempDir(), "absent.yaml"), t.TempDir()} {
		output, err := runValidate(file, "")
		require.ErrorContains(t, err, file)
		assert.Empty(t, output)
	}
}
