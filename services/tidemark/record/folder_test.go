package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/drafting"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

// firstFormat is a journal as the first release of the command wrote it.
const firstFormat = `{"journalFormat":1,"salt":"S"}
{"at":"2027-03-01T10:00:00Z"}
{"at":"2027-03-01T10:00:00Z","node":{"uid":"1","name":"n","group":{"name":"p","max":3},"labels":{"a":"b"},"allocatable":{"cpu":4000},"usable":true,"created":"2027-03-01T09:00:00Z"}}
{"at":"2027-03-01T10:01:00Z","pod":{"uid":"2","name":"a","namespace":"n","requests":{"cpu":1000},"arrived":"2027-03-01T10:00:30Z","bound":"2027-03-01T10:01:00Z","node":"n"}}
`

func TestAnEditedScenarioIsNeverOverwritten(t *testing.T) {
	dir := t.TempDir()
	_, err := Finish(dir)
	require.ErrorContains(t, err, "holds no recording")
	require.NoError(t, os.WriteFile(filepath.Join(dir, JournalName), []byte(firstFormat), 0o600))
	finish := func() string {
		outcome, err := Finish(dir)
		require.NoError(t, err)
		require.Equal(t, []any{1, "30s", 3}, []any{outcome.Observed.Pods, outcome.Observed.WaitWorst.String(), outcome.Pools[0].Max})
		return outcome.Edited
	}
	assert.Empty(t, finish()+finish())

	path := filepath.Join(dir, ScenarioName)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for name, edited := range map[string]string{"inside": strings.Replace(string(text), "pricePerHour: 1", "pricePerHour: 2", 1), "below": string(text) + "seed: 2\n"} {
		require.NoError(t, os.WriteFile(path, []byte(edited), 0o600))
		kept, err := os.ReadFile(finish())
		require.NoError(t, err, name)
		assert.Equal(t, edited, string(kept), name)
	}
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, files, 5)
}

func TestARunAddsOnlyToARecordingOfItsOwnKind(t *testing.T) {
	keys := t.TempDir()
	key, otherKey := filepath.Join(keys, "new", "key"), filepath.Join(keys, "other")
	require.NoError(t, os.WriteFile(otherKey, []byte(strings.Repeat("k", leastKeyBytes)), 0o600))
	run := func(dir, keyFile, authority string) error {
		file, err := journal.OpenToAppend(filepath.Join(dir, JournalName))
		require.NoError(t, err)
		defer file.Close()
		_, err = begin(file, &kube.Client{Config: &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: []byte(authority)}}}, Options{Dir: dir, KeyFile: keyFile})
		return err
	}
	plain, hidden := t.TempDir(), t.TempDir()
	assert.ErrorContains(t, run(hidden, filepath.Join(hidden, "key"), "a"), "is in the recording's folder")
	for range 2 {
		require.NoError(t, run(plain, "", "a"))
		require.NoError(t, run(hidden, key, "a"))
	}
	assert.ErrorContains(t, run(plain, "", "b"), "another certificate authority")
	assert.ErrorContains(t, run(plain, key, "a"), "with real names")
	assert.ErrorContains(t, run(hidden, "", "a"), "add --anonymize")
	assert.ErrorContains(t, run(hidden, otherKey, "a"), "with another key")
	assert.ErrorIs(t, run(hidden, filepath.Join(keys, "lost"), "a"), os.ErrNotExist)

	// The journal is large, so a scenario is passed on without it.
	passedOn := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(passedOn, drafting.WorkloadName), []byte("a week"), 0o600))
	assert.ErrorContains(t, run(passedOn, "", "a"), "without its journal")
	_, err := Finish(passedOn)
	assert.ErrorContains(t, err, "holds no recording")
	kept, _ := os.ReadFile(filepath.Join(passedOn, drafting.WorkloadName))
	assert.Equal(t, "a week", string(kept))
}
