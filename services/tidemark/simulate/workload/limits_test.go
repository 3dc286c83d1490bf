package workload

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/allocation"
)

// endless is a head, and then a text again and again. It notes how far it was read.
type endless struct {
	head, repeated string
	furthest       int
}

func (e *endless) ReadAt(into []byte, offset int64) (int, error) {
	for done := 0; done < len(into); {
		if at := int(offset) + done; at < len(e.head) {
			done += copy(into[done:], e.head[at:])
		} else {
			done += copy(into[done:], e.repeated[(at-len(e.head))%len(e.repeated):])
		}
	}
	e.furthest = max(e.furthest, int(offset)+len(into))
	return len(into), nil
}

const header = "arrival,duration,cpu\n"

func TestAFilePastALimitIsRefusedEarlyAndInLittleMemory(t *testing.T) {
	for want, test := range map[string]struct {
		endless
		size int64
	}{
		"jobs is larger than 512 MiB":                    {endless{head: header, repeated: "0,1,1\n"}, MaxFileBytes + 1},
		"jobs:1: the line is longer than 256 KiB":        {endless{repeated: "arrival,"}, MaxFileBytes},
		"jobs:4: the line is longer than 256 KiB":        {endless{head: header + "0,1,1\r\n\r\n", repeated: "0,"}, MaxFileBytes},
		"jobs:2: the row is longer than 256 KiB: check":  {endless{head: header + `0,1,"`, repeated: "0,1,1\n"}, MaxFileBytes},
		"jobs:1: the line has more than 1000 columns":    {endless{head: "arrival" + strings.Repeat(";", 1000), repeated: "\n"}, MaxFileBytes},
		"jobs:2: the line is longer than 1024 KiB":       {endless{head: "\n{", repeated: `"a":1,`}, MaxFileBytes},
		"jobs:2: the file has a zero byte":               {endless{head: header, repeated: "\x00"}, MaxFileBytes},
		"jobs:11: bare \" in non-quoted-field":           {endless{head: header, repeated: "0,1\",1\n"}, MaxFileBytes},
		"jobs has no header with a column \"arrival\": ": {endless{repeated: "0,1,1\n"}, MaxFileBytes},
	} {
		s := scenarioOf(t, "")
		var err error
		used := allocation.Of(func() {
			_, err = Build(s, File{"jobs", io.NewSectionReader(&test.endless, 0, test.size)}, func(string) {})
		})
		assert.ErrorContains(t, err, want)
		assert.Less(t, used, 32*allocation.MiB, want)
		assert.Less(t, test.furthest, 2*allocation.MiB, want)
	}
}

func TestTooManyRowsAreRefusedBeforeAnyIsKept(t *testing.T) {
	defer func(most int) { maxJobs = most }(maxJobs)
	maxJobs = 20_000
	for want, content := range map[string]*endless{
		"jobs:20002: the file has more than 20000 pods":   {head: header, repeated: "0,1,1\n"},
		"jobs:20001: the file has more than 20000 events": {repeated: "{\n"},
	} {
		s := scenarioOf(t, "")
		var err error
		used := allocation.Of(func() {
			_, err = Build(s, File{"jobs", io.NewSectionReader(content, 0, MaxFileBytes)}, func(string) {})
		})
		assert.ErrorContains(t, err, want)
		assert.Less(t, used, allocation.MiB, want)
	}
}

func TestTooManyGeneratedPodsAreRefusedBeforeAnyIsMade(t *testing.T) {
	const hourly, people = `name: a, cron: "@hourly", requests: {cpu: 1}`, "over: 1h, stay: 1h"
	for workload, want := range map[string]string{
		`batches: [{` + hourly + `, jobs: 20000, runFor: 1s}]`:           "s.yaml:2:29: with a on 2027-01-08, the workload has more than 2000000 pods",
		`rollouts: [{` + hourly + `, replicas: 2000001}]`:                "s.yaml:2:30: with a on 2027-01-04, the workload has more than 2000000 pods",
		`classes: [{` + hourly + `, users: 2000000000, ` + people + `}]`: "more than 20000000 people who might come",
		`classes: [{` + hourly + `, users: 1, ` + people + `}], ` +
			`batches: [{name: b, cron: "0 0 4 1 *", requests: {cpu: 1}, jobs: 2000000, runFor: 1s}]`: "with b on 2027-01-04",
	} {
		s := scenarioOf(t, "workload: {"+workload+"}")
		var err error
		assert.Less(t, allocation.Of(func() { _, err = Build(s, File{}, func(string) {}) }), allocation.MiB, workload)
		assert.ErrorContains(t, err, want)
	}
}

func TestARowMayReachItsLimit(t *testing.T) {
	row := func(bytes int) string { return "0,1,1," + strings.Repeat("x", bytes-len("0,1,1,\n")) + "\n" }
	jobs, err := build(t, "", "arrival,duration,cpu,name\n"+row(maxRowBytes)+"\n"+row(maxRowBytes))
	require.NoError(t, err)
	assert.Len(t, jobs, 2)
	_, err = build(t, "", "arrival,duration,cpu,name\n"+row(maxRowBytes)+row(maxRowBytes+1))
	assert.ErrorContains(t, err, "jobs:3: the line is longer")
}
