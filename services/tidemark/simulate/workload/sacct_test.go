package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// played describes each pod of a file in a line, and joins the warnings.
func played(t *testing.T, workload, file string) (pods []string, warnings string, err error) {
	s, problems := scenario.Read("s.yaml", []byte("pools: [{name: a, allocatable: {cpu: 16, nvidia.com/gpu: 4}}]\nworkload: {"+workload+"}"))
	require.Empty(t, problems.String())
	jobs, err := Build(s, fileOf(file), func(text string) { warnings += text + "\n" })
	for _, job := range jobs {
		pod := fmt.Sprintf("%s %s %s %s", job.Name, job.Arrives.UTC().Format("01-02T15:04"), job.Runs, job.Requests)
		if job.Gang != nil {
			pod += fmt.Sprint(" of ", job.Gang.Size)
		}
		pods = append(pods, pod)
	}
	return pods, warnings, err
}

const export = `JobID|JobName|User|State|Submit|Start|End|Elapsed|NNodes|NCPUS|ReqMem|AllocTRES|Priority
7|a "b|ada|COMPLETED|2027-02-01T09:00:00|2027-02-01T09:30:00|2027-02-11T11:30:00|10-02:00:00|1|4|16G|billing=4,cpu=4,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G,mem=16G,node=1|4294901757
7.batch|batch||COMPLETED|2027-02-01T09:30:00|2027-02-01T09:30:00|2027-02-11T11:30:00|10-02:00:00|1|4||cpu=4,gres/gpu=2,mem=16G,node=1|
8_1|x|y|bob|CANCELLED by 12|2027-02-01T09:01:00|2027-02-01T09:01:00|2027-02-01T09:02:00|00:01:00|2|5|4G|cpu=5,gres/gpu:a100=1,gres/gpu:h100=2,mem=4G,node=2|1
8_1.0|srun||CANCELLED|2027-02-01T09:01:00|2027-02-01T09:01:00|2027-02-01T09:02:00|00:01:00|2|5||cpu=5,mem=4G,node=2|
8_[2,4-9%2]|x|bob|PENDING|2027-02-01T09:01:00|Unknown|Unknown|00:00:00|1|1|0?||1
9|x|bob|CANCELLED by 12|2027-02-01T09:02:00|None|2027-02-01T09:03:00|00:00:00|1|0|1G||1
10+0|het|eve|FAILED|2027-02-01T09:03:00|2027-02-01T09:03:00|2027-02-01T09:03:00|00:00:00|1|1|1G|cpu=1,mem=1G,node=1|1
10+0.extern|extern||FAILED|2027-02-01T09:03:00|2027-02-01T09:03:00|2027-02-01T09:03:00|00:00:00|1|1||cpu=1,mem=1G,node=1|
10+1|het|eve|FAILED|2027-02-01T09:03:00|2027-02-01T09:03:00|2027-02-01T09:03:00|00:00:00|1|2|1G|cpu=2,mem=1G,node=1|1
11|again|eve|REQUEUED|2027-02-01T09:04:00|2027-02-01T09:04:00|2027-02-01T09:05:00|00:01:00|1|1|1G|cpu=1,mem=1G,node=1|1
11|again|eve|RUNNING|2027-02-01T09:05:00|2027-02-01T09:06:00|Unknown|02:00:00|1|1|1G|cpu=1,mem=1G,node=1|1
`

var exported = []string{
	"7 02-01T09:00 242h0m0s 4 cpu, 16Gi memory, 2 nvidia.com/gpu",
	"8_1 02-01T09:01 1m0s 3 cpu, 2Gi memory, 2 nvidia.com/gpu of 2",
	"8_1 02-01T09:01 1m0s 2 cpu, 2Gi memory, 1 nvidia.com/gpu of 2",
	"10+0 02-01T09:03 0s 1 cpu, 1Gi memory of 2",
	"10+1 02-01T09:03 0s 2 cpu, 1Gi memory of 2",
	"11 02-01T09:04 1m0s 1 cpu, 1Gi memory",
	"11 02-01T09:05 2h0m0s 1 cpu, 1Gi memory",
}

// asTable prints cells as sacct does without --parsable: a duration overflows, and text is cut short.
func asTable(parsable string, widths ...int) string {
	var table strings.Builder
	for i, line := range strings.Split(strings.TrimSpace(parsable), "\n") {
		for j, cell := range strings.Split(line, "|") {
			if len(cell) > widths[j] && !daysAndClock.MatchString(cell) {
				cell = cell[:widths[j]-1] + "+"
			}
			fmt.Fprintf(&table, "%*s ", widths[j], cell)
		}
		table.WriteString("\n")
		if i == 0 {
			for _, width := range widths {
				table.WriteString(strings.Repeat("-", width) + " ")
			}
			table.WriteString("\n")
		}
	}
	return table.String()
}

func TestSacctReadsTheSameHoweverItWasExported(t *testing.T) {
	plain := strings.Replace(export, "x|y", "x y", 1)
	for name, text := range map[string]string{
		"--parsable2":       export,
		"--parsable":        strings.ReplaceAll(export, "\n", "|\n"),
		"--delimiter=,":     strings.ReplaceAll(export, "|", ","),
		"--delimiter=;":     strings.ReplaceAll(export, "|", ";"),
		"a tab":             strings.ReplaceAll(export, "|", "\t"),
		"--delimiter=^|^":   strings.ReplaceAll(export, "|", "^|^"),
		"--delimiter=@ -p":  strings.ReplaceAll(strings.ReplaceAll(export, "\n", "|\n"), "|", "@"),
		"a table":           asTable(plain, 12, 10, 9, 10, 19, 19, 19, 10, 8, 10, 10, 90, 10),
		"under its command": "$ sacct -P -o JobID,Submit,Elapsed,NCPUS\r\n" + strings.ReplaceAll(export, "\n", "\r\n"),
		"a spreadsheet's":   `"` + strings.NewReplacer("|", `","`, `"`, `""`, "\n", "\"\n\"").Replace(strings.TrimSpace(plain)) + `"`,
		"retyped":           strings.NewReplacer("AllocTRES", "Alloc TRES", "Submit", "submit", "x y", "\"two\nlines\"", "|", ";").Replace(plain),
	} {
		for _, mapping := range []string{"", "columns: {arrival: Submit, duration: Elapsed, cpu: NCPUS, memory: ReqMem, gpu: AllocTRES, name: JobID}"} {
			pods, warnings, err := played(t, mapping, text)
			require.NoError(t, err, name)
			assert.Equal(t, exported, pods, name)
			assert.Regexp(t, `^.*ignored.*"Priority"\n.*steps.*: 3\n.*never started.*: 2\n.*still running.*: 1\n$`, warnings, name)
		}
	}
}

func TestOverlappingExportsCountARunOnce(t *testing.T) {
	later := strings.Replace(export, "RUNNING|2027-02-01T09:05:00|2027-02-01T09:06:00|Unknown|02", "TIMEOUT|2027-02-01T09:05:00|2027-02-01T09:06:00|2027-02-01T12:06:00|03", 1)
	want, _, err := played(t, "", later)
	require.NoError(t, err)
	for _, both := range []string{export + later, later + export} {
		pods, warnings, err := played(t, "", both)
		require.NoError(t, err)
		assert.Equal(t, want, pods)
		assert.Contains(t, warnings, "repeat another, and are left out: 6")
		assert.NotContains(t, warnings, "still running")
	}
}

func TestSlurmsSpellings(t *testing.T) {
	for _, test := range []struct{ workload, header, cells, want, warning string }{
		{"", "Elapsed|NCPUS|ReqMem", "59:30|4|4000Mc", "59m30s 4 cpu, 16000Mi memory", ""},
		{"", "ElapsedRaw|AllocCPUS|NNodes|ReqMem", "90|4|2|16Gn", "1m30s 2 cpu, 16Gi memory of 2", ""},
		{"", "Elapsed|NCPUS|NNodes|ReqMem", "01:00|2K|2|1.50T", "1m0s 1024 cpu, 768Gi memory of 2", ""},
		{"", "Elapsed|NCPUS|ReqMem", "01:00|1|0n", "1m0s 1 cpu", "no amount of memory"},
		{"", "Elapsed|NCPUS|ReqMem|ReqTRES", "01:00|1|0?|cpu=1,mem=128,gres/gpumem=4G", "1m0s 1 cpu, 128Mi memory", ""},
		{"", "Elapsed|NCPUS|AllocGRES", "01:00|1|gpu:tesla:2,mps:100,gpu_mem:9,gpu", "1m0s 1 cpu, 3 nvidia.com/gpu", ""},
		{"", "Elapsed|NCPUS|AllocGRES", "01:00|1|gpu:2(IDX:0-1)", "1m0s 1 cpu, 2 nvidia.com/gpu", ""},
		{"", "Elapsed|NCPUS|AllocGRES", "01:00|1|7696487:2", "1m0s 1 cpu, 2 nvidia.com/gpu", ""},
		{"", "Elapsed|AllocTRES|AllocGRES", "01:00|cpu=1,node=1|gpu:2", "1m0s 1 cpu, 2 nvidia.com/gpu", ""},
		{"", "Elapsed|AllocTRES|ReqTRES", "01:00|cpu=1,node=1|billing=1+", "1m0s 1 cpu", ""},
		{"columns: {gpu: Cards}", "Elapsed|AllocTRES|Cards", "01:00|cpu=1,gres/gpu=1|0", "1m0s 1 cpu", ""},
		{"", "Elapsed|NCPUS|Start|End", "INVALID|1|2027-02-01T10:00:00|2027-02-01T10:05:00", "5m0s 1 cpu", ""},
		{"columns: {duration: TotalCPU}", "TotalCPU|NCPUS", "21:49.123|1", "21m49.123s 1 cpu", ""},
		{"columns: {duration: TimelimitRaw}", "TimelimitRaw|NCPUS", "90|1", "1h30m0s 1 cpu", ""},
		{"columns: {duration: Timelimit}", "Timelimit|Elapsed|NCPUS", "UNLIMITED|01:00|1", "1m0s 1 cpu", "take it from Slurm's own"},
		{"columns: {memory: ReqMem}, units: {memory: GiB}", "Elapsed|NCPUS|ReqMem", "01:00|1|2", "1m0s 1 cpu, 2Gi memory", ""},
	} {
		pods, warnings, err := played(t, test.workload, "JobID|Submit|"+test.header+"\n1|2027-02-01T09:00:00|"+test.cells)
		require.NoError(t, err, test)
		assert.Equal(t, "1 02-01T09:00 "+test.want, pods[0], test)
		assert.Contains(t, warnings, test.warning, test)
	}
}

func TestWhatSacctLeavesOpenIsCounted(t *testing.T) {
	const nine = "2027-02-01T09:00:00"
	pods, warnings, err := played(t, "", "JobName|Start|End|NCPUS\nx|"+nine+"|Unknown|1\nbatch|"+nine+"|Unknown|1\ny|"+nine+"|2027-02-01T12:00:00|1\nz|"+nine+"|None|1")
	require.NoError(t, err)
	assert.Equal(t, []string{"x 02-01T09:00 3h0m0s 1 cpu", "y 02-01T09:00 3h0m0s 1 cpu"}, pods)
	assert.Regexp(t, `steps.*: 1\n.*no run time.*: 1\n.*may be steps.*: 2\n.*still running.*: 1\n.*arrive at their Start: 2`, warnings)

	long := "JobID|User|Submit|Elapsed|NCPUS\n25595809_1000|alexandrina|" + nine + "|01:00|1\n25595809_1000.0||" + nine + "|01:00|1\n25595809_1001|bob|" + nine + "|01:00|1"
	pods, warnings, err = played(t, "", asTable(long, 12, 9, 19, 10, 10))
	require.NoError(t, err)
	assert.Len(t, pods, 2)
	assert.Regexp(t, `(?s)steps.*: 1\n.*cut short.*: 1\n`, warnings)
}

func TestAnExportThatCannotBeReadNamesTheCause(t *testing.T) {
	const top = "JobID|Submit|Elapsed|NCPUS|AllocTRES\n"
	for text, want := range map[string]string{
		"JobID|JobName|Partition|AllocCPUS|State\n1|a|b|1|FAILED": "jobs:1: this output of sacct has no Submit: export it with `sacct",
		"1|2027-02-01T09:00:00|01:00|1":                           "without --noheader",
		top + "1|Ystday 09:00|01:00|1|":                           `jobs:2: Submit cannot be "Ystday 09:00": export whole dates`,
		top + "1|09:00:00|01:00|1|":                               "SLURM_TIME_FORMAT",
		top + "1|01/02/27-09:00:00|01:00|1|":                      "dateOrder",
		top + "1|Unknown|01:00|1|":                                `Submit cannot be "Unknown"`,
		top + "1|2027-02-01T09:00:00|01:00|four|":                 `NCPUS cannot be "four"`,
		top + "1|2027-02-01T09:00:00|01:00|1||x":                  "a --delimiter that no cell holds",
		top + "1|2027-02-01T09:00:00|01:00|1|billing=1+":          "its GPUs are not known",
		top + "1|2027-02-01T09:00:00|01:00|1|mem=99999P":          "no job has so much",
		top + "1|2027-02-01T09:00:00|01:00|1|node=10001":          "at most 10000 members",
		top + "25595809_39+|2027-02-01T09:00:00|01:00|1|":         "may be a step's",
		top + "1|2027-02-01T09:00:00|00:00:00|1|":                 "has no pods",

		top + strings.Repeat("|2027-02-01T09:00:00|01:00|1|node=10000\n", 201): "more than 2000000 pods",
	} {
		_, _, err := played(t, "", text)
		assert.ErrorContains(t, err, want)
	}
}

func TestStepsAreNoArrivals(t *testing.T) {
	arrivals, err := Log{File: fileOf("JobID|Submit\n7|2027-02-01T09:00:00\n7.batch|2027-02-01T09:30:00"), Zone: time.UTC}.Arrivals()
	require.NoError(t, err)
	assert.Len(t, arrivals, 1)
}

func TestTheNodesOfAJobAddUpToIt(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole := allotment{nodes: 1 + random.Int64N(9), milliCores: 1000 * (1 + random.Int64N(40)), gpus: random.Int64N(20)}
		sum := allotment{nodes: whole.nodes}
		for node := range whole.nodes {
			share := whole.share(node).Map()
			sum.milliCores, sum.gpus = sum.milliCores+share["cpu"], sum.gpus+share["nvidia.com/gpu"]
		}
		require.Equal(t, whole, sum)
	}
}

func TestADamagedExportIsRefusedOrGivesSoundJobs(t *testing.T) {
	for seed := range uint64(300) {
		random, text := rand.New(rand.NewPCG(seed, 0)), []byte(strings.ReplaceAll(export, "|", []string{"|", ","}[seed%2]))
		for range 3 {
			text[random.IntN(len(text))] = "09,|.:-+=[\"\n G"[random.IntN(14)]
		}
		if jobs, err := build(t, "", string(text)); err == nil {
			for _, job := range jobs {
				require.True(t, job.Runs >= 0 && job.Runs <= Forever && job.Requests.Get("cpu") > 0, "%s", text)
			}
		}
	}
}

func TestSacctIsKnownWithoutItsIDs(t *testing.T) {
	pods, _, err := played(t, "", "User|Start|End|AllocTRES\nada|2027-02-01T09:00:00|2027-02-01T10:00:00|cpu=4\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"job 02-01T09:00 1h0m0s 4 cpu"}, pods)
}
