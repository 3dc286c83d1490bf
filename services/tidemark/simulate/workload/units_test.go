package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStatedUnitOrOrderIsUsed(t *testing.T) {
	for workload, row := range map[string]string{
		"units: {duration: minutes, cpu: m, memory: MiB}": "2027-02-01 09:00,90,1500,4096",
		"units: {duration: h, memory: Gi, arrival: us}":   "1801472400000000,1:30,1.5,4",
		"units: {duration: m, memory: bytes, arrival: d}": "46419.375,90:00,1.5,4294967296",
		"units: {duration: ms, memory: Ki}":               "1801472400000,1h30m,1.5,4Gi",
		"dateOrder: dmy":                                  "1/2/27 9:00,0-01:30:00,1.5,4Gi",
		"dateOrder: MDY":                                  "02.01.2027 9:00:00 am,5400,1.5,4Gi",
		"dateOrder: ymd":                                  "27-02-01T09:00:00,0 days 01:30:00,1.5,4Gi",
		"skip: 0s":                                        "Mon Feb  1 09:00:00 2027,5400,1.5,4Gi",
		"":                                                `"Mon, 01 Feb 2027 04:00:00 -0500",5400,1.5,4Gi`,
	} {
		pods, _, err := played(t, workload, "arrival,duration,cpu,memory\n"+row)
		require.NoError(t, err, workload)
		assert.Equal(t, []string{"job 02-01T09:00 1h30m0s 1500m cpu, 4Gi memory"}, pods, workload)
	}
}

func TestOneDateShowsTheOrderOfAll(t *testing.T) {
	for _, rows := range []string{"12/02/2027 09:00,1,1\n13/02/2027 09:00,1,1", "02/12/2027 09:00,1,1\n02/13/2027 09:00,1,1"} {
		pods, _, err := played(t, "", "arrival,duration,cpu\n"+rows)
		require.NoError(t, err)
		assert.Equal(t, []string{"job 02-12T09:00 1s 1 cpu", "job 02-13T09:00 1s 1 cpu"}, pods)
	}
}

func TestWhatCouldMeanTwoThingsNamesTheKeyThatWouldTell(t *testing.T) {
	for rows, want := range map[string]string{
		"01/02/2027 09:00,1h,1,":             `jobs:2: arrival cannot be "01/02/2027 09:00": nothing tells the order of day, month and year`,
		"13/02/27 09:00,1h,1,":               "dateOrder: dmy, mdy or ymd",
		"13/02/2027,1h,1,\n02/13/2027,1h,1,": "jobs:3: arrival cannot be \"02/13/2027\": there is no such day in the order dmy",
		"0,1:30,1,":                          "units: {duration: h} or {duration: m}",
		"0,90,1,":                            `Runtime (min) cannot be "90": the header speaks of min`,
		"0,1h,1,4096":                        "units: {memory: Mi}",
	} {
		_, _, err := played(t, `columns: {duration: "Runtime (min)"}`, "arrival,Runtime (min),cpu,memory\n"+rows)
		assert.ErrorContains(t, err, want)
	}
}
