package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

const (
	maxCalendars = 20
	// defaultRefresh is how often a feed is read.
	defaultRefresh = 10 * time.Minute
	// FeedPrefix starts the Key of a feed. No key of a ConfigMap has a slash.
	FeedPrefix = "feed/"
)

// CalendarSource is a key of the ConfigMap, or the URL of a feed. Whoever knows such a URL can read the calendar, so String hides it.
type CalendarSource string

// URL returns nil for a key of the ConfigMap.
func (s CalendarSource) URL() *url.URL {
	parsed, err := url.Parse(string(s))
	if err != nil || parsed.Hostname() == "" {
		return nil
	}
	switch parsed.Scheme {
	case "webcal", "webcals":
		parsed.Scheme = "https"
	case "http", "https":
	default:
		return nil
	}
	return parsed
}

// Key names the calendar on STATE.
func (s CalendarSource) Key() string {
	if s.URL() == nil {
		return string(s)
	}
	digest := sha256.Sum256([]byte(s))
	return FeedPrefix + hex.EncodeToString(digest[:6])
}

// String reads like "term.ics" or "feed/3f2a9c01b7de at calendar.example.com".
func (s CalendarSource) String() string {
	if feed := s.URL(); feed != nil {
		return s.Key() + " at " + feed.Host
	}
	return string(s)
}

// quotedURL matches the start of a quotation up to a URL's scheme, and its host.
var quotedURL = regexp.MustCompile(`("[^"]*?://)(?:[^/\s"]*@)?([^/?#\s"]*)[^\s"]*`)

// hideURLs leaves only the host of each URL that a problem quotes. A feed's may stand under the wrong key, and problems reach logs and events.
func hideURLs(problems yamlfile.Problems) yamlfile.Problems {
	for i := range problems {
		problems[i].Message = quotedURL.ReplaceAllString(problems[i].Message, "$1$2/...")
	}
	return problems
}

func isCalendarSource(text string) bool {
	return CalendarSource(text).URL() != nil || len(validation.IsConfigMapKey(text)) == 0
}

// CalendarUse is a calendar that tidemark.yaml names.
type CalendarUse struct {
	Source CalendarSource
	// Buffers names those that use it.
	Buffers []string
	// Refresh is the shortest that any of them asks for.
	Refresh time.Duration
	// At is the first place that names it.
	At *CalendarSource
}

// Calendars returns each calendar once, in the order of the file.
func (s *Settings) Calendars() (uses []CalendarUse) {
	places := map[CalendarSource]int{}
	add := func(b *Buffer, source *CalendarSource, refresh time.Duration) {
		if *source == "" {
			return
		}
		if _, known := places[*source]; !known {
			places[*source], uses = len(uses), append(uses, CalendarUse{Source: *source, Refresh: refresh, At: source})
		}
		use := &uses[places[*source]]
		use.Refresh, use.Buffers = min(use.Refresh, refresh), slices.Compact(append(use.Buffers, b.Name))
	}
	for i := range s.Buffers {
		b := &s.Buffers[i]
		for j := range b.Schedule {
			add(b, &b.Schedule[j].Calendar, cmp.Or(b.Schedule[j].Refresh, defaultRefresh))
		}
		add(b, &b.HolidayCalendar, defaultRefresh)
	}
	return uses
}

// CalendarFile is a calendar that came with the configuration.
type CalendarFile struct {
	*calendar.Calendar
	// Packed is what calendar.Pack made of it.
	Packed []byte
}

// Beside reads the other keys of a ConfigMap, or the files that lie beside a tidemark.yaml. For one that is absent it returns fs.ErrNotExist.
type Beside func(name string) ([]byte, error)

// ReadCalendars reads the calendars that are no feeds, by their keys. It reports to the decoder
// what is wrong with a file as a whole, and returns the problems that have a line in one.
func (s *Settings) ReadCalendars(generic *yamlfile.Decoder, beside Beside, ifAbsent yamlfile.Severity) (map[string]CalendarFile, yamlfile.Problems) {
	d, files, uses := &decoder{generic}, map[string]CalendarFile{}, s.Calendars()
	if len(uses) > maxCalendars {
		d.ErrorAt(d.At(uses[maxCalendars].At), "the file names more than %d calendars", maxCalendars).Advise("join some")
		return nil, nil
	}
	var problems yamlfile.Problems
	for _, use := range uses {
		if beside == nil || use.Source.URL() != nil || !d.Sound(use.At) {
			continue
		}
		name, file, err := readCalendar(beside, string(use.Source))
		switch absent := errors.Is(err, fs.ErrNotExist); {
		case absent && ifAbsent == yamlfile.Warning:
			d.WarnAt(d.At(use.At), "the calendar %s is not beside this file, so it is not checked", use.Source).Advise("it must be a key of the ConfigMap")
		case absent:
			d.MistakeAt(d.At(use.At), "there is no calendar %s", use.Source).Advise("put it beside this file, under exactly this name")
		case err != nil:
			d.MistakeAt(d.At(use.At), "the calendar %s cannot be used: %v", use.Source, err).Advise("export it again as an iCalendar (.ics) file, of this term only if it is large")
		default:
			files[use.Source.Key()] = file
			r := yamlfile.Report{File: name}
			for _, skipped := range file.Skipped {
				r.WarnAt(yamlfile.Position{Line: skipped.Line, Column: 1}, "%s", skipped)
			}
			problems = append(problems, r.Problems()...)
		}
	}
	for i := range s.Buffers {
		for _, doubt := range s.Buffers[i].Doubts(func(source CalendarSource) *calendar.Calendar { return files[source.Key()].Calendar }) {
			d.WarnAt(d.At(doubt.at), "%s", doubt.Message).Advise("%s", doubt.Fix)
		}
	}
	return files, problems
}

func readCalendar(beside Beside, key string) (name string, file CalendarFile, err error) {
	content, err := beside(key)
	if name = key; errors.Is(err, fs.ErrNotExist) {
		name += gzipSuffix
		content, err = beside(name)
	}
	if err == nil && bytes.HasPrefix(content, []byte("\x1f\x8b")) {
		content, err = calendar.Unpack(content)
	}
	if err == nil {
		file.Packed, err = calendar.Pack(content)
	}
	if err == nil {
		file.Calendar, err = calendar.Open(file.Packed)
	}
	return name, file, err
}

// Doubt says how a calendar will not do what a buffer seems to expect of it.
type Doubt struct {
	Message, Fix string
	at           *CalendarSource
}

// Doubts passes over the calendars for which eventsOf returns nil.
func (b *Buffer) Doubts(eventsOf func(CalendarSource) *calendar.Calendar) (doubts []Doubt) {
	add := func(at *CalendarSource, fix, format string, args ...any) {
		doubts = append(doubts, Doubt{fmt.Sprintf(format, args...), fix, at})
	}
	if events := eventsOf(b.HolidayCalendar); events != nil && events.Census().AllDay == 0 {
		add(&b.HolidayCalendar, "enter each holiday as an all-day event", "%s has no all-day event, so it makes no day a holiday", b.HolidayCalendar)
	}
	for i := range b.Schedule {
		w := &b.Schedule[i]
		events := eventsOf(w.Calendar)
		if events == nil {
			continue
		}
		census := events.Census()
		if census.Events+len(events.Skipped) == 0 {
			add(&w.Calendar, "check that it is the right calendar", "%s has no event", w.Calendar)
		}
		if census.Unsized > 0 && !w.Sized() {
			add(&w.Calendar, `write "seats: 30" in an event's description and export all details, or give the calendar's entry seats for all such events`,
				"no seat is warmed for %s of %s without a size, the first on line %d", wording.Count(census.Unsized, "event"), w.Calendar, census.FirstUnsized)
		}
		if census.InNodes > 0 && b.Pool == "" {
			add(&w.Calendar, "name the pool, or count in seats", "%s counts in nodes, and without the buffer's pool each may count as one seat", w.Calendar)
		}
		if census.Floating > 0 && !w.Zoned() {
			add(&w.Calendar, "give the buffer a timezone", "%s has times without a zone, which are read as UTC", w.Calendar)
		}
	}
	return doubts
}
