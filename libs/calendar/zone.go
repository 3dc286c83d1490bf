package calendar

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone database.

	ics "github.com/arran4/golang-ical"
	"github.com/teambition/rrule-go"
)

const (
	// A VTIMEZONE is worked out for these years.
	firstZoneYear, lastZoneYear = 2000, 2099
	maxZones, maxZoneRules      = 100, 200
	maxZoneNameBytes            = 256
)

// zones finds the time zones that a calendar names.
type zones struct {
	defined []*component
	// found has nil for a name that is unknown.
	found map[string]*time.Location
	rules int
}

// lookup prefers the zone database to the calendar's own definition, which may be years old.
// A bare name such as EST means what the calendar says, if it says anything.
func (z *zones) lookup(name string) *time.Location {
	name = plainName(name)
	if zone, known := z.found[name]; known || len(z.found) == maxZones || len(name) > maxZoneNameBytes {
		return zone
	}
	zone := ics.WindowsTimezoneToIANA(name)
	if zone == nil && strings.Contains(name, "/") {
		zone = loadZone(name)
	}
	if i := slices.IndexFunc(z.defined, func(c *component) bool { return strings.EqualFold(plainName(c.first("TZID").value), name) }); zone == nil && i >= 0 {
		zone = z.build(z.defined[i])
	}
	if zone == nil {
		zone = loadZone(name)
	}
	z.found[name] = zone
	return zone
}

// plainName drops quotes, and makes every kind of space a plain one.
func plainName(name string) string { return strings.Join(strings.Fields(strings.Trim(name, `"`)), " ") }

// loadZone also finds an IANA name behind a prefix, as in /mozilla.org/20050126_1/Europe/Paris.
func loadZone(name string) *time.Location {
	for ; name != ""; _, name, _ = strings.Cut(name, "/") {
		if strings.EqualFold(name, "UTC") {
			return time.UTC
		}
		if zone, err := time.LoadLocation(name); err == nil && zone != time.Local {
			return zone
		}
	}
	return nil
}

// clockChange is the moment from which a zone has an offset.
type clockChange struct {
	at     time.Time
	offset int
}

// build returns a location without a name, or nil for a definition that cannot be read.
func (z *zones) build(definition *component) *time.Location {
	var changes []clockChange
	for _, observance := range definition.parts {
		from, fromOK := parseOffset(observance.first("TZOFFSETFROM").value)
		to, toOK := parseOffset(observance.first("TZOFFSETTO").value)
		onsets := z.onsets(observance, time.FixedZone("", from))
		if !fromOK || !toOK || onsets == nil {
			return nil
		}
		for _, wall := range onsets {
			changes = append(changes, clockChange{wall.Add(-time.Duration(from) * time.Second), to})
		}
	}
	slices.SortStableFunc(changes, func(a, b clockChange) int { return a.at.Compare(b.at) })
	zone, _ := time.LoadLocationFromTZData("", zoneData(changes)) // It refuses a zone without an offset.
	return zone
}

func (z *zones) onsets(observance *component, before *time.Location) []time.Time {
	start, ok := parseMoment(observance.first("DTSTART").value)
	if !ok {
		return nil
	}
	onsets := []time.Time{start.wall}
	for _, p := range observance.all("RDATE") {
		for text := range strings.SplitSeq(p.value, ",") {
			if date, ok := parseMoment(text); ok {
				onsets = append(onsets, date.wallIn(before))
			}
		}
	}
	for _, p := range observance.all("RRULE") {
		r, err := parseRule(p.value, start.wall)
		if z.rules++; err != nil || r.options.Freq != rrule.YEARLY || r.timesADay > 1 || z.rules > maxZoneRules {
			return nil
		}
		if r.count > 0 {
			r.settle()
		}
		const years = 10
		for from := time.Date(firstZoneYear, 1, 1, 0, 0, 0, 0, time.UTC); from.Year() < lastZoneYear; from = from.AddDate(years, 0, 0) {
			found := slices.Collect(r.between(from, from.AddDate(years, 0, 0), before))
			if len(found) > years {
				return nil
			}
			onsets = append(onsets, found...)
		}
	}
	return onsets
}

func parseOffset(text string) (seconds int, ok bool) {
	text = strings.ReplaceAll(text, ":", "")
	for _, layout := range []string{"-0700", "-070000"} {
		if parsed, err := time.Parse(layout, text); err == nil {
			_, seconds = parsed.Zone()
			return seconds, true
		}
	}
	return 0, false
}

// zoneData writes changes as version 2 of the format of RFC 8536, the only way to make a time.Location that has any.
func zoneData(changes []clockChange) []byte {
	var offsets []int
	var times, kinds, types []byte
	for _, change := range changes {
		if !slices.Contains(offsets, change.offset) {
			if offsets = append(offsets, change.offset); len(offsets) > 255 {
				return nil
			}
			types = append(binary.BigEndian.AppendUint32(types, uint32(change.offset)), 0, 0)
		}
		times, kinds = binary.BigEndian.AppendUint64(times, uint64(change.at.Unix())), append(kinds, byte(slices.Index(offsets, change.offset)))
	}
	header := func(counts ...int) []byte {
		data := append([]byte("TZif2"), make([]byte, 15+3*4)...)
		for _, count := range counts {
			data = binary.BigEndian.AppendUint32(data, uint32(count))
		}
		return data
	}
	return slices.Concat(header(0, 0, 0), header(len(changes), len(offsets), 1), times, kinds, types, []byte{0})
}
