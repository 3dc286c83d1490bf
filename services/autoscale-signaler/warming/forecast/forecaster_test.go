package forecast

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func question(now time.Time, windows ...state.Window) Question {
	return Question{Now: now, Horizon: horizon, Zone: time.UTC, MaxReserve: 1000, Windows: func(from, until time.Time) []state.Window {
		return slices.DeleteFunc(slices.Clone(windows), func(w state.Window) bool { return !w.End.After(from) || !w.WarmFrom.Before(until) })
	}}
}

func classAt(start time.Time, seats int) state.Window {
	return state.Window{WarmFrom: start.Add(-horizon), Start: start, End: start.Add(time.Hour), Seats: seats}
}

// crowds has 100 people arrive at each of some times.
func crowds(times ...time.Time) func(time.Time) int {
	return func(now time.Time) int { return map[bool]int{true: 100}[slices.Contains(times, now)] }
}

func answer(now time.Time, arrivals func(time.Time) int, windows ...state.Window) Answer {
	return new(Forecaster).Forecast(watched(now, arrivals), question(now, windows...))
}

func TestACrowdIsFollowedWithoutHistoryUntilItEbbs(t *testing.T) {
	after := func(perMinute int, quiet time.Duration, windows ...state.Window) int {
		var f Forecaster
		for i := range 3 * perMinute {
			f.Ask(at(0, 9, 0).Add(time.Duration(i) * time.Minute / time.Duration(perMinute)))
		}
		return f.Forecast(&History{}, question(at(0, 9, 3).Add(quiet), windows...)).Seats
	}
	assert.Equal(t, 120, after(12, 0))
	assert.Zero(t, after(12, time.Minute), "nobody came in the last minute")
	assert.Zero(t, after(1, 0), "three people are no crowd")
	assert.Zero(t, after(12, 0, classAt(at(0, 9, 0), 40)), "its window has its seats")
}

func TestThePaceOfTheLastHourStandsInForHistory(t *testing.T) {
	a := answer(at(0, 3, 0), func(time.Time) int { return 2 })
	assert.Equal(t, Answer{Seats: 7, Why: "4.0 will arrive within 10 min at the pace of the last hour"}, a)
}

func TestAClassWithoutHistoryIsWarmedEarlyAndOnce(t *testing.T) {
	class := classAt(at(7, 9, 0), 100)
	for minute, want := range map[int]int{-21: 0, -19: 100, -11: 100, -10: 0} {
		assert.Equal(t, want, answer(at(7, 9, minute), crowds(), class).Seats, "at minute %d", minute)
	}
	assert.Equal(t, 130, answer(at(7, 8, 45), crowds(), class, classAt(at(7, 9, 0), 30)).Seats, "two classes")
	assert.Zero(t, answer(at(7, 8, 45), crowds(at(0, 9, 0)), class).Seats, "the history knows that nobody comes early")
}

func TestAReserveIsKeptForUnannouncedBurstsAlone(t *testing.T) {
	first := crowds(at(0, 9, 0))
	drifting := crowds(at(0, 9, 0), at(2, 14, 0), at(7, 10, 0), at(9, 13, 0))
	scattered := crowds(at(7, 9, 0), at(8, 13, 0))
	for name, c := range map[string]struct {
		Answer
		seats int
	}{
		"in the first week":            {answer(at(1, 10, 0), first), 145},
		"but not at night":             {answer(at(1, 2, 0), first), 0},
		"nor after a window's class":   {answer(at(1, 10, 0), first, classAt(at(0, 9, 0), 100)), 0},
		"nor once the week is known":   {answer(at(8, 10, 0), first), 0},
		"nor after regular classes":    {answer(at(9, 10, 0), classes(time.UTC)), 0},
		"nor after a single surprise":  {answer(at(9, 10, 0), crowds(at(7, 9, 0))), 0},
		"after two":                    {answer(at(9, 11, 0), scattered), 129},
		"until they are a week old":    {answer(at(16, 11, 0), scattered), 0},
		"around a class that drifts":   {answer(at(14, 8, 0), drifting), 115},
		"and not on its other days":    {answer(at(13, 9, 0), drifting), 0},
		"nor at its day's other hours": {answer(at(14, 5, 0), drifting), 0},
	} {
		assert.Equal(t, c.seats, c.Seats, "%s: %s", name, c.Why)
	}
	capped := question(at(1, 10, 0))
	capped.MaxReserve = 7
	assert.Equal(t, 7, new(Forecaster).Forecast(watched(capped.Now, first), capped).Seats)
}

func TestChanceMakesNoReserve(t *testing.T) {
	for seed := range uint64(8) {
		random, mean := rand.New(rand.NewPCG(seed, 0)), float64(int(1)<<seed)/2
		h := watched(at(10, 12, 0), func(time.Time) (count int) {
			for sum := random.ExpFloat64(); sum < mean; sum += random.ExpFloat64() {
				count++
			}
			return count
		})
		s := h.survey(question(at(10, 12, 0)))
		assert.Zero(t, s.first.seats, "%v in a slot", mean)
	}
}

func TestASteadyLoadHoldsNoSeatWhileThoseWhoLeaveMakeRoom(t *testing.T) {
	load := func(now time.Time) int { return 2 + classes(time.UTC)(now) }
	seats := func(now time.Time, people, withoutRoom int) int {
		var f Forecaster
		for i := range people {
			f.Sit(at(7, 8, 0), i >= withoutRoom)
		}
		return f.Forecast(watched(now, load), question(now)).Seats
	}
	assert.Zero(t, seats(at(7, 8, 0), 200, 9))
	assert.Equal(t, 7, seats(at(7, 8, 0), 200, 11), "too many needed a new node")
	assert.Equal(t, 7, seats(at(7, 8, 0), 50, 0), "too few have come to tell")
	assert.Equal(t, 7, seats(at(8, 8, 0), 200, 0), "that was yesterday")
	assert.Greater(t, seats(at(7, 8, 55), 200, 0), 100, "a class is more than the pace")
}

func TestAnImportedLogIsWhatWatchingWouldHaveSeen(t *testing.T) {
	for seed := range uint64(20) {
		random, now := rand.New(rand.NewPCG(seed, 0)), at(20, 0, 0)
		log := []time.Time{monday, now, now.Add(time.Hour), monday.AddDate(-1, 0, 0)}
		for range 200 {
			log = append(log, monday.Add(time.Duration(random.Int64N(int64(now.Sub(monday))))))
		}
		seen := watched(now.Add(time.Second), crowds())
		for _, arrival := range log {
			seen.Arrive(arrival)
		}
		imported, held := Imported(log, now, time.UTC)
		require.Len(t, held, 202)
		require.Equal(t, *seen, imported)
		require.Equal(t, imported, seen.merged(imported))
	}
}

func TestAGapInALogIsNotTakenForQuiet(t *testing.T) {
	h, _ := Imported([]time.Time{at(0, 9, 0), at(3, 9, 0), at(14, 9, 0)}, at(15, 0, 0), time.UTC)
	for when, want := range map[time.Time]bool{at(0, 0, 0): true, at(2, 9, 0): true, at(7, 9, 0): false, at(14, 0, 0): true, at(14, 12, 0): false} {
		_, watched := h.count(slotOf(when))
		assert.Equal(t, want, watched, when)
	}
}

func TestBatchesTakeNoBuffersPlaceInTheStore(t *testing.T) {
	all := Histories{}
	for i := range MaxBuffers {
		all[fmt.Sprint("b", i)] = *watched(at(0, 1, 0), crowds())
	}
	full := all.Merge(nil)
	all.NoteBatched("b0", at(0, 2, 0))
	assert.Equal(t, full, all.Merge(nil))
}
