package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheDefaultStrandsLessThanTheFullestNodeAndBestFit(t *testing.T) {
	small := mix{"small", func(_ trace, random *rand.Rand) trace { return invent(20, random) }}
	for _, f := range forms {
		mean := map[string]float64{}
		for _, s := range subjects[:3] {
			for seed := range uint64(3) {
				result, err := replay(trace{}, small, f, s, 1.3, seed)
				require.NoError(t, err)
				mean[s.name] += result / 3
			}
		}
		assert.Greater(t, mean["tidemark"], mean["best-fit"]+1, f)
		assert.Greater(t, mean["tidemark"], mean["fullest"]+map[form]float64{shared: 2, rounded: -0.5}[f], f)
	}
}

func TestAShareTakesTheCardWhoseRestCanBeUsed(t *testing.T) {
	var pods []pod
	for _, share := range []int64{300, 200, 400, 500, 600} {
		pods = append(pods, pod{gpus: 1, share: share})
	}
	left := func(c core) []int64 {
		l := newLedger([]node{{cpu: 1000, memory: 1000, gpus: 2}})
		require.NoError(t, c.play(l, pods, nil))
		return slices.Sorted(slices.Values(l.rooms[0].cards))
	}
	assert.Equal(t, []int64{0, 0}, left(core{}))
	assert.Equal(t, []int64{100, 500}, left(core{nodeSortPolicy: "{resourceweights: {vcore: 1}}"}), "the tightest card")
}

func TestTheLedgerRefusesWhatDoesNotFitAndWhatWasNotPlaced(t *testing.T) {
	l, p := newLedger([]node{{cpu: 2, memory: 2, gpus: 2}}), &pod{cpu: 1, gpus: 1, share: 600}
	require.NoError(t, l.place(p, 0, []int{0}))
	assert.ErrorContains(t, l.drop(p), "was not placed")
	assert.ErrorContains(t, l.place(p, 0, []int{0}), "does not fit")
}

func TestATraceIsPlayedOrItsMistakeNamed(t *testing.T) {
	const nodes, header = "sn,cpu_milli,memory_mib,gpu,model\na,8000,1024,2,T4\nb,8000,1024,0,\nc,8000,1024,2,A10\n", "cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
	play := func(pods string, args ...string) (string, error) {
		directory, out := t.TempDir(), &strings.Builder{}
		require.NoError(t, os.WriteFile(filepath.Join(directory, "n.csv"), []byte(nodes), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(directory, "p.csv"), []byte(pods), 0o600))
		err := run(append([]string{"-trace", directory, "-nodes", "n.csv", "-pods", "p.csv", "-seeds", "1"}, args...), out)
		return strings.Join(strings.Fields(out.String()), " "), err
	}
	out, err := play(header + "1000,1,1,400,T4|V100\n")
	require.NoError(t, err)
	for _, s := range subjects {
		assert.Contains(t, out, "trace shares "+s.name+" 40.00")
		assert.Contains(t, out, "trace whole "+s.name+" 50.00")
	}
	for pods, want := range map[string]string{
		header + "1000,1,1,400,\nx,1,1,400,\n": `p.csv:3: cpu_milli is "x"`,
		header + "1000,1,1,0,\n":               "p.csv:2: gpu_milli must be",
		header + "1000,1,0,0,\n":               "no pod asks for GPUs",
		"cpu\n1\n":                             "no column cpu_milli",
	} {
		_, err := play(pods)
		assert.ErrorContains(t, err, want)
	}
	_, err = play(header, "-mixes", "trace,odd")
	assert.ErrorContains(t, err, `-mixes: "odd" is none of`)
}
