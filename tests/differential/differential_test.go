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

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var (
	firstSeed  = flag.Int("seed", 0, "the seed of the first case; the others follow it")
	caseCount  = flag.Int("cases", ordinary.cycle(), "how many cases to try without resource claims")
	claimCount = flag.Int("claims", withClaims.cycle(), "how many cases to try with resource claims")
)

// printedInFull is how many disagreements come with their objects.
const printedInFull = 3

// sides counts kube-scheduler's verdicts on the cases that have a constraint. A refusal counts
// only where the constraint is alone, since only there is it surely the cause.
type sides struct{ runs, refusedAlone int }

func TestTidemarkRunsThePodsThatKubeSchedulerRuns(t *testing.T) {
	require.GreaterOrEqual(t, *firstSeed, 0, "-seed")
	require.GreaterOrEqual(t, min(*caseCount, *claimCount), 0, "-cases and -claims")
	if !lab.HasDevices() {
		*claimCount = 0
	}
	total := *caseCount + *claimCount
	require.Positive(t, total, "-cases and -claims")

	ours, theirs := map[string]verdict{}, map[string]verdict{}
	for n := 0; n*ordinary.batchSize < *caseCount || n*withClaims.batchSize < *claimCount; n++ {
		var (
			trials   sync.WaitGroup
			verdicts [2]map[string]verdict
			failures [2]error
		)
		for i, describe := range []scheduler{tidemark, kubeScheduler} {
			// Creating a scenario writes to it, so each control plane has its own.
			batch := slices.Concat(ordinary.batch(n, *caseCount), withClaims.batch(n, *claimCount))
			trials.Go(func() { verdicts[i], failures[i] = try(t.Context(), describe, batch) })
		}
		trials.Wait()
		labtest.Need(t, errors.Join(failures[:]...))
		maps.Copy(ours, verdicts[0])
		maps.Copy(theirs, verdicts[1])
	}
	require.Len(t, ours, total)
	require.Len(t, theirs, total)
	t.Run("without claims", func(t *testing.T) { ordinary.compare(t, *caseCount, ours, theirs) })
	t.Run("with claims", func(t *testing.T) { withClaims.compare(t, *claimCount, ours, theirs) })
}

// batch returns the nth batch of so many cases, which may be empty.
func (f family) batch(n, cases int) (scenarios []*scenario) {
	for i := n * f.batchSize; i < min(cases, (n+1)*f.batchSize); i++ {
		scenarios = append(scenarios, f.generate(*firstSeed+i))
	}
	return scenarios
}

func (f family) compare(t *testing.T, cases int, ours, theirs map[string]verdict) {
	seen := map[string]sides{}
	var running, combined, disagreements int
	for i := range cases {
		s := f.generate(*firstSeed + i)
		want, got := theirs[s.id], ours[s.id]
		count(seen, s, want)
		if want.runs {
			running++
		}
		if len(s.constraints) > 1 {
			combined++
		}
		if got.runs == want.runs && got.devices == want.devices {
			continue
		}
		t.Errorf("seed %d (%s)\nkube-scheduler: %s %s\nTidemark: %s %s\nreplay: go test -count=1 ./tests/differential -seed %[1]d %[7]s",
			s.seed, strings.Join(s.constraints, " + "), want.detail, want.devices, got.detail, got.devices, f.replay)
		if disagreements++; disagreements <= printedInFull {
			t.Logf("the objects of seed %d:\n%s", s.seed, s)
		}
	}
	t.Logf("%d cases, %d of them combined: %d run, %d do not, %d disagreements", cases, combined, running, cases-running, disagreements)
	if cases < f.cycle() {
		return
	}
	for _, c := range f.constraints {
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
	for _, f := range []family{ordinary, withClaims} {
		for seed := range 3 * len(f.constraints) {
			first, again := f.generate(seed), f.generate(seed)
			require.Equal(t, first.objects(), again.objects(), first.id)
		}
	}
}
