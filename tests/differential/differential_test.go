package differential

import (
	"errors"
	"flag"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var (
	// cycle is the fewest cases that go through every round.
	cycle = len(rounds) * len(constraints)

	firstSeed = flag.Int("seed", 0, "the seed of the first case; the others follow it")
	caseCount = flag.Int("cases", cycle, "how many cases to try")
)

const (
	// batchSize is how many cases share a control plane. kube-scheduler tries each pod on every node.
	batchSize = 560
	// printedInFull is how many disagreements come with their objects.
	printedInFull = 3
)

// sides counts kube-scheduler's verdicts on the cases that have a constraint. A refusal counts
// only where the constraint is alone, since only there is it surely the cause.
type sides struct{ runs, refusedAlone int }

func TestTidemarkRunsThePodsThatKubeSchedulerRuns(t *testing.T) {
	require.GreaterOrEqual(t, *firstSeed, 0, "-seed")
	require.Positive(t, *caseCount, "-cases")
	seeds := make([]int, *caseCount)
	for i := range seeds {
		seeds[i] = *firstSeed + i
	}
	ours, theirs := map[string]verdict{}, map[string]verdict{}
	for batch := range slices.Chunk(seeds, batchSize) {
		var (
			trials   sync.WaitGroup
			verdicts [2]map[string]verdict
			failures [2]error
		)
		for i, describe := range []scheduler{tidemark, kubeScheduler} {
			trials.Go(func() { verdicts[i], failures[i] = try(t.Context(), describe, batch) })
		}
		trials.Wait()
		labtest.Need(t, errors.Join(failures[:]...))
		maps.Copy(ours, verdicts[0])
		maps.Copy(theirs, verdicts[1])
	}
	require.Len(t, ours, len(seeds))
	require.Len(t, theirs, len(seeds))

	seen := map[string]sides{}
	var running, combined, disagreements int
	for _, seed := range seeds {
		s := generate(seed)
		want, got := theirs[s.id], ours[s.id]
		count(seen, s, want)
		if want.runs {
			running++
		}
		if len(s.constraints) > 1 {
			combined++
		}
		if got.runs == want.runs {
			continue
		}
		t.Errorf("seed %d (%s)\nkube-scheduler: %s\nTidemark: %s\nreplay: go test -count=1 ./tests/differential -seed %[1]d -cases 1",
			seed, strings.Join(s.constraints, " + "), want.detail, got.detail)
		if disagreements++; disagreements <= printedInFull {
			t.Logf("the objects of seed %d:\n%s", seed, s)
		}
	}
	t.Logf("%d cases, %d of them combined: %d run, %d do not, %d disagreements", len(seeds), combined, running, len(seeds)-running, disagreements)
	if len(seeds) < cycle {
		return
	}
	for _, c := range constraints {
		t.Logf("%-34s %4d run %4d refused by it alone", c.name, seen[c.name].runs, seen[c.name].refusedAlone)
		assert.Positive(t, seen[c.name].runs, "no pod ran with %q", c.name)
		assert.Positive(t, seen[c.name].refusedAlone, "no pod was refused by %q alone", c.name)
	}
}

func count(seen map[string]sides, s *scenario, v verdict) {
	for _, name := range s.constraints {
		tally := seen[name]
		if v.runs {
			tally.runs++
		} else if len(s.constraints) == 1 {
			tally.refusedAlone++
		}
		seen[name] = tally
	}
}

func TestASeedAlwaysGivesTheSameCase(t *testing.T) {
	for seed := range 2 * len(constraints) {
		first, again := generate(seed), generate(seed)
		require.Equal(t, first.objects(), again.objects(), "seed %d", seed)
	}
}
