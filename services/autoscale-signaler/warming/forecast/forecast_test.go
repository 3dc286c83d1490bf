package forecast

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
)

const horizon = 10 * time.Minute

var monday = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

func at(day, hour, minute int) time.Time {
	return monday.Add(time.Duration((day*24+hour)*60+minute) * time.Minute)
}

// watched returns a history from Monday up to a time.
func watched(until time.Time, arrivals func(time.Time) int) *History {
	h := &History{}
	for now := monday; now.Before(until); now = now.Add(slotLength) {
		h.Watch(now)
		for range arrivals(now) {
			h.Arrive(now)
		}
	}
	return h
}

// classes has 100 people arrive at 9:00 and at 11:00 each day, by a zone's clocks, but for holidays.
func classes(zone *time.Location, holidays ...int) func(time.Time) int {
	return func(now time.Time) int {
		for _, day := range holidays {
			if now.YearDay() == at(day, 0, 0).YearDay() {
				return 0
			}
		}
		if clock := now.In(zone).Format("15:04"); clock == "09:00" || clock == "11:00" {
			return 100
		}
		return 0
	}
}

func seats(t *testing.T, now time.Time, zone *time.Location, arrivals func(time.Time) int) int {
	p, known := watched(now, arrivals).Predict(now, horizon, zone)
	require.True(t, known)
	return p.Seats
}

func TestSeatsComeAheadOfAClassAndCountDown(t *testing.T) {
	for minute, want := range map[int]int{-11: 0, -8: 55, -5: 134, 0: 134, 4: 29, 5: 0} {
		assert.Equal(t, want, seats(t, at(7, 9, minute), time.UTC, classes(time.UTC)), "at minute %d", minute)
	}
}

func TestNothingIsPredictedOfATimeThatWasNotWatched(t *testing.T) {
	_, known := watched(at(6, 9, 0), classes(time.UTC)).Predict(at(6, 9, 0), horizon, time.UTC)
	assert.False(t, known)
}

func TestAHolidayCostsOneClassAndIsThenForgotten(t *testing.T) {
	holiday := classes(time.UTC, 14)
	assert.Equal(t, 134, seats(t, at(14, 8, 55), time.UTC, holiday))
	assert.Zero(t, seats(t, at(14, 10, 55), time.UTC, holiday))
	assert.Equal(t, 134, seats(t, at(15, 8, 55), time.UTC, holiday), "the next morning")
	assert.Equal(t, 134, seats(t, at(21, 8, 55), time.UTC, holiday), "the next week")
}

func TestAHolidayWithStragglersHoldsNoSeatThroughOfficeHours(t *testing.T) {
	office := func(now time.Time) int {
		if now.Before(at(7, 0, 0)) {
			return map[bool]int{true: 3}[now.Hour() >= 8]
		}
		return map[bool]int{true: 1}[now.Minute() == 0 && now.Hour()%3 == 0]
	}
	for hour := 10; hour < 22; hour++ {
		assert.Zero(t, seats(t, at(7, hour, 30), time.UTC, office), "at %d:30", hour)
	}
}

func TestAFewPeopleAtScatteredTimesFindSeatsBetweenThem(t *testing.T) {
	hourly := func(now time.Time) int {
		return map[bool]int{true: 2}[now.Minute() == 0 && now.Hour() >= 9 && now.Hour() < 17]
	}
	p, _ := watched(at(7, 12, 30), hourly).Predict(at(7, 12, 30), horizon, time.UTC)
	assert.Equal(t, []any{2, "4 usually arrive in these 2 hours, at scattered times"}, []any{p.Seats, p.String()})
	assert.Zero(t, seats(t, at(7, 20, 0), time.UTC, hourly))

	seminar := func(now time.Time) int {
		return map[string]int{"08:55": 2, "09:00": 3, "09:05": 1}[now.Format("15:04")]
	}
	history := watched(at(7, 7, 0), seminar)
	for minute := range 240 {
		p, _ := history.Predict(at(7, 7, minute), horizon, time.UTC)
		require.Zero(t, p.Scattered, "a small class is not scattered, at minute %d", minute)
	}
}

func TestACancelledSeminarDoesNotCancelALecture(t *testing.T) {
	arrivals := func(now time.Time) int {
		return classes(time.UTC)(now) + map[bool]int{true: 9}[now.Format("15:04") == "07:30" && now.Before(at(7, 0, 0))]
	}
	assert.Equal(t, 72, seats(t, at(7, 8, 55), time.UTC, arrivals))
}

func TestAClassKeepsItsHourAcrossAClockChange(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	assert.Equal(t, 134, seats(t, time.Date(2027, 3, 15, 8, 55, 0, 0, zone), zone, classes(zone)))
}

func TestASteadySurgeIsFollowedAndABurstIsNot(t *testing.T) {
	since := func(start time.Time) func(time.Time) int {
		return func(now time.Time) int { return map[bool]int{true: 18}[now.After(start)] }
	}
	assert.Equal(t, 50, seats(t, at(7, 12, 0), time.UTC, since(at(7, 11, 30))))
	assert.Zero(t, seats(t, at(7, 12, 0), time.UTC, since(at(7, 11, 45))))
}

func TestHistoriesSurviveStorageAndMergeInAnyOrder(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		generate := func() Histories {
			var h History
			for range 200 {
				when := at(random.IntN(40), random.IntN(24), random.IntN(60))
				h.Watch(when)
				for range random.IntN(300) {
					h.Arrive(when)
				}
			}
			require.LessOrEqual(t, len(h.cells), maxSlots)
			return Histories{"a": h}
		}
		a, b, stored := generate(), generate(), &corev1.ConfigMap{}
		both := a.Merge(b)
		require.Equal(t, both, b.Merge(a))
		require.Equal(t, both, both.Merge(a))
		require.NoError(t, both.WriteTo(stored))
		read, err := Read(stored)
		require.NoError(t, err)
		require.Equal(t, both, read)
	}
}

func TestTheMostHistoriesFitAConfigMap(t *testing.T) {
	full, all, stored := History{first: slotOf(monday), cells: make([]uint16, maxSlots)}, Histories{}, &corev1.ConfigMap{}
	for i := range full.cells {
		full.cells[i] = maxCell
	}
	for i := range MaxBuffers + 1 {
		full.first++
		all[fmt.Sprint(i)] = full
	}
	require.NoError(t, all.Merge(nil).WriteTo(stored))
	assert.NotContains(t, stored.BinaryData, "0", "the one that ended first")
	assert.Less(t, len(stored.BinaryData)*len(stored.BinaryData["1"]), corev1.MaxSecretSize)
}

func TestFormatOneIsReadAndNoOther(t *testing.T) {
	stored := &corev1.ConfigMap{BinaryData: map[string][]byte{"good": {0x80, 0x01, 0, 1, 0xc9, 0x01}, "cut": {5, 0x80}}}
	stored.Annotations = map[string]string{config.FormatAnnotation: "1"}
	read, err := Read(stored)
	assert.ErrorContains(t, err, "cut in the ConfigMap")
	assert.Equal(t, Histories{"good": {first: 128, cells: []uint16{0, 1, 201}}}, read)

	stored.Annotations[config.FormatAnnotation] = "2"
	_, err = Read(stored)
	assert.ErrorIs(t, err, config.ErrFormat)
}

func TestAFewPeopleFewerAreNoTrend(t *testing.T) {
	early := func(now time.Time) int {
		return classes(time.UTC)(now) + map[bool]int{true: 1}[now.Hour() == 8 && (now.Before(at(7, 0, 0)) || now.Minute() < 20)]
	}
	p, _ := watched(at(7, 9, 0), early).Predict(at(7, 9, 0), horizon, time.UTC)
	assert.Equal(t, 1.0, p.Trend)
}
