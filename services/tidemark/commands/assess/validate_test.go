package assess

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runValidate(file, input string, flags ...string) (string, error) {
	var output strings.Builder
	command := Validate()
	command.SilenceErrors = true
	command.SetArgs(append(flags, file))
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
	output, err := runValidate("-", "partitions:\n- queues: [{name: a, submitacl: '*', properties: {team: x}}]\n")
	require.NoError(t, err)
	assert.Contains(t, output, `stdin:2:51: warning: unknown property "team"`)
	assert.Contains(t, output, "stdin is a valid queues.yaml, with 1 warning\n")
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

func TestValidateRefusesToDropWhatIsInForce(t *testing.T) {
	const emptied, settings = "kind: ConfigMap\ndata: {}", "signal: {enabled: false}"
	mounted, manifests := t.TempDir(), t.TempDir()
	saved, absent := filepath.Join(manifests, "saved"), filepath.Join(manifests, "absent")
	require.NoError(t, os.WriteFile(filepath.Join(mounted, "tidemark.yaml"), []byte(settings), 0o600))
	require.NoError(t, os.WriteFile(saved, []byte("kind: ConfigMap\ndata: {tidemark.yaml: '"+settings+"'}"), 0o600))
	require.NoError(t, os.WriteFile(absent, nil, 0o600))
	for _, path := range []string{mounted, saved} {
		output, err := runValidate("-", emptied, "--last-good", path)
		require.Error(t, err)
		assert.Contains(t, output, "would undo every setting")
	}
	for _, path := range []string{t.TempDir(), absent} {
		_, err := runValidate("-", emptied, "--last-good", path)
		require.NoError(t, err)
	}
	_, err := runValidate("-", emptied, "--last-good", filepath.Join(mounted, "tidemark.yaml"))
	require.ErrorContains(t, err, "not the manifest")
}

func TestValidateNamesAFileThatItCannotRead(t *testing.T) {
	for _, file := range []string{filepath.Join(t.TempDir(), "absent.yaml"), t.TempDir()} {
		output, err := runValidate(file, "")
		require.ErrorContains(t, err, file)
		assert.Empty(t, output)
	}
}
