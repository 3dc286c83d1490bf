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
	assert.ErrorContains(t, err, "choose among present, mark-all")
	_, err = runSimulate(path, "--policy", "present")
	assert.ErrorContains(t, err, "needs a scenario from tidemark record")
}

func TestARecordingIsShownBesideItsModel(t *testing.T) {
	dir := t.TempDir()
	path, page := filepath.Join(dir, "scenario.yaml"), filepath.Join(dir, "page.html")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pods.jsonl"), []byte(`{"recordedPods":1}
{"name":"a","namespace":"n","requests":{"cpu":4000},"arrives":0,"runs":2700}
`), 0o600))
	run := func(more string, args ...string) string {
		require.NoError(t, os.WriteFile(path, []byte(more+`
workload: {file: pods.jsonl}
pools: [{name: p, allocatable: {cpu: 4}, pricePerHour: 2}]
observed:
  {from: 2027-03-01T10:17:00Z, duration: 2h, pods: 1, waitMedian: 6m, waitP95: 6m, waitWorst: 6m, pools: [{name: p, nodeHours: 1.25, nodesBought: 1}],
   blindFor: 90s, blind: [{from: 2027-03-01T11:00:00Z, for: 90s}], assumedNodes: 1}`), 0o600))
		text, err := runSimulate(append(args, path)...)
		require.NoError(t, err)
		return strings.Join(strings.Fields(text), " ")
	}
	text := run("duration: 2h", "--html", page)
	for _, want := range []string{
		"1 pod from Mon 1 Mar 2027 10:17", "observed 1.250 2.500 1 6m 6m 6m 0 modelled 1.000 2.000 1 5m 5m 5m 0",
		"Tidemark costs the same as the model of the present scheduler, which costs 20.0% less than was observed.",
		"blind for 1m30s", "may be missing", ". 1 node went",
	} {
		assert.Contains(t, text, want)
	}
	html, err := os.ReadFile(page)
	require.NoError(t, err)
	assert.Contains(t, string(html), "<td>observed</td><td>1.250</td>")

	var r report.Report
	require.NoError(t, json.Unmarshal([]byte(run("duration: 2h", "-o", "json")), &r))
	assert.Equal(t, []float64{1.25, 1, 360, 300}, []float64{r.Recording.Observed.NodeHours, r.Recording.Modelled.NodeHours, r.Recording.Observed.WaitP95, r.Recording.Modelled.WaitP95})

	text = run("duration: 1h")
	assert.Contains(t, text, "The model is not compared")
	assert.NotContains(t, text, "modelled")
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
