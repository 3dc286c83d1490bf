package workload

import (
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

func logOf(text string) Log {
	return Log{File: File{Name: "log.csv", Content: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))}, Zone: time.FixedZone("", 3600)}
}

func TestALogReadsTheSameHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		"2027-03-01 09:01\n2027-03-01 09:30",
		"\ufeffLogins in March\r\n\r\nStart Time\r\n2027-03-01T08:01:00Z\r\n\r\n2027-03-01T09:30:00+01:00\r\n",
		"User;Started\n\"Lee, Ann\";1.3.2027 09:01\n;\nbob;01.03.2027 09:30:00\n",
		"Date\tTime\tUser\n2027-03-01\t09:01\tann\n2027/03/01\t9:30:00\tbob\n",
		"timestamp\n1803888060\n1803889800.0\n",
		"date,timestamp\n2027-03-01,1803888060\n2027-03-01,1803889800\n",
		"date;start\n1.3.2027;1.3.2027 09:01\n1.3.2027;1.3.2027 09:30\n",
		"date,time\n2027-03-01,04:01:00-04:00\n2027-03-01,09:30:00+01:00\n",
		"timestamp\n1803888060000\n1803889800000\n",
		"start,arrival,duration,cpu\n2027-03-01 09:09,2027-03-01 09:01,1h,1\n,2027-03-01 09:30,1h,\n",
	} {
		arrivals, err := logOf(text).Arrivals()
		require.NoError(t, err, text)
		var clocks []string
		for _, a := range arrivals {
			clocks = append(clocks, a.At.UTC().Format(time.DateTime))
		}
		assert.Equal(t, []string{"2027-03-01 08:01:00", "2027-03-01 08:30:00"}, clocks, text)
	}
}

func TestALogThatCouldMisleadIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                         "has no header",
		"start\n":                                  "has no arrivals",
		"who,spawned\nann,2027-03-01 09:00":        "name the column",
		"date,user\n2027-03-01,ann\n":              "days without a time",
		"start\n\n2027-03-01 09:00\n1/3/27 9:00":   `log.csv:4: start cannot be "1/3/27 9:00"`,
		"1/3/27 9:00\n2027-03-01 09:00\n":          `log.csv:1: the time cannot be "1/3/27 9:00"`,
		"date,time\n2027-03-01,9:00\n2027-03-01,":  "log.csv:3:",
		"time\n09:00:00\n":                         "write a date",
		"start\n46447.375\n":                       "spreadsheet's number",
		"start\n\"2027-03-01 09:00\n":              "log.csv:2:",
		"time,count\n2027-03-01 09:00,30\n":        "one row for each",
		"start,start\n2027-03-01 09:00,2027-03-02": "twice",
	} {
		_, err := logOf(text).Arrivals()
		assert.ErrorContains(t, err, want, text)
	}
}

func TestNoLogMakesTheReaderPanic(t *testing.T) {
	pieces := []string{"date", "time", "cpu", ",", ";", "\n", "\n", "\"", "2027-03-01", " 09:00", "1", "{", " "}
	for seed := range uint64(500) {
		random, text := rand.New(rand.NewPCG(seed, 0)), []string{"", "date,time\n", "time,x,date\n"}[seed%3]
		for range random.IntN(20) {
			text += pieces[random.IntN(len(pieces))]
		}
		arrivals, err := logOf(text).Arrivals()
		require.True(t, err != nil || len(arrivals) > 0, text)
	}
}

func TestAScenariosHistoryEndsBeforeItsStart(t *testing.T) {
	s, problems := scenario.Read("s.yaml", []byte(`start: 2027-03-01
pools: [{name: p, allocatable: {cpu: 8}}]
tidemark: {buffers: [{name: b, requests: {cpu: 1}, forecast: {max: 9}}]}
history: {file: log.csv}`))
	require.Empty(t, problems.String())
	for _, text := range []string{"start\n2027-03-02 09:00\n", "start\n2020-03-03 09:00\n", "arrival\n33h\n"} {
		histories, err := History(s, logOf(text).File, func(warning string) { t.Error(warning) })
		require.NoError(t, err)
		at, _ := new(histories["b"]).Busiest()
		assert.Equal(t, "2027-02-23 09:00:00", at.UTC().Format(time.DateTime), text)
	}
	_, err := History(s, logOf("start\n46447.375\n").File, nil)
	assert.ErrorContains(t, err, "spreadsheet's number")
}
