package forecast

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

const (
	// trendSpan is long enough that one cancelled class is no holiday, and short enough to be over by morning.
	trendSpan = 6 * time.Hour
	// trendPrior is added to both sides of the trend, so that a handful of people does not decide about a class.
	trendPrior = 10
	maxTrend   = 3
	// steadySlots is the span whose median is the present pace. A burst does not move a median.
	steadySlots = 7
	// These are in standard deviations: the seats to add, and how far the last hours must be off to be a trend.
	margin, unusual = 1.5, 2.5
	turnoutSpread   = 0.2
	// Up to scatteredMost arrivals in a scatteredSpan keep no timetable of minutes, so most horizons usually have none.
	scatteredSpan, scatteredMost = 2 * time.Hour, 20
)

// Prediction is the arrivals to expect within a horizon, and the seats to hold for them.
type Prediction struct {
	Seats   int
	Horizon time.Duration
	// Usual is the arrivals at this time in earlier Weeks, and Trend how the last hours compare with theirs.
	Usual, Trend float64
	Weeks        int
	// Steady is the arrivals if the present pace goes on.
	Steady float64
	// Scattered is the usual arrivals of the hours around, if they are few and decide the seats.
	Scattered float64
}

// Predict reports false if this time of the week has not been watched before. Weeks are counted
// by the zone's clocks.
func (h *History) Predict(now time.Time, horizon time.Duration, zone *time.Location) (Prediction, bool) {
	now = now.In(zone)
	p := Prediction{Horizon: horizon, Trend: 1}
	p.Usual, p.Weeks = h.usual(now, horizon)
	if p.Weeks == 0 {
		return p, false
	}
	// The slot that is under way would look like a lull.
	closed := now.Truncate(slotLength)
	if lately, known := h.between(closed.Add(-trendSpan), closed); known {
		if usually, weeks := h.usual(closed.Add(-trendSpan), trendSpan); weeks > 0 && math.Abs(lately-usually) > unusual*deviation(usually) {
			prior := float64(trendPrior)
			if lately < usually && 2*usually >= p.Usual {
				prior = 0 // enough are missing to believe that nobody comes
			}
			p.Trend = min((lately+prior)/(usually+prior), maxTrend)
		}
	}
	paces := make([]float64, steadySlots)
	for i := range paces {
		end := closed.Add(-time.Duration(i) * slotLength)
		paces[i], _ = h.between(end.Add(-slotLength), end)
	}
	p.Steady = median(paces) * float64(horizon) / float64(slotLength)
	expected := p.expected()
	if p.Trend < 1 && expected < 0.5 {
		return p, true // a holiday's stragglers are not worth a node
	}
	p.Seats = seatsFor(expected)
	if around := h.scattered(now.Add((horizon - scatteredSpan) / 2).Truncate(slotLength)); around > 0 {
		rate := around * float64(horizon) / float64(scatteredSpan)
		if seats := int(math.Ceil(rate + margin*deviation(rate))); seats > p.Seats {
			p.Seats, p.Scattered = seats, around
		}
	}
	return p, true
}

func (p Prediction) expected() float64 { return max(p.Usual*p.Trend, p.Steady) }

func seatsFor(expected float64) int { return int(math.Round(expected + margin*deviation(expected))) }

// scattered is the usual arrivals of a scatteredSpan if they are few, and no small class that comes together.
func (h *History) scattered(from time.Time) float64 {
	const together, fewestInClass = 15 * time.Minute, 4
	around, _ := h.usual(from, scatteredSpan)
	if around > scatteredMost {
		return 0
	}
	// A class may lie across either end.
	for offset := slotLength - together; around > 0 && offset < scatteredSpan; offset += slotLength {
		if part, _ := h.usual(from.Add(offset), together); part >= max(fewestInClass, around/2) {
			return 0
		}
	}
	return around
}

// deviation is that of a count, which varies by chance and with each week's turnout.
func deviation(count float64) float64 { return math.Hypot(math.Sqrt(count), turnoutSpread*count) }

// usual is the median of a span's arrivals over the earlier weeks, which one holiday among them does not lower.
func (h *History) usual(from time.Time, span time.Duration) (arrivals float64, known int) {
	counts := make([]float64, 0, weeks)
	for week := 1; week <= weeks; week++ {
		then := from.AddDate(0, 0, -7*week)
		if count, watched := h.between(then, then.Add(span)); watched {
			counts = append(counts, count)
		}
	}
	return median(counts), len(counts)
}

// median takes the upper of two middles, since a seat too few costs more than one too many.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// String says what the prediction rests on.
func (p Prediction) String() string {
	minutes := math.Round(p.Horizon.Minutes())
	if p.Scattered > 0 {
		return fmt.Sprintf("%.0f usually arrive in these %.0f hours, at scattered times", p.Scattered, scatteredSpan.Hours())
	}
	if p.Steady > p.Usual*p.Trend {
		return fmt.Sprintf("%.0f will arrive within %.0f min at the present pace, against the usual %.0f", p.Steady, minutes, p.Usual)
	}
	text := fmt.Sprintf("%.0f usually arrive within %.0f min (%s of history)", p.Usual, minutes, wording.Count(p.Weeks, "week"))
	if percent := 10 * math.Round(10*p.Trend); percent != 100 && p.Usual > 0 {
		text += fmt.Sprintf(", and the last %.0f h had %.0f%% of their usual", trendSpan.Hours(), percent)
	}
	return text
}
