package cores

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

var (
	scheduleCount = flag.Int("schedules", 80, "how many schedules of faults to play")
	firstSeed     = flag.Uint64("seed", 0, "the seed of the first schedule")
)

const (
	// stormLength is the number of moves before the faults heal.
	stormLength = 150
	// mostFailures ends a run early.
	mostFailures = 10
)

// schedule is one seeded storm of faults over a small, full cluster, and the calm after it.
type schedule struct {
	*history
	policy
	network
	beliefs
	workforce
	bug plantedBug
	// tally counts what happened, by name.
	tally map[string]int
	// narrates fills told, which costs more than all else.
	narrates bool
}

// verdict stands in for the test, so that a failure ends one schedule and not the run.
type verdict struct {
	testing.TB
	failure string
}

func (v *verdict) Helper()                           {}
func (v *verdict) Errorf(format string, args ...any) { v.failure = fmt.Sprintf(format, args...) }
func (v *verdict) FailNow()                          { panic(v) }

// playSchedule returns why the schedule failed, or nothing. All that happens follows from the seed.
func playSchedule(t *testing.T, seed uint64, bug plantedBug, narrates bool) (s *schedule, failure string) {
	v := &verdict{TB: t}
	s = &schedule{
		history: &history{world: newIdleWorld(v), random: rand.New(rand.NewPCG(seed, 2))},
		bug:     bug, tally: map[string]int{}, narrates: narrates,
	}
	s.workforce = workforce{hasGangs: seed%gangsEvery == 2, stopped: map[string]bool{}}
	defer func() {
		if cause := recover(); cause != nil && cause != v {
			v.failure = fmt.Sprintf("panic: %v\n%s", cause, debug.Stack())
		}
		s.note("the end")
		failure = v.failure
	}()
	s.furnish()
	s.connect()
	for range stormLength {
		s.move()
	}
	s.note("the faults heal")
	s.cuts = nil
	s.requireRecovery()
	return s, ""
}

func (s *schedule) move() {
	switch roll := s.random.IntN(100); {
	case roll < 12:
		s.changeCluster()
	case roll < 26:
		s.passOnChanges()
	case roll < 60:
		s.deliver(pick(s.history, s.paces...))
	case roll < 88:
		s.advanceFlight()
	case roll < 93:
		s.passTime()
	default:
		s.injectFault()
	}
}

func (s *schedule) chance(oneIn int) bool { return s.random.IntN(oneIn) == 0 }

// count tallies something that happened, and tells of it.
func (s *schedule) count(what string, details ...any) {
	s.tally[what]++
	s.note(what, details...)
}

func (s *schedule) note(what string, details ...any) {
	if s.narrates {
		for _, entry := range s.log {
			s.told = append(s.told, "             API: "+entry)
		}
		s.told = append(s.told, s.now.Format("15:04:05.000 ")+strings.TrimSpace(fmt.Sprintln(append([]any{what}, details...)...)))
	}
	s.log = s.log[:0]
}

func (s *schedule) fail(format string, args ...any) {
	s.t.Errorf(format, args...)
	s.t.FailNow()
}

func TestSchedulesOfFaults(t *testing.T) {
	// Schedules are all garbage, and the heap is tiny.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var (
		next, failures atomic.Int64
		players        sync.WaitGroup
		mutex          sync.Mutex
		total          = map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for i := next.Add(1); i <= int64(*scheduleCount) && failures.Load() < mostFailures; i = next.Add(1) {
				seed := *firstSeed + uint64(i-1)
				s, failure := playSchedule(t, seed, plantedBug{}, *scheduleCount == 1)
				if s.narrates {
					t.Log("\n" + strings.Join(s.told, "\n"))
				}
				if failure != "" {
					failures.Add(1)
					t.Errorf("%s\nreplay it with: make test-schedules SEED=%d SCHEDULES=1", failure, seed)
				}
				mutex.Lock()
				total["schedules"]++
				for what, count := range s.tally {
					total[what] += count
				}
				mutex.Unlock()
			}
		})
	}
	players.Wait()
	for _, what := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[what], what)
	}
}

func TestASeedReplaysItsSchedule(t *testing.T) {
	for seed := range uint64(10) {
		first, _ := playSchedule(t, seed, plantedBug{}, true)
		again, _ := playSchedule(t, seed, plantedBug{}, true)
		untold, _ := playSchedule(t, seed, plantedBug{}, false)
		require.Equal(t, first.told, again.told)
		require.Equal(t, first.tally, untold.tally)
	}
}

// summary is a record in a line of the narration.
func summary(record state.Record) string {
	text := fmt.Sprint(record.Kind, " ", record.Key)
	switch value := record.Value.(type) {
	case nil:
		return text + " is gone"
	case *cluster.Pod:
		return fmt.Sprint(text, " ", value.Node, value.Condition.Reason, map[bool]string{true: " leaving"}[value.Terminating])
	case *state.Attempt:
		return fmt.Sprint(text, " #", value.ID, " ", value.Outcome, " ", value.Node)
	case *state.Grant:
		return fmt.Sprint(text, " #", value.Attempt, " ", value.Decision)
	default:
		return text
	}
}

func (s *schedule) between(least, most time.Duration) time.Duration {
	return least + time.Duration(s.random.Int64N(int64(most-least))).Truncate(time.Millisecond)
}
