package forecast

import (
	"math"
	"slices"
	"time"
)

const (
	// surgeSpan is the last minutes, and paceSpan what they are compared with.
	surgeSpan, paceSpan = 3 * time.Minute, time.Hour
	tick                = 10 * time.Second
	// A crowd is this many standard deviations above chance, and at least this many people.
	crowdDeviations, fewestInCrowd = 4, 6
)

// standsOut reports whether a count is more than chance makes of an expected one.
func standsOut(count, expected float64) bool {
	return count-expected >= max(fewestInCrowd, crowdDeviations*math.Sqrt(expected))
}

// asks counts the people of the last minutes, also those who still wait and so are in no history.
type asks [surgeSpan/tick + 1]struct {
	tick  int64
	count float64
}

func tickOf(at time.Time) int64 { return at.Unix() / int64(tick.Seconds()) }

// Ask notes a person who has asked for a seat.
func (f *Forecaster) Ask(at time.Time) {
	number := max(0, tickOf(at))
	cell := &f.asks[number%int64(len(f.asks))]
	if cell.tick < number {
		cell.tick, cell.count = number, 0
	}
	if cell.tick == number {
		cell.count++
	}
}

func (a *asks) since(from time.Time) (count float64) {
	for _, cell := range a {
		if cell.tick >= tickOf(from) {
			count += cell.count
		}
	}
	return count
}

// followSurge expects a crowd that nothing foretold to go on coming at its pace, for as long as that does not fall.
func (f *Forecaster) followSurge(a *Answer, h *History, q Question, reserve int) {
	from := q.Now.Add(-surgeSpan)
	count := f.asks.since(from)
	if count < fewestInCrowd || count <= float64(reserve) || !standsOut(count, h.background(q.Now.Add(-paceSpan), paceSpan)*float64(surgeSpan)/float64(paceSpan)) {
		return
	}
	// A class that comes a little off its time has had its seats.
	if usual, _ := h.usual(from.Add(-slotLength), surgeSpan+2*slotLength); count <= max(2*usual, scheduled(q.Windows(from, q.Now.Add(early)), from, q.Now)) {
		return
	}
	perMinute := min(count/surgeSpan.Minutes(), f.asks.since(q.Now.Add(-time.Minute)))
	seats := perMinute * q.Horizon.Minutes()
	if perMinute >= count/surgeSpan.Minutes() {
		// Its first minutes do not show how large it will be, and only nodes that are ordered now can come in time.
		seats = max(seats, f.survey.first.usualSize-count)
	}
	a.atLeast(int(math.Round(seats)), "%.0f arrived in the last %.0f min, which nothing foretold", count, surgeSpan.Minutes())
}

// background is the arrivals of a span without its crowds, by the slots that have closed.
func (h *History) background(from time.Time, span time.Duration) float64 {
	first, slots := slotOf(from), int64(span/slotLength)
	counts := make([]float64, 0, slots)
	for slot := first; slot < first+slots; slot++ {
		if count, watched := h.count(slot); watched {
			counts = append(counts, count)
		}
	}
	if len(counts) == 0 {
		return 0
	}
	slices.Sort(counts)
	usual, sum := counts[(len(counts)-1)/2], 0.0
	for _, count := range counts {
		if standsOut(count, usual) {
			count = usual
		}
		sum += count
	}
	return sum * float64(slots) / float64(len(counts))
}
