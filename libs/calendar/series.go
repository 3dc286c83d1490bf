package calendar

import (
	"cmp"
	"slices"
	"time"
)

// series is an event with the changes that other events of its UID make to it.
type series struct {
	*event
	// replaced holds the lessons that were moved or cancelled one by one. Those that were moved are series of their own.
	replaced []moment
	// changes hold from a lesson on, and are in order.
	changes []*event
}

// maxChanges bounds those of one series that hold from a lesson on.
const maxChanges = 16

// latest drops each event that a later version, or its own repeat, stands for. Some programs give
// every event the same UID, so those of one version that start at different times all stay, unless they stand for one lesson.
func latest(events []*event) []*event {
	type identity struct {
		uid      string
		replaces time.Time
	}
	type version struct {
		identity
		start   time.Time
		summary string
	}
	identityOf := func(e *event) identity { return identity{e.uid, e.replaces.instant(time.UTC)} }
	versionOf := func(e *event) version {
		if !e.replaces.wall.IsZero() {
			return version{identity: identityOf(e)}
		}
		return version{identityOf(e), e.start.wall, e.summary}
	}
	newest, last := map[identity]int{}, map[version]*event{}
	for _, e := range events {
		if e.sequence >= newest[identityOf(e)] {
			newest[identityOf(e)], last[versionOf(e)] = e.sequence, e
		}
	}
	return slices.DeleteFunc(events, func(e *event) bool {
		return e.uid != "" && (e.sequence < newest[identityOf(e)] || last[versionOf(e)] != e)
	})
}

// join makes series of events, and returns those events that it has no room for.
func join(events []*event) (all []*series, excess []*event) {
	byUID := map[string]*series{}
	var exceptions []*event
	for _, e := range latest(events) {
		if !e.replaces.wall.IsZero() {
			exceptions = append(exceptions, e)
			continue
		}
		all = append(all, &series{event: e})
		if e.uid != "" {
			byUID[e.uid] = all[len(all)-1]
		}
	}
	slices.SortStableFunc(exceptions, func(a, b *event) int { return a.replaces.instant(time.UTC).Compare(b.replaces.instant(time.UTC)) })
	for _, e := range exceptions {
		s := byUID[e.uid]
		if s == nil { // Someone was invited to this one lesson only.
			all = append(all, &series{event: e})
			continue
		}
		s.complete(e)
		switch {
		case s.cancelled:
		case !e.andFutureOnes:
			s.replaced, all = append(s.replaced, e.replaces), append(all, &series{event: e})
		case len(s.changes) < maxChanges:
			s.changes = append(s.changes, e)
		default:
			excess = append(excess, e)
		}
	}
	return slices.DeleteFunc(all, func(s *series) bool { return s.cancelled }), excess
}

// complete gives an exception what it leaves out. Outlook repeats only what was changed.
func (s *series) complete(e *event) {
	usual := s.event
	if len(s.changes) > 0 {
		usual = s.changes[len(s.changes)-1]
	}
	e.size, e.summary, e.length = cmp.Or(e.size, usual.size), cmp.Or(e.summary, usual.summary), cmp.Or(e.length, usual.length)
	if !e.allDay {
		e.start.zone = cmp.Or(e.start.zone, s.start.zone)
	}
	e.replaces = s.lessonNamed(e.replaces)
}

// appendLessons adds those that are under way at some time in a span. Times without a zone are read in the given one.
func (s *series) appendLessons(lessons []Lesson, from, until time.Time, zone *time.Location) []Lesson {
	// Most events of a large calendar are single ones that are long past.
	if len(s.rules)+len(s.added)+len(s.changes) == 0 && (s.start.wall.After(until.Add(day)) || s.start.wall.Add(s.length.roughly()+day).Before(from)) {
		return lessons
	}
	zone = cmp.Or(s.start.zone, zone)
	// Each part of the series takes its looks from one event, and is shifted as that was.
	looks, begins, shift := s.event, time.Time{}, time.Duration(0)
	for i := 0; ; i++ {
		var ends time.Time
		if i < len(s.changes) {
			ends = s.atUsualTime(s.changes[i].replaces).wallIn(zone)
		}
		for _, p := range s.periods(from.Add(-shift-looks.length.roughly()-day), until.Add(-shift+day), zone) {
			if wall := p.start.wall; looks.cancelled || wall.Before(begins) || !ends.IsZero() && !wall.Before(ends) {
				continue
			}
			lesson := looks.lessonAt(p.start.wall.Add(shift), cmp.Or(p.length, looks.length), zone)
			if lesson.Start.Before(until) && (lesson.End.After(from) || !lesson.Start.Before(from)) {
				lessons = append(lessons, lesson)
			}
		}
		if ends.IsZero() {
			return lessons
		}
		if looks, begins, shift = s.changes[i], ends, 0; !looks.cancelled {
			shift = looks.start.wallIn(zone).Sub(begins)
		}
	}
}

// periods returns, by the zone's clocks, the lessons that start in a span of wall time, and added ones that last into it.
func (s *series) periods(from, until time.Time, zone *time.Location) (found []period) {
	for _, p := range s.added {
		if p.start.wall.Before(until.Add(day)) && p.start.wall.Add(p.length.roughly()+day).After(from) {
			found = append(found, period{moment{wall: p.start.wallIn(zone)}, p.length})
		}
	}
	if start := s.start.wall; start.Before(until) && !start.Before(from) && !s.endsBeforeItStarts(zone) {
		found = append(found, period{start: moment{wall: start}})
	}
	for _, r := range s.rules {
		for wall := range r.between(from, until, zone) {
			found = append(found, period{start: moment{wall: wall}})
		}
	}
	if len(found) == 0 {
		return nil
	}
	times, days := map[time.Time]bool{}, map[time.Time]bool{}
	for _, m := range slices.Concat(s.excluded, s.replaced) {
		if m.isDate || s.allDay {
			days[m.wallIn(zone).Truncate(day)] = true
		} else {
			times[m.wallIn(zone)] = true
		}
	}
	return slices.DeleteFunc(found, func(p period) bool {
		gone := times[p.start.wall] || days[p.start.wall.Truncate(day)]
		times[p.start.wall] = true // What comes about in two ways is one lesson.
		return gone
	})
}

// endsBeforeItStarts is true of what Google Calendar leaves of a series that was deleted from its first lesson on.
func (s *series) endsBeforeItStarts(zone *time.Location) bool {
	return len(s.rules) == 1 && !s.rules[0].until.wall.IsZero() && s.rules[0].until.wallIn(zone).Before(s.start.wall)
}

func (e *event) lessonAt(wall time.Time, l length, zone *time.Location) Lesson {
	lesson := Lesson{
		Summary: e.summary, Size: e.size, Zone: zone,
		Start: moment{wall: wall}.instant(zone), End: moment{wall: wall.AddDate(0, 0, l.days)}.instant(zone).Add(l.elapsed),
	}
	if e.allDay {
		lesson.Days = l.days
	}
	return lesson
}
