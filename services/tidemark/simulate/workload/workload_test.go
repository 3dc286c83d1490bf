package workload

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// fileOf gives no file for no text.
func fileOf(text string) File {
	if text == "" {
		return File{}
	}
	return File{"jobs", io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))}
}

func scenarioOf(t *testing.T, more string) *scenario.Scenario {
	s, problems := scenario.Read("s.yaml", []byte("pools: [{name: a, allocatable: {cpu: 16}}]\n"+more))
	require.Empty(t, problems.String())
	return s
}

func build(t *testing.T, more, file string, warnings ...*[]string) ([]Job, error) {
	return Build(scenarioOf(t, more), fileOf(file), func(text string) {
		for _, into := range warnings {
			*into = append(*into, text)
		}
	})
}

const clean = "arrival,duration,cpu,memory,queue,user\n2027-02-01 09:00:00,5400,1.5,4Gi,root.lab,\"Ada, jr\"\n"

func TestACSVReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []Job{{
		Name: "job", Namespace: "default", Queue: "root.lab", User: "Ada, jr", Runs: 90 * time.Minute,
		Arrives: time.Date(2027, 2, 1, 9, 0, 0, 0, time.UTC), Requests: resources.FromMap(map[string]int64{"cpu": 1500, "memory": 4 << 30}),
	}}
	for name, text := range map[string]string{
		"clean":           clean,
		"Windows":         "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"a German sheet":  "sep=;\nMy jobs;;\n\nArrival;Duration;CPU;Memory;Queue;User;\n01.02.2027 09:00;1:30:00;1,5;4Gi;lab;Ada, jr;\n;;;;;;\n",
		"tabs and an end": "user\tqueue\tarrival\tend\tcpu_milli\tMemory (MiB)\tnote\nAda, jr\tLab\t2027-02-01T09:00:00Z\t2027-02-01T11:30:00+01:00\t1500.0\t4096\n",
		"quoted":          `"arrival", "duration", "cpu", "memory", "queue", "user"` + "\n" + `"1801472400", "1h30m", "1500m", "4Gi", "lab", "Ada, jr"`,
	} {
		jobs, err := build(t, "", text)
		require.NoError(t, err, name)
		jobs[0].Arrives = jobs[0].Arrives.UTC()
		assert.Equal(t, want, jobs, name)
	}
}

func TestUTF16WithoutAByteOrderMarkIsRefusedByName(t *testing.T) {
	_, err := build(t, "", strings.Join(strings.Split(clean, ""), "\x00")+"\x00")
	assert.ErrorIs(t, err, plaintext.ErrZeroByte)
}

func TestADateWithTheYearFirstIsRead(t *testing.T) {
	for _, date := range []string{"2027-02-01T09:00Z", "2027-2-1 9:00", "2027/2/1 09:00:00", "2027-02-01 09:00:00 +0000 UTC", "2027-02-01 10:00:00.000 +0100 CET"} {
		jobs, err := build(t, "", "arrival,duration,cpu\n"+date+",1,1")
		require.NoError(t, err)
		assert.Equal(t, time.Date(2027, 2, 1, 9, 0, 0, 0, time.UTC), jobs[0].Arrives.UTC(), date)
	}
}

func TestSettingsThatAreNotPlayedAreWarnedOf(t *testing.T) {
	var warnings []string
	_, err := build(t, "tidemark: {fairShare: {halfLife: 1h}, budgets: [{name: b, queue: root, period: day, hours: {cpu: 0}}]}", "arrival,duration,cpu\n0,1,1\n", &warnings)
	require.NoError(t, err)
	assert.Regexp(t, `without tidemark.budgets\n.*without tidemark.fairShare$`, strings.Join(warnings, "\n"))
}

func TestWhatCouldMisleadIsWarnedOf(t *testing.T) {
	var warnings []string
	_, err := build(t, `workload: {batches: [{name: b, cron: "@daily", jobs: 1, runFor: 1s, requests: {cpu: 1}}]}`,
		"arrival,duration,cpu,Memory (GiB),GPUs,\n0,1,1,4,1\n", &warnings)
	require.NoError(t, err)
	assert.Regexp(t, `ignored.*"Memory \(GiB\)", "GPUs"\n.*generators add \d+ pods to its 1$`, strings.Join(warnings, "\n"))
}

func TestABadRowIsNamedByItsLine(t *testing.T) {
	const top = "a title\narrival,duration,cpu,note\n0,60,1,\"two\nlines\"\n"
	for row, want := range map[string]string{
		"0,soon,1":            `jobs:5: duration cannot be "soon"`,
		"0,-5,1":              `jobs:5: duration cannot be "-5"`,
		"0,NaN,1":             `jobs:5: duration cannot be "NaN"`,
		"0,60":                `jobs:5: cpu cannot be ""`,
		"0,60,1E":             `jobs:5: cpu cannot be "1E": no pod may request so much`,
		`0,"1,200",1`:         "separator of thousands",
		"0,60,1,5,extra":      "jobs:5: the row has 5 cells",
		"01/02/2027,60,1":     "the year first",
		"2027-01-05,60,1":     "every arrival as a date, or none",
		"0,60,1,\"unfinished": "jobs:5: extraneous or missing",
	} {
		_, err := build(t, "", top+row)
		assert.ErrorContains(t, err, want)
	}
	_, err := build(t, "workload: {columns: {arrival: created}}", top)
	assert.ErrorContains(t, err, `no header with a column "created"`)
	_, err = build(t, "", "arrival,duration,cpu\n46419.375,60,1\n")
	assert.ErrorContains(t, err, "a spreadsheet's number for a date")
}

func TestRenamedColumnsAndWhatIsLeftOut(t *testing.T) {
	var warnings []string
	jobs, err := build(t, "workload: {skip: 1h, columns: {memory_mib: memory}}", "arrival,end,cpu,memory\n0,9,1,1\n1h,,1,4096\n999h,1000h,1,1\n", &warnings)
	require.NoError(t, err)
	require.Len(t, jobs, 1)
	assert.Equal(t, "1 cpu, 4Gi memory", jobs[0].Requests.String())
	assert.Regexp(t, "1 of 2 pods arrive outside.*1 of 1 pods have no end", strings.Join(warnings, " "))
}

func TestADamagedFileIsRefusedOrGivesSoundJobs(t *testing.T) {
	for seed := range uint64(1000) {
		random, text := rand.New(rand.NewPCG(seed, 0)), []byte(clean)
		for range 2 {
			text[random.IntN(len(text))] = "0123456789,;.:-\"\n{e"[random.IntN(19)]
		}
		jobs, err := build(t, "", string(text))
		require.True(t, (err == nil) == (len(jobs) > 0))
		for _, job := range jobs {
			require.True(t, job.Runs >= 0 && job.Runs <= Forever, "%s", text)
		}
	}
}

func TestRecordedEventsGiveArrivalsEndsAndIdleness(t *testing.T) {
	nine := time.Date(2027, 2, 1, 9, 0, 0, 0, time.UTC)
	var lines []string
	record := func(minute int, data schemas.Data) {
		line, err := json.Marshal(schemas.Event[schemas.Data]{
			SpecVersion: "1.0", ID: "id", Source: "test", DataContentType: "application/json",
			Type: data.EventName().Type(), Time: nine.Add(time.Duration(minute) * time.Minute), Data: data,
		})
		require.NoError(t, err)
		lines = append(lines, string(line), string(line))
	}
	ask := func(name, user string) schemas.Ask {
		return schemas.Ask{Pod: schemas.Pod{UID: name, Name: name}, User: user, Requests: schemas.Resources{"cpu": 1000, "pods": 1}}
	}
	record(35, schemas.AskEnded{Ask: ask("job", "ada")})
	record(5, schemas.AskPlaced{Ask: ask("job", "ada"), WaitedSeconds: 300})
	record(6, schemas.AskPlaced{Ask: ask("seat", queues.Buffers)})
	record(6, schemas.AskPlaced{Ask: schemas.Ask{Pod: schemas.Pod{UID: "marked", Name: "spare"}, Placeholder: true}})
	record(6, schemas.AskPlaced{Ask: ask("user-placeholder-3", "")})
	record(7, schemas.AskEnded{Ask: ask("older", "ada")})
	record(10, schemas.AskPlaced{Ask: ask("lab", "bob")})
	record(20, schemas.AskPlaced{Ask: ask("server", "eve")})
	record(90, schemas.NotebookCulled{Notebook: schemas.Notebook{Pod: schemas.Pod{UID: "lab"}, IdleSince: nine.Add(30 * time.Minute)}})
	record(91, schemas.AskEnded{Ask: ask("lab", "bob")})
	record(92, schemas.UsageSampled{})
	record(25, schemas.AskPlaced{Ask: ask("spared", "dan")})
	for _, idleFrom := range []time.Duration{2 * time.Hour, 30 * time.Minute} {
		record(200, schemas.NotebookIdle{Notebook: schemas.Notebook{Pod: schemas.Pod{UID: "spared"}, IdleSince: nine.Add(idleFrom)}, DryRun: true})
	}
	record(600, schemas.AskEnded{Ask: ask("spared", "dan")})

	var warnings []string
	jobs, err := build(t, "", strings.Join(lines, "\n"), &warnings)
	require.NoError(t, err)
	assert.Contains(t, warnings[0], "1 notebooks count as idle")
	require.Len(t, jobs, 4)
	assert.Equal(t, []any{nine, 30 * time.Minute, "1 cpu"}, []any{jobs[0].Arrives, jobs[0].Runs, jobs[0].Requests.String()})
	assert.Equal(t, []any{true, 20 * time.Minute, forgottenFor}, []any{jobs[1].Notebook, jobs[1].Runs, jobs[1].Lingers})
	assert.Equal(t, Forever, jobs[2].Runs)
	assert.Equal(t, []time.Duration{95 * time.Minute, 8 * time.Hour}, []time.Duration{jobs[3].Runs, jobs[3].Lingers}, "idle in a dry run")

	_, err = build(t, "", lines[0]+"\n\n{\"type\":")
	assert.ErrorContains(t, err, "jobs:3: not a capacity event")
}

func TestTheGeneratorFollowsItsSeedAndItsSettings(t *testing.T) {
	const class = `classes: [{name: c, cron: "0 9 * * *", users: 400, attendance: 0.5, over: 10m, stay: 1h, requests: {cpu: 1}}]`
	generated := func(more string) []Job {
		jobs, err := build(t, "timezone: Asia/Tokyo\n"+more, "")
		require.NoError(t, err)
		return jobs
	}
	week := generated("workload: {" + class + "}")
	assert.InDelta(t, 7*200, len(week), 200)
	for _, job := range week {
		require.True(t, job.Arrives.Format("15:04") >= "08:55" && job.Arrives.Format("15:04") <= "09:05", job.Arrives)
	}
	assert.NotEqual(t, len(week), len(generated("seed: 2\nworkload: {"+class+"}")))
	withoutTuesday := slices.DeleteFunc(week, func(job Job) bool { return job.Arrives.Weekday() == time.Tuesday })
	assert.Equal(t, withoutTuesday, generated("workload: {holidays: [2027-01-05], "+class+"}"))

	_, err := build(t, `workload: {batches: [{name: b, cron: "* * * * *", jobs: 2000000000, runFor: 1s, requests: {cpu: 1}}]}`, "")
	assert.ErrorContains(t, err, "more than 2000000 pods")
}
