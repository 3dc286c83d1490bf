package forecast

import (
	"slices"
	"sort"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

const (
	week = 7 * day
	// surveyEvery is how often the whole history is searched for bursts.
	surveyEvery = 15 * time.Minute
	// A burst is a crowd within burstSpan, against the aroundSpan around it.
	burstSpan, aroundSpan = 15 * time.Minute, 2 * time.Hour
	// maxDrift is how far from its time in another week a burst can still be taken for the same one.
	maxDrift      = 4 * time.Hour
	shortestNight = 8 * time.Hour
	// quietSpan is how long a day must be quieter than the others to be taken for a day off.
	quietSpan = 3 * time.Hour
)

// burst is a crowd that no window was open for. Its size is the most who came within one horizon.
type burst struct {
	at   time.Time
	size float64
}

// survey is what the bursts of the history say.
type survey struct {
	at     time.Time
	bursts []burst
	// first is the need for the last week's bursts that came at a time without history, or that it did not
	// foretell. Later is the need for the second kind alone.
	first, later need
	// pace is the last week's mean arrivals in an aroundSpan, without those bursts.
	pace float64
}

// need is the reserve that would have seated all but the missable share of people.
type need struct {
	bursts, seats int
	usualSize     float64
	// drift is how far the bursts were from those of earlier weeks, or zero if they keep to no time of the week.
	drift time.Duration
}

// keepReserve holds seats for bursts that come unannounced, since no node boots as fast as they do. It returns how many.
func (f *Forecaster) keepReserve(a *Answer, h *History, q Question) (seats int) {
	if q.Now.Sub(f.survey.at).Abs() >= surveyEvery {
		f.survey = h.survey(q)
	}
	s := &f.survey
	n := s.first
	if a.Weekly {
		n = s.later
	}
	var likely bool
	switch {
	case n.seats == 0, q.Holiday, a.Weekly && n.bursts < 2: // once is no habit
	case n.drift > 0:
		likely = s.distance(q.Now) <= n.drift+q.Horizon
	default:
		likely = s.peopleAreAbout(h, q.Now)
	}
	if likely {
		seats = min(n.seats, q.MaxReserve)
	}
	a.atLeast(seats, "a reserve, since the last week had %s", wording.Count(n.bursts, "unannounced burst"))
	return seats
}

func (h *History) survey(q Question) survey {
	s := survey{at: q.Now, bursts: h.bursts(q)}
	var people, slots float64
	for slot := slotOf(q.Now.Add(-week)); slot <= slotOf(q.Now); slot++ {
		if count, watched := h.count(slot); watched {
			people, slots = people+count, slots+1
		}
	}
	var first, later []burst
	calm := people
	for _, b := range s.bursts {
		if q.Now.Sub(b.at) > week {
			continue
		}
		calm -= b.size
		if usual, weeks := h.usual(b.at.Add(-burstSpan/2), burstSpan); 2*usual < b.size {
			if first = append(first, b); weeks > 0 {
				later = append(later, b)
			}
		}
	}
	s.pace = max(0, calm) / max(1, slots) * float64(aroundSpan/slotLength)
	s.first, s.later = s.need(first, people), s.need(later, people)
	return s
}

func (s *survey) need(bursts []burst, people float64) need {
	n := need{bursts: len(bursts)}
	// The fewer bursts there were, the likelier it is that the next is larger than all of them.
	growth := 1 + 1/float64(1+len(s.bursts))
	n.seats = sort.Search(int(growth*people), func(seats int) bool {
		var waiting float64
		for _, b := range bursts {
			waiting += max(0, growth*b.size-float64(seats))
		}
		return waiting <= missable*people
	})
	var drifts []time.Duration
	for _, b := range bursts {
		n.usualSize += b.size / float64(len(bursts))
		if distance := s.distance(b.at); distance <= maxDrift {
			drifts = append(drifts, distance)
		}
	}
	// By chance alone, half of them would be near another.
	if len(drifts) > 0 && 10*len(drifts) >= 9*len(bursts) {
		n.drift = slices.Max(drifts) + burstSpan
	}
	return n
}

// distance is how far a time is from the nearest burst of the earlier weeks, by the clocks of its zone.
func (s *survey) distance(at time.Time) time.Duration {
	nearest := week
	for back := 1; back <= weeks; back++ {
		nearest = min(nearest, s.nearest(at.AddDate(0, 0, -7*back)))
	}
	return nearest
}

func (s *survey) nearest(at time.Time) time.Duration {
	nearest := week
	next, _ := slices.BinarySearchFunc(s.bursts, at, func(b burst, at time.Time) int { return b.at.Compare(at) })
	for _, b := range s.bursts[max(0, next-1):min(next+1, len(s.bursts))] {
		nearest = min(nearest, b.at.Sub(at).Abs())
	}
	return nearest
}

// bursts returns those of the whole history, in order.
func (h *History) bursts(q Question) (found []burst) {
	const spanSlots = int64(burstSpan / slotLength)
	// A long schedule is slow to list, so that is done for a day of bursts at once.
	var windows []state.Window
	var listedUntil time.Time
	for slot := h.first; slot < min(h.end(), slotOf(q.Now)+1); slot++ {
		if count, _ := h.count(slot); count < fewestInCrowd {
			continue
		}
		from := startOf(slot).In(q.Zone)
		around := h.background(from.Add(-aroundSpan/2), aroundSpan) / float64(aroundSpan/slotLength)
		end, people := slot, 0.0
		for count, _ := h.count(end); standsOut(count, around); count, _ = h.count(end) {
			end, people = end+1, people+count
		}
		// Among the thousands of slots of a busy history, some stand out by chance.
		if end == slot || !standsOut(people/2, around*float64(min(end-slot, spanSlots))/2) {
			continue
		}
		b := burst{at: from.Add(startOf(end).Sub(from) / 2)}
		for start := from.Add(-slotLength); start.Before(startOf(end)); start = start.Add(time.Minute) {
			count, _ := h.between(start, start.Add(q.Horizon))
			b.size = max(b.size, min(count, people))
		}
		if startOf(end).After(listedUntil) {
			listedUntil = startOf(end).Add(day)
			windows = q.Windows(from, listedUntil.Add(early))
		}
		if 2*scheduled(windows, from, startOf(end)) < b.size {
			found = append(found, b)
		}
		slot = end
	}
	return found
}

// isNight reports whether a time of day lies well within a long part of the day that has had no burst.
func (s *survey) isNight(now time.Time) bool {
	since, until := day, day
	for _, b := range s.bursts {
		gap := (clockOf(now) - clockOf(b.at) + day) % day
		since, until = min(since, gap), min(until, day-gap)
	}
	return since+until >= shortestNight && min(since, until) > aroundSpan
}

func clockOf(at time.Time) time.Duration {
	return time.Duration(at.Hour())*time.Hour + time.Duration(at.Minute())*time.Minute
}

// peopleAreAbout reports whether this time of day had a burst or at least half the mean pace on the last days, and today is no day off.
func (s *survey) peopleAreAbout(h *History, now time.Time) bool {
	var around float64
	var before []float64
	nearBurst := !s.isNight(now)
	for back := 1; back <= 7; back++ {
		then := now.AddDate(0, 0, -back)
		if _, watched := h.count(slotOf(then)); watched {
			around += h.background(then.Add(-aroundSpan/2), aroundSpan)
			before = append(before, h.background(then.Add(-quietSpan), quietSpan))
		}
	}
	if len(before) == 0 {
		return nearBurst || 2*h.background(now.Add(-aroundSpan), aroundSpan) >= s.pace
	}
	usually, lately := median(before), h.background(now.Add(-quietSpan), quietSpan)
	dayOff := len(before) > 2 && 2*lately < usually && usually-lately > unusual*deviation(usually)
	return !dayOff && (nearBurst || around > 0 && 2*around >= s.pace*float64(len(before)))
}
