package assess

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/report"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

func runSimulate(args ...string) (string, error) {
	var output strings.Builder
	command := Simulate()
	command.SilenceErrors = true
	command.SetArgs(args)
	command.SetOut(&output)
	command.SetErr(&strings.Builder{})
	err := command.Execute()
	return output.String(), err
}

func TestSimulateNamesTheCheapestSettingThatMeetsTheTarget(t *testing.T) {
	dir := t.TempDir()
	path, page := filepath.Join(dir, "<b>.yaml"), filepath.Join(dir, "page.html")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "jobs.csv"), []byte("arrival,duration,cpu\n1h,10m,4\n1h,10m,4\n"), 0o600))
	require.NoError(t, os.WriteFile(path, []byte(`{duration: 2h, pools: [{name: p, allocatable: {cpu: 4}}],
tidemark: {buffers: [{name: b, requests: {cpu: 4}}]}, workload: {file: jobs.csv}}`), 0o600))

	text, err := runSimulate(path, "--sweep", "buffer=3,2,1", "--html", page)
	require.NoError(t, err)
	assert.Contains(t, text, "The cheapest setting that starts 95.0% of pods within 5s is buffer=2.")
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Equal(t, 4, strings.Count(string(html), "<svg"))
	assert.NotRegexp(t, `<b>|<script|https?:|NaN|ZgotmplZ`, string(html))

	text, err = runSimulate(path, "--sweep", "buffer=0")
	require.NoError(t, err)
	assert.Contains(t, text, "None of these")

	text, err = runSimulate(path, "--policy", "foresight,tidemark", "-o", "json")
	require.NoError(t, err)
	var r report.Report
	require.NoError(t, json.Unmarshal([]byte(text), &r))
	require.Len(t, r.Results, 2)
	assert.Equal(t, []any{300.0, 0.0, true}, []any{r.Results[0].WaitWorst, r.Results[1].WaitWorst, r.Results[1].Model})

	for target, want := range map[string]string{path: "not overwritten", filepath.Join(dir, "absent", "page.html"): "no such file", dir: "is a directory"} {
		text, err = runSimulate(path, "--html", target)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, text, "it is refused before the run")
	}
	_, err = runSimulate(path, "--policy", "foresight", "--html", page)
	assert.NoError(t, err, "an earlier page is replaced")

	_, err = runSimulate(path, "--policy", "best")
	assert.ErrorContains(t, err, "choose among mark-all")
}

func TestAWorkloadMayComeThroughAPipe(t *testing.T) {
	dir := t.TempDir()
	path, pipe := filepath.Join(dir, "s.yaml"), filepath.Join(dir, "pipe")
	require.NoError(t, os.WriteFile(path, []byte("{duration: 1h, pools: [{name: p, allocatable: {cpu: 4}}]}"), 0o600))
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	go func() {
		assert.NoError(t, os.WriteFile(pipe, []byte("arrival,duration,cpu\n0,1,1\n0,1,many\n"), 0o600))
	}()
	_, err := runSimulate(path, "--workload", pipe)
	assert.ErrorContains(t, err, `pipe:3: cpu cannot be "many"`)
}

func TestTheExampleScenariosAreValid(t *testing.T) {
	paths, err := filepath.Glob("../../../../examples/simulate/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		raw, err := os.ReadFile(path)
		require.NoError(t, err)
		_, problems := scenario.Read(path, raw)
		assert.Empty(t, problems.String())
	}
}
