package calendar

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	ics "github.com/arran4/golang-ical"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
)

// maxParameters bounds those of one property, for each of which the parser copies the line.
const maxParameters = 32

const begin = "BEGIN:VCALENDAR"

// used lists, by component, the properties that are read. All else is passed over.
var used = map[string][]string{
	"VCALENDAR": {"X-WR-TIMEZONE", "METHOD"},
	"VTIMEZONE": {"TZID"},
	"STANDARD":  {"DTSTART", "TZOFFSETFROM", "TZOFFSETTO", "RRULE", "RDATE"},
	"DAYLIGHT":  {"DTSTART", "TZOFFSETFROM", "TZOFFSETTO", "RRULE", "RDATE"},
	"VEVENT": {
		"UID", "SEQUENCE", "STATUS", "SUMMARY", "DESCRIPTION", "X-ALT-DESC", "X-MICROSOFT-CDO-ALLDAYEVENT",
		"DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXRULE", "EXDATE", "RECURRENCE-ID",
	},
}

// property is a content line. Its name and those of its parameters are in upper case.
type property struct {
	line        int
	name, value string
	parameters  map[string]string
	// text is the line, unfolded.
	text       string
	unreadable bool
}

// component is what stands between a BEGIN and its END.
type component struct {
	name       string
	line       int
	properties []property
	// parts are the observances of a VTIMEZONE.
	parts []*component
}

func (c *component) all(name string) []property {
	return slices.DeleteFunc(slices.Clone(c.properties), func(p property) bool { return p.name != name })
}

// first returns the zero property if there is none.
func (c *component) first(name string) property {
	if i := slices.IndexFunc(c.properties, func(p property) bool { return p.name == name }); i >= 0 {
		return c.properties[i]
	}
	return property{}
}

// document is the part of a file that is read.
type document struct {
	calendar      component
	zones, events []*component
	// lines holds all that the above were made from, in order.
	lines []property
}

// unfold yields each content line with the number of the line on which it starts.
func unfold(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var whole strings.Builder
		number, start := 0, 1
		for line := range strings.SplitSeq(text, "\n") {
			number++
			if whole.Len() > 0 && (strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")) {
				whole.WriteString(line[1:])
			} else if line != "" {
				if whole.Len() > 0 && !yield(start, whole.String()) {
					return
				}
				whole.Reset()
				whole.WriteString(strings.TrimSpace(line[:1]) + line[1:])
				start = number
			}
		}
		yield(start, whole.String())
	}
}

// readDocument goes line by line, where the library's own reader would give up the whole file for one bad line.
func readDocument(file []byte) (*document, error) {
	if len(file) > MaxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", MaxBytes>>20)
	}
	text := plaintext.Of(string(file))
	if err := checkKind(text); err != nil {
		return nil, err
	}
	d := &document{calendar: component{name: "VCALENDAR"}}
	// within is nil outside a calendar, and ignoring names a component that is passed over, such as an alarm.
	var within *component
	var ignoring string
	for number, line := range unfold(text) {
		if first := strings.TrimRight(line, " \t"); len(d.lines) == 0 && first != "" && !strings.EqualFold(first, begin) {
			return nil, errors.New(begin + " is not on a line of its own, so the lines may have been joined or indented")
		}
		p := property{line: number, text: line, name: strings.ToUpper(line[:max(0, strings.IndexAny(line, ":;"))])}
		if p.name != "BEGIN" && p.name != "END" {
			if within != nil && ignoring == "" && slices.Contains(used[within.name], p.name) {
				p.parse()
				within.properties, d.lines = append(within.properties, p), append(d.lines, p)
			}
			continue
		}
		name := strings.ToUpper(strings.TrimSpace(line[len(p.name)+1:]))
		if used[name] == nil {
			if p.name == "BEGIN" && ignoring == "" {
				ignoring = name
			} else if name == ignoring {
				ignoring = ""
			}
			continue
		}
		within, ignoring = d.enter(within, p.name == "BEGIN", &component{name: name, line: number}), ""
		d.lines = append(d.lines, p)
		if len(d.events) > MaxEvents {
			return nil, fmt.Errorf("it has more than %d events", MaxEvents)
		}
	}
	if within != nil {
		return nil, errors.New("it ends before END:VCALENDAR, so it may have been cut short")
	}
	return d, nil
}

func checkKind(text string) error {
	switch text = strings.TrimSpace(text); {
	case strings.EqualFold(text[:min(len(text), len(begin))], begin):
		return nil
	case text == "":
		return errors.New("it is empty")
	case strings.HasPrefix(text, "<"):
		return errors.New("it is a web page, such as a login form, and no calendar")
	case strings.HasPrefix(text, "PK\x03\x04"):
		return errors.New("it is a zip archive, and the calendar is the .ics file inside")
	case strings.ContainsRune(text, 0):
		return plaintext.ErrZeroByte
	}
	return errors.New("it does not start with " + begin)
}

// enter returns the component that the lines after a BEGIN or an END belong to. A BEGIN also ends an event that lacks its END.
func (d *document) enter(within *component, begins bool, c *component) *component {
	switch {
	case c.name == "VCALENDAR" && !begins, c.name != "VCALENDAR" && within == nil:
		return nil
	case c.name == "VCALENDAR" || !begins:
		return &d.calendar
	case c.name == "VEVENT":
		d.events = append(d.events, c)
	case c.name == "VTIMEZONE":
		d.zones = append(d.zones, c)
	case len(d.zones) > 0:
		zone := d.zones[len(d.zones)-1]
		zone.parts = append(zone.parts, c)
	}
	return c
}

// Exchange may not quote a zone such as "(UTC+01:00) Amsterdam" or "tzone://Microsoft/Utc", whose end then seems to start the value.
var restOfZone = regexp.MustCompile(`^(.*):(\d{8}[^:]*)$`)

func (p *property) parse() {
	var parsed *ics.BaseProperty
	if countParameters(p.text) <= maxParameters {
		parsed, _ = ics.ParseProperty(ics.ContentLine(p.name + p.text[strings.IndexAny(p.text, ":;"):])) // Its error quotes the whole line.
	}
	if parsed == nil {
		p.unreadable = true
		return
	}
	p.value, p.parameters = strings.TrimSpace(parsed.Value), map[string]string{}
	for name, values := range parsed.ICalParameters {
		p.parameters[strings.ToUpper(name)] = strings.Join(values, ",")
	}
	if zone, named := p.parameters["TZID"]; named {
		if parts := restOfZone.FindStringSubmatch(p.value); parts != nil {
			p.parameters["TZID"], p.value = zone+":"+parts[1], parts[2]
		}
	}
}

func countParameters(line string) (count int) {
	quoted := false
	for i := 0; i < len(line) && (quoted || line[i] != ':'); i++ {
		switch {
		case line[i] == '\\':
			i++
		case line[i] == '"':
			quoted = !quoted
		case !quoted && (line[i] == ';' || line[i] == ','):
			count++
		}
	}
	return count
}
