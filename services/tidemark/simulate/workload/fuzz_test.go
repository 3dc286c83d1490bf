package workload

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

func FuzzCSV(f *testing.F) {
	f.Add(clean)
	f.Add("JobID|Submit|Elapsed|AllocTRES\n7|2027-02-01T09:00:00|1-02:00:00|cpu=4,mem=16G,gres/gpu=1\n7.0|||\n")
	f.Add("sep=;\nMy jobs;;\n\nArrival;Duration;CPU;Memory;idle;pool;priority\n01.02.2027 09:00;1:30:00;1,5;4Gi;2h;a;-3\n;;;;;;\n")
	f.Add("arrival\tstart\tend\tcpu_milli\tgpu\tname\n1h\t2h\t3h\t500\t1\t\"two\nlines\"\n5\t\t\t1e3\n")
	f.Fuzz(checkFile)
}

func FuzzEvents(f *testing.F) {
	event := func(name, clock, data string) string {
		return `{"specversion":"1.0","id":"1","source":"s","type":"dev.tidemark.` + name + `.v1","time":"2027-02-01T` + clock + `:00Z","data":{"pod":{"uid":"u"}` + data + "}}\n"
	}
	placed := event("ask.placed", "09:00", `,"queue":"root.a","requests":{"cpu":1000},"waitedSeconds":30`)
	f.Add(placed + event("ask.ended", "10:00", ""))
	f.Add(event("notebook.idle", "11:00", `,"idleSince":"2027-02-01T09:30:00Z","dryRun":true`) + placed + event("notebook.culled", "12:00", ""))
	f.Add(event("ask.placed", "09:00", `,"requests":{"cpu":-1}`))
	f.Add(event("ask.placed", "09:00", `,"waitedSeconds":-1e300`))
	f.Fuzz(checkFile)
}

var placeOfError = regexp.MustCompile(`^(?:jobs(?::(\d+))?:? |no pod arrives)\PC*$`)

// checkFile requires that a file is refused with a line that it has, or gives pods that can be played, whatever its line ends.
func checkFile(t *testing.T, file string) {
	s, text := scenarioOf(t, ""), plaintext.Of(file)
	jobs, err := Build(s, fileOf(file), func(string) {})
	if err != nil {
		require.Empty(t, jobs)
		for message := range strings.SplitSeq(err.Error(), "\n") {
			place := placeOfError.FindStringSubmatch(message)
			require.NotNil(t, place, "%q", message)
			line, _ := strconv.Atoi(place[1])
			require.LessOrEqual(t, line, 1+strings.Count(text, "\n"), message)
		}
		return
	}
	require.NotEmpty(t, jobs)
	require.True(t, len(jobs) <= 1+strings.Count(text, "\n") || slices.ContainsFunc(jobs, func(job Job) bool { return job.Gang != nil }))
	require.True(t, slices.IsSortedFunc(jobs, func(a, b Job) int { return a.Arrives.Compare(b.Arrives) }))
	for _, job := range jobs {
		require.True(t, !job.Arrives.Before(s.Start) && job.Arrives.Before(s.End()), "%+v", job)
		require.True(t, min(job.Runs, job.Lingers) >= 0 && max(job.Runs, job.Lingers) <= Forever, "%+v", job)
		require.True(t, job.Pool == "" || job.Pool == "a", job.Pool)
		require.True(t, job.Queue == "" || queuepath.AreNames(job.Queue), job.Queue)
		for _, amount := range job.Requests {
			require.True(t, amount.Value >= 0 && amount.Value <= resources.MaxRequest, "%v", amount)
		}
	}
	saved, err := Build(scenarioOf(t, ""), fileOf("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), func(string) {})
	require.NoError(t, err)
	require.Equal(t, jobs, saved)
}
