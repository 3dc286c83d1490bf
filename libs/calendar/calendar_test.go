package calendar

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/teambition/rrule-go"
	"golang.org/x/text/encoding/unicode"
)

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// file takes each event as its lines, with | between them.
func file(events ...string) []byte {
	text := "BEGIN:VCALENDAR\n"
	for _, e := range events {
		text += "BEGIN:VEVENT\n" + strings.ReplaceAll(e, "|", "\n") + "\nEND:VEVENT\n"
	}
	return []byte(text + "END:VCALENDAR\n")
}

// read also checks that packing changes nothing.
func read(t *testing.T, text []byte) *Calendar {
	c, err := Parse(text)
	require.NoError(t, err)
	packed, err := Pack(text)
	require.NoError(t, err)
	opened, err := Open(packed)
	require.NoError(t, err)
	require.Equal(t, c.Skipped, opened.Skipped)
	require.Equal(t, in2027(c), in2027(opened))
	return c
}

func in2027(c *Calendar) (lessons []string) {
	for _, l := range c.Between(newYear, newYear.AddDate(1, 0, 0), time.UTC) {
		text := fmt.Sprint(l.Start.Format("Jan 2 15:04 "), l.End.Sub(l.Start).Minutes())
		if l.Size.Given {
			text += fmt.Sprintf(" %d/%d/%d", l.Size.Seats, l.Size.Replicas, l.Size.Nodes)
		}
		lessons = append(lessons, strings.TrimSpace(text+" "+l.Summary))
	}
	return lessons
}

func fixture(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestExportsReadAlikeHoweverTheyAreSaved(t *testing.T) {
	for name, want := range map[string][]string{
		"google.ics": {
			"Mar 2 16:00 90 40/0/0 Statistics", "Mar 4 16:00 90 40/0/0 Statistics", "Mar 16 15:00 90 40/0/0 Statistics",
			"Mar 19 19:00 120 60/0/0 Statistics, midterm", "Mar 23 15:00 90 40/0/0 Statistics", "Mar 25 15:00 90 40/0/0 Statistics", "Mar 27 15:00 180 0/5/0 Workshop",
		},
		"outlook.ics": {
			"Mar 1 08:00 90 25/0/0 Übung", "Mar 16 12:00 90 25/0/0 Übung", "Mar 22 08:00 90 25/0/0 Übung", "Mar 27 11:00 60 0/0/2 Lab",
			"Mar 28 10:00 60 0/0/2 Lab", "Apr 12 07:00 90 25/0/0 Übung", "Apr 20 09:30 60 8/0/0 Guest lecture (seats: 8)",
		},
	} {
		plain := fixture(t, name)
		crlf := strings.ReplaceAll(plain, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		require.NoError(t, err)
		lower := strings.NewReplacer("BEGIN:V", "begin:v", "DTSTART", "dtstart", "TZID=", "tzid=", "FREQ=WEEKLY", "freq=weekly").Replace(plain)
		for i, text := range []string{plain, crlf, "\ufeff" + crlf, wide, lower, "\n\n" + strings.ReplaceAll(plain, "\n", "\r\r\n"), strings.TrimSpace(plain)} {
			c := read(t, []byte(text))
			assert.Empty(t, c.Skipped, "%s, variant %d", name, i)
			assert.Equal(t, want, in2027(c), "%s, variant %d", name, i)
		}
	}
}

func TestPackingLeavesOutWhatIsPrivate(t *testing.T) {
	packed, err := Pack([]byte(fixture(t, "google.ics")))
	require.NoError(t, err)
	text, err := Unpack(packed)
	require.NoError(t, err)
	assert.NotRegexp(t, "4711|tutor", string(text))
}

func TestLessons(t *testing.T) {
	const monday = "UID:a|DTSTART;TZID=Europe/Paris:20270104T090000|DURATION:PT1H|"
	const four = monday + "RRULE:FREQ=WEEKLY;COUNT=4"
	const second = "UID:a|RECURRENCE-ID:20270111T080000Z|"
	const onwards = "UID:a|RECURRENCE-ID;RANGE=THISANDFUTURE;TZID=Europe/Paris:20270111T090000|"
	for name, test := range map[string]struct {
		events []string
		want   string
	}{
		"every other week":     {[]string{monday + "RRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=3"}, "Jan 4 08:00 60, Jan 18 08:00 60, Feb 1 08:00 60"},
		"weeks from Monday":    {[]string{monday + "RRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=3;BYDAY=MO,SU"}, "Jan 4 08:00 60, Jan 10 08:00 60, Jan 18 08:00 60"},
		"weeks from Sunday":    {[]string{monday + "RRULE:FREQ=WEEKLY;INTERVAL=2;COUNT=3;BYDAY=MO,SU;WKST=SU"}, "Jan 4 08:00 60, Jan 17 08:00 60, Jan 18 08:00 60"},
		"the first workday":    {[]string{monday + "RRULE:FREQ=MONTHLY;COUNT=3;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1;"}, "Jan 4 08:00 60, Feb 1 08:00 60, Mar 1 08:00 60"},
		"until a date":         {[]string{monday + "RRULE:FREQ=DAILY;UNTIL=20270105"}, "Jan 4 08:00 60, Jan 5 08:00 60"},
		"until just before":    {[]string{monday + "RRULE:FREQ=DAILY;UNTIL=20270105T075959Z"}, "Jan 4 08:00 60"},
		"until before it":      {[]string{monday + "RRULE:FREQ=DAILY;UNTIL=20270103T225959Z"}, ""},
		"since long ago":       {[]string{"DTSTART:19700131T090000Z|RRULE:FREQ=MONTHLY;UNTIL=20270501"}, "Jan 31 09:00 0, Mar 31 09:00 0"},
		"exceptions count":     {[]string{four + "|EXDATE:20270104T080000Z|EXDATE;VALUE=DATE:20270111|EXDATE:20270118T090000"}, "Jan 25 08:00 60"},
		"another zone's":       {[]string{four + "|EXDATE;TZID=Tokyo\u00a0Standard Time:20270104T170000,20270111T170000,20270118T090000"}, "Jan 18 08:00 60, Jan 25 08:00 60"},
		"added dates":          {[]string{monday + "RDATE:20270104T080000Z,20270105T120000Z|RDATE;VALUE=DATE:20270701"}, "Jan 4 08:00 60, Jan 5 12:00 60, Jul 1 07:00 60"},
		"added periods":        {[]string{monday + "RDATE;VALUE=PERIOD:20270105T120000Z/PT2H,20270106T120000Z/20270106T123000Z"}, "Jan 4 08:00 60, Jan 5 12:00 120, Jan 6 12:00 30"},
		"one cancelled":        {[]string{second + "STATUS:CANCELLED", four}, "Jan 4 08:00 60, Jan 18 08:00 60, Jan 25 08:00 60"},
		"all cancelled":        {[]string{four + "|STATUS:CANCELLED", second + "DTSTART:20270112T080000Z"}, ""},
		"one moved into 2028":  {[]string{four, second + "DTSTART:20280112T080000Z"}, "Jan 4 08:00 60, Jan 18 08:00 60, Jan 25 08:00 60"},
		"moved, without peers": {[]string{second + "DTSTART:20270112T080000Z"}, "Jan 12 08:00 0"},
		"named by its day":     {[]string{monday + "RRULE:FREQ=DAILY;COUNT=1", "UID:a|RECURRENCE-ID;TZID=Europe/Paris:20270104T000000|DTSTART:20270104T150000"}, "Jan 4 14:00 60"},
		"moved twice": {
			[]string{monday, "UID:a|RECURRENCE-ID:20270104T080000Z|SEQUENCE:2|DTSTART:20270106T080000Z", "UID:a|RECURRENCE-ID:20270104T080000Z|SEQUENCE:1|DTSTART:20270105T080000Z"},
			"Jan 6 08:00 60",
		},
		"changed from then on": {
			[]string{four + "|EXDATE:20270118T080000Z", onwards + "DTSTART;TZID=Europe/Paris:20270112T100000|DURATION:PT2H|DESCRIPTION:seats: 9"},
			"Jan 4 08:00 60, Jan 12 09:00 120 9/0/0, Jan 26 09:00 120 9/0/0",
		},
		"moved twice in one version": {[]string{monday, "UID:a|RECURRENCE-ID:20270104T080000Z|DTSTART:20270105T080000Z", "UID:a|RECURRENCE-ID:20270104T080000Z|DTSTART:20270106T080000Z"}, "Jan 6 08:00 60"},
		"left out by its midnight":   {[]string{four + "|EXDATE;TZID=Europe/Paris:20270111T000000|EXDATE:20270118T000000"}, "Jan 4 08:00 60, Jan 25 08:00 60"},
		"one of two a day left out":  {[]string{"DTSTART:20270104T000000Z|RRULE:FREQ=DAILY;BYHOUR=0,9;COUNT=2|EXDATE:20270104T000000Z"}, "Jan 4 09:00 0"},
		"a copy of a lesson repeats": {[]string{second + "DTSTART:20270112T080000Z|RRULE:FREQ=WEEKLY;COUNT=2"}, "Jan 12 08:00 0, Jan 19 08:00 0"},
		"a moved lesson does not":    {[]string{monday, "UID:a|RECURRENCE-ID:20270104T080000Z|DTSTART:20270105T080000Z|RRULE:FREQ=WEEKLY"}, "Jan 5 08:00 60"},
		"called off in German":       {[]string{monday + "SUMMARY:Abgesagt: Labor", "DTSTART:20270105T080000Z|SUMMARY:Annulé\u00a0: TP"}, ""},
		"a zone with a colon":        {[]string{"DTSTART;TZID=tzone://Microsoft/Utc:20270104T090000|DTEND;TZID=\"tzone://Microsoft/Utc\":20270104T100000"}, "Jan 4 09:00 60"},
		"cancelled from then on":     {[]string{four, onwards + "STATUS:CANCELLED"}, "Jan 4 08:00 60"},
		"an event given twice":       {[]string{monday, monday}, "Jan 4 08:00 60"},
		"one UID for all":            {[]string{monday, "UID:a|DTSTART:20270105T080000Z"}, "Jan 4 08:00 60, Jan 5 08:00 0"},
		"whole days":                 {[]string{"DTSTART;VALUE=DATE:20270104|DTEND;VALUE=DATE:20270106", "DTSTART:20270201"}, "Jan 4 00:00 2880, Feb 1 00:00 1440"},
		"a short day":                {[]string{"DTSTART;TZID=Europe/Paris:20270327T120000|DURATION:P1D"}, "Mar 27 11:00 1380"},
		"a skipped time":             {[]string{"DTSTART;TZID=America/New_York:20270313T023000|RRULE:FREQ=DAILY;COUNT=3"}, "Mar 13 07:30 0, Mar 14 07:30 0, Mar 15 06:30 0"},
		"a repeated time":            {[]string{"DTSTART;TZID=/mozilla.org/20050126_1/Europe/Paris:20271031T023000"}, "Oct 31 00:30 0"},
		"an END is missing":          {[]string{"DTSTART:20270104T080000Z|stray text|BEGIN:VEVENT|DTSTART:2027-01-05T08:00:00Z"}, "Jan 4 08:00 0, Jan 5 08:00 0"},
	} {
		c := read(t, file(test.events...))
		assert.Empty(t, c.Skipped, name)
		assert.Equal(t, test.want, strings.Join(in2027(c), ", "), name)
	}
}

func TestTimesWithoutAZoneTakeTheCalendarsOrElseTheReaders(t *testing.T) {
	text := string(file("DTSTART:20270104T090000"))
	zone := time.FixedZone("", 3600)
	for header, want := range map[string]int{"": 8, "X-WR-TIMEZONE:Asia/Dubai\n": 5} {
		c := read(t, []byte(strings.Replace(text, "BEGIN:VEVENT", header+"BEGIN:VEVENT", 1)))
		assert.Equal(t, want, c.Between(newYear, newYear.Add(week), zone)[0].Start.Hour())
	}
}

func TestSizes(t *testing.T) {
	for description, want := range map[string]Size{
		`Room 4\nSEATS = 30.`:           {Seats: 30, Given: true},
		`seats:30\, projector`:          {Seats: 30, Given: true},
		`**Seats:** 30 (two rooms)`:     {Seats: 30, Given: true},
		`Graph nodes: many\nseats: 12`:  {Seats: 12, Given: true},
		`seats: 30\n101 is the room`:    {Seats: 30, Given: true},
		`<ul><li>Replicas: 4</li></ul>`: {Replicas: 4, Given: true},
		`Graph nodes: an introduction`:  {},
		`seats: 0`:                      {Given: true},
		`loveseats: 3 and no seats`:     {},
	} {
		lessons := read(t, file("DTSTART:20270101T090000Z|DESCRIPTION:"+description)).Between(newYear, newYear.Add(day), time.UTC)
		require.Len(t, lessons, 1, description)
		assert.Equal(t, want, lessons[0].Size, description)
	}
}

func TestABadEventIsNamedAndCostsNoOther(t *testing.T) {
	for line, want := range map[string]string{
		"DTEND:20270104T070000Z":                        "ends before it starts",
		"DTEND:next week":                               `DTEND cannot be "next week"`,
		"DTEND;TZID=Mars:20270104T090000":               `time zone "Mars"`,
		"DTEND;TZID=Local:20270104T090000":              `time zone "Local"`,
		"DTEND;TZID:20270104T090000":                    "DTEND cannot be read",
		"DURATION:90m":                                  `DURATION cannot be "90m"`,
		"EXDATE:20270230":                               "EXDATE cannot be",
		"EXRULE:FREQ=DAILY":                             "EXRULE",
		"DESCRIPTION:seats: thirty":                     `seats cannot be "thirty"`,
		`DESCRIPTION:seats: 1\,200`:                     `seats cannot be "1,200"`,
		"DESCRIPTION:seats: 30-40":                      `seats cannot be "30-40"`,
		"DESCRIPTION:seats: -3":                         `seats cannot be "-3"`,
		"DESCRIPTION:seats: 10001":                      "up to 10000",
		"RRULE:FREQ=FORTNIGHTLY":                        "FORTNIGHTLY",
		"RRULE:FREQ=SECONDLY":                           "by the minute",
		"RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30":      "no day that comes",
		"RRULE:FREQ=DAILY;COUNT=2000000000":             "COUNT is above",
		"RRULE:FREQ=DAILY;INTERVAL=9000000000000000000": "INTERVAL",
		"RRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=9":         "cannot be combined",
		"RRULE:FREQ=MONTHLY;BYDAY=50MO":                 "cannot be combined",
	} {
		c := read(t, file("SUMMARY:Lab|DTSTART:20270104T080000Z|"+line, "DTSTART:20270105T080000Z"))
		require.Len(t, c.Skipped, 1, line)
		assert.Equal(t, 5, c.Skipped[0].Line, line)
		assert.Regexp(t, `^the event "Lab" is skipped: .*`+want, c.Skipped[0].String())
		assert.Equal(t, []string{"Jan 5 08:00 0"}, in2027(c), line)
	}
}

func TestWhatIsNoWholeCalendarIsRefused(t *testing.T) {
	whole := string(file("DTSTART:20270105T080000Z"))
	for text, want := range map[string]string{
		"":                                      "empty",
		"\n<!DOCTYPE html>":                     "web page",
		"PK\x03\x04\x00":                        "zip",
		"B\x00E\x00":                            "UTF-16",
		"Subject,Start Date":                    "does not start with",
		strings.ReplaceAll(whole, "\n", " "):    "line of its own",
		strings.ReplaceAll(whole, "\n", "\n  "): "line of its own",
		strings.Replace(whole, "\n", "", 1):     "line of its own",
		whole[:len(whole)-5]:                    "cut short",
		whole + whole[:30]:                      "cut short",
		strings.Repeat(" ", 9e6):                "larger than 8 MiB",
		"BEGIN:VCALENDAR\n" + strings.Repeat("BEGIN:VEVENT\n", MaxEvents+1): "more than 10000 events",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheWorkOfAllRulesIsBounded(t *testing.T) {
	c, err := Parse(file(slices.Repeat([]string{"DTSTART:19700101T000000Z|RRULE:FREQ=HOURLY"}, 500)...))
	require.NoError(t, err)
	assert.Equal(t, maxWork/24, c.Census().Events)
	assert.Contains(t, c.Skipped[0].Cause, "too often")
}

func TestHolidaysAreDatesInEveryZone(t *testing.T) {
	c := read(t, file(
		"DTSTART;VALUE=DATE:20200501|RRULE:FREQ=YEARLY", "DTSTART:20270502T090000Z|DURATION:PT8H",
		"DTSTART;TZID=Pacific/Auckland:20270504T000000|DTEND;TZID=Pacific/Auckland:20270506T000000|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
	))
	var covered []int
	for date := newYear.AddDate(0, 3, 25); date.Month() < time.June; date = date.Add(day) {
		if c.Covers(date) {
			covered = append(covered, date.Day())
		}
	}
	assert.Equal(t, []int{1, 4, 5}, covered)
}

// Outlook names the days of such a series by their midnights, and Google Calendar may end it with a day's last second.
func TestASeriesOfDatesHasTheSameDaysWhereverItWasWrittenAndIsRead(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Denver", "Pacific/Auckland", "Pacific/Honolulu", "Asia/Kolkata", "UTC"} {
		inUTC := func(date int, earlier time.Duration) string {
			return time.Date(2027, 1, date, 0, 0, 0, 0, loadZone(name)).Add(-earlier).UTC().Format("20060102T150405Z")
		}
		for _, until := range []string{inUTC(9, 0), inUTC(10, time.Second)} {
			c := read(t, file(
				"UID:a|DTSTART;VALUE=DATE:20270104|RRULE:FREQ=DAILY;UNTIL="+until+"|EXDATE;TZID="+name+":20270105T000000|EXDATE:"+inUTC(8, 0),
				"UID:a|RECURRENCE-ID;TZID="+name+":20270107T000000|DTSTART;VALUE=DATE:20270120",
			))
			for _, reader := range []*time.Location{time.UTC, loadZone("America/Lima"), loadZone("Asia/Tokyo")} {
				var dates []int
				for _, lesson := range c.Between(newYear, newYear.AddDate(0, 1, 0), reader) {
					dates = append(dates, lesson.Start.In(reader).Day())
				}
				assert.Equal(t, []int{4, 6, 9, 20}, dates, "written in %s until %s, and read in %s", name, until, reader)
			}
		}
	}
}

func TestAHolidayIsFoundWithoutPlayingTheLessons(t *testing.T) {
	work := func(lessons int) float64 {
		c, err := Parse(file(append(slices.Repeat([]string{"DTSTART:20260101T090000Z|RRULE:FREQ=DAILY"}, lessons), "DTSTART:20270101")...))
		require.NoError(t, err)
		return testing.AllocsPerRun(1, func() { require.True(t, c.Covers(newYear)) })
	}
	assert.Less(t, work(50), work(0)+50)
}

func TestADefinedZoneKeepsTheTimeOfTheRealOne(t *testing.T) {
	d, err := readDocument([]byte(fixture(t, "outlook.ics")))
	require.NoError(t, err)
	defined, berlin := new(zones).build(d.zones[0]), loadZone("Europe/Berlin")
	for at := newYear.AddDate(-20, 0, 0); at.Year() < 2099; {
		_, at = at.In(berlin).ZoneBounds()
		for _, near := range []time.Time{at.Add(-time.Second), at} {
			require.Equal(t, offsetAt(near, berlin), offsetAt(near, defined), near)
		}
		at = at.Add(2 * day)
	}
}

// Skipping ahead and playing in other years must give what the library does from the start.
func TestRulesAgreeWithPlayingThemFromTheStart(t *testing.T) {
	parts := map[string][]string{
		"HOURLY":  {"", ";BYDAY=TU"},
		"DAILY":   {"", ";BYDAY=MO,FR", ";BYHOUR=8,14", ";BYMONTH=1,2,3"},
		"WEEKLY":  {"", ";BYDAY=SU,TU;WKST=SU", ";BYDAY=SU,TU,TH;BYSETPOS=2"},
		"MONTHLY": {"", ";BYDAY=-1FR", ";BYMONTHDAY=-1,15", ";BYDAY=MO,TU;BYSETPOS=-2"},
		"YEARLY":  {"", ";BYWEEKNO=1,53;BYDAY=MO", ";BYYEARDAY=60,-1", ";BYMONTH=2;BYDAY=2TU"},
	}
	compared := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		freq := []string{"HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"}[seed%5]
		text := fmt.Sprintf("FREQ=%s;INTERVAL=%d%s", freq, 1+random.IntN(5), parts[freq][random.IntN(len(parts[freq]))])
		start := time.Date(1995+random.IntN(60), time.Month(1+random.IntN(12)), 20+random.IntN(12), random.IntN(24), 30, 0, 0, time.UTC)
		years := 20
		if freq == "HOURLY" {
			years = 1
		}
		from := start.AddDate(0, 0, random.IntN(365*years))
		until := from.AddDate(0, 0, 30*years)

		options, err := rrule.StrToROption(text)
		require.NoError(t, err)
		options.Dtstart = start
		whole, err := rrule.NewRRule(*options)
		require.NoError(t, err)
		r, err := parseRule(text, start)
		require.NoError(t, err)
		want := whole.Between(from, until.Add(-time.Second), true)
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(slices.Collect(r.between(from, until, time.UTC))), "seed %d: %s from %s", seed, text, start)
		compared += len(want)
	}
	assert.Greater(t, compared, 10_000)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(fixture(f, "google.ics")))
	f.Add([]byte(fixture(f, "outlook.ics")))
	for _, rule := range []string{"YEARLY;BYWEEKNO=53;BYDAY=5MO", "MONTHLY;BYDAY=-5SU;BYSETPOS=1", "WEEKLY;BYYEARDAY=366;BYWEEKNO=1", "HOURLY;BYHOUR=3;COUNT=9"} {
		f.Add(file("DTSTART:20261231T090000|RRULE:FREQ=" + rule))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Parse(text); err == nil {
			for _, lesson := range read(t, text).Between(newYear, newYear.AddDate(0, 4, 0), time.UTC) {
				require.False(t, lesson.End.Before(lesson.Start))
			}
		}
	})
}
