package forecast

import (
	"slices"
	"sort"
	"time"
)

const (
	week = 7 * day
	// surveyEvery is how often the whole history is searched for bursts.
	surveyEvery = 15 * time.Minute
	// A burst is a crowd within burstSpan, against the aroundSpan around it.
	burstSpan, aroundSpan = 15 * time.Minute, 2 * time.Hour
	// maxDrift is how far from its time in another week a burst can still be taken for the same one.
	maxDrift = 4 * time.Hour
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
	// pace is the last week's mean arrivals in an aroundSpan.
	pace float64
}

// need is the reserve that would have seated all but the missable share of people.
type need struct {
	bursts, seats int
	// drift is how far the bursts were from those of earlier weeks, or zero if they keep to no time of the week.
	drift time.Duration
}

// keepReserve holds seats for bursts that come unannounced, since no node boots as fast as they do.
func (f *Forecaster) keepReserve(a *Answer, h *History, q Question) {
	if q.MaxReserve == 0 {
		return
	}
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
	case n.seats == 0, a.Weekly && n.bursts < 2: // once is no habit
	case n.drift > 0:
		likely = s.distance(q.Now) <= n.drift+q.Horizon
	default:
		likely = h.peopleAreAbout(q.Now, s.pace)
	}
	if likely {
		a.atLeast(min(n.seats, q.MaxReserve), "a reserve, since the last week had %d unannounced %s", n.bursts, map[bool]string{true: "burst", false: "bursts"}[n.bursts == 1])
	}
}

func (h *History) survey(q Question) survey {
	s := survey{at: q.Now, bursts: h.bursts(q)}
	var people, slots float64
	for slot := slotOf(q.Now.Add(-week)); slot <= slotOf(q.Now); slot++ {
		if count, watched := h.count(slot); watched {
			people, slots = people+count, slots+1
		}
	}
	s.pace = people / max(1, slots) * float64(aroundSpan/slotLength)
	var first, later []burst
	for _, b := range s.bursts {
		if q.Now.Sub(b.at) > week {
			continue
		}
		if usual, weeks := h.usual(b.at.Add(-burstSpan/2), burstSpan); 2*usual < b.size {
			if first = append(first, b); weeks > 0 {
				later = append(later, b)
			}
		}
	}
	s.first, s.later = s.need(first, people), s.need(later, people)
	return s
}

func (s *survey) need(bursts []burst, people float64) need {
	n := need{bursts: len(bursts)}
	n.seats = sort.Search(int(people), func(seats int) bool {
		var waiting float64
		for _, b := range bursts {
			waiting += max(0, b.size-float64(seats))
		}
		return waiting <= missable*people
	})
	var drifts []time.Duration
	for _, b := range bursts {
		if distance := s.distance(b.at); distance <= maxDrift {
			drifts = append(drifts, distance)
		}
	}
	if len(drifts) > 0 && 4*len(drifts) >= 3*len(bursts) {
		n.drift = slices.Max(drifts) + burstSpan
	}
	return n
}

// distance is how far a time is from the nearest burst of the earlier weeks, by the clocks of its zone.
func (s *survey) distance(at time.Time) time.Duration {
	nearest := week
	for back := 1; back <= weeks; back++ {
		then := at.AddDate(0, 0, -7*back)
		for _, b := range s.bursts {
			nearest = min(nearest, b.at.Sub(then).Abs())
		}
	}
	return nearest
}

// bursts returns those of the whole history, in order.
func (h *History) bursts(q Question) (found []burst) {
	const spanSlots = int64(burstSpan / slotLength)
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
		if 2*q.scheduled(from, startOf(end)) < b.size {
			found = append(found, b)
		}
		slot = end
	}
	return found
}

// peopleAreAbout reports whether this time of day had at least half the mean pace on the last days, and today is no day off.
func (h *History) peopleAreAbout(now time.Time, pace float64) bool {
	var sum float64
	var before []float64
	for back := 1; back <= 7; back++ {
		then := now.AddDate(0, 0, -back)
		if count, watched := h.between(then.Add(-aroundSpan/2), then.Add(aroundSpan/2)); watched {
			sum, before = sum+count, append(before, h.background(then.Add(-quietSpan), quietSpan))
		}
	}
	if len(before) == 0 {
		lately, _ := h.between(now.Add(-aroundSpan), now)
		return 2*lately >= pace
	}
	usually, lately := median(before), h.background(now.Add(-quietSpan), quietSpan)
	dayOff := 2*lately < usually && usually-lately > unusual*deviation(usually)
	return 2*sum >= pace*float64(len(before)) && !dayOff
}
