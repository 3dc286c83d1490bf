package config

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

const oneLesson = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270201T090000Z\nDESCRIPTION:seats: 3\nEND:VEVENT\nEND:VCALENDAR\n"

func scheduled(entry string) string {
	return "buffers: [{name: b, requests: {cpu: 1}, schedule: [{" + entry + "}]}]"
}

func withCalendar(key string, content []byte) *corev1.ConfigMap {
	return &corev1.ConfigMap{Data: map[string]string{SettingsFile: scheduled("calendar: term.ics")}, BinaryData: map[string][]byte{key: content}}
}

// examined returns the problems of a tidemark.yaml on 1 March 2027, with one calendar beside it.
func examined(settings, calendar string) string {
	_, _, problems := Examine("file", []byte(settings), Circumstances{Now: time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC), Beside: func(name string) ([]byte, error) {
		if name != "term.ics" {
			return nil, fs.ErrNotExist
		}
		return []byte(calendar), nil
	}})
	return problems.String()
}

func TestACalendarIsAKeyOfTheConfigMap(t *testing.T) {
	good := withCalendar("term.ics", []byte(oneLesson))
	for _, configMap := range []*corev1.ConfigMap{good, withCalendar("term.ics.gz", gzipped(t, oneLesson))} {
		verdict := Judge(configMap, nil)
		require.Empty(t, verdict.Problems)
		assert.Equal(t, 1, verdict.Config.Calendars["term.ics"].Census().Events)
	}
	for want, bad := range map[string]*corev1.ConfigMap{
		"there is no calendar term.ics": withCalendar("Term.ics", []byte(oneLesson)),
		"cut short":                     withCalendar("term.ics", []byte(oneLesson[:40])),
		"cannot be decompressed":        withCalendar("term.ics", gzipped(t, oneLesson)[:20]),
	} {
		verdict := Judge(bad, good)
		assert.Regexp(t, "^tidemark.yaml:1:63: error: .*"+want, verdict.Problems.String())
		assert.Equal(t, 1, verdict.Config.Calendars["term.ics"].Census().Events, "the last good one keeps its calendar")
		assert.NotNil(t, Judge(nil, bad).Config, "a stored one still opens")
	}
	good.Data["old.ics"] = oneLesson
	assert.Contains(t, Judge(good, nil).Problems.String(), "old.ics: warning: this key of the ConfigMap is not read")
}

func TestASkippedEventIsShownWhereItIsInAManifest(t *testing.T) {
	text := "data:\n  tidemark.yaml: '" + scheduled("calendar: term.ics") + "'\n  term.ics: |\n    " +
		strings.ReplaceAll(strings.Replace(oneLesson, "seats: 3", "seats: all", 1), "\n", "\r\n    ")
	_, problems := Validate("file", []byte(text))
	assert.Empty(t, problems.Errors())
	assert.Contains(t, problems.String(), `file:7:5: warning: an event is skipped: seats cannot be "all"`)
}

func TestACalendarThatWillNotDoWhatItSeemsToIsWarnedOf(t *testing.T) {
	weekly := strings.Replace(oneLesson, "DESCRIPTION", "RRULE:FREQ=WEEKLY\nDESCRIPTION", 1)
	require.Empty(t, examined(scheduled("calendar: term.ics"), weekly))
	for want, calendar := range map[string]string{
		"1 event of term.ics without a size, the first on line 2": strings.Replace(weekly, "seats: 3", "Room 4", 1),
		"counts in nodes":      strings.Replace(weekly, "seats", "nodes", 1),
		"read as UTC":          strings.Replace(weekly, "0Z", "0", 1),
		"term.ics has no even": "BEGIN:VCALENDAR\nEND:VCALENDAR",
		"has expired":          oneLesson,
	} {
		assert.Regexp(t, "^file:1:63: warning: [^\n]*"+want+"[^\n]*$", examined(scheduled("calendar: term.ics"), calendar))
	}
	assert.Regexp(t, "warning: the calendar other.ics is not beside this file", examined(scheduled("calendar: other.ics"), ""))
}

func TestNoMessageShowsAFeedsURL(t *testing.T) {
	source := CalendarSource("WEBCAL://user:s3cret@calendar.invalid/s3cret.ics?key=s3cret")
	assert.Equal(t, "https", source.URL().Scheme)
	assert.Regexp(t, `^feed/[0-9a-f]{12} at calendar.invalid$`, fmt.Sprint(source))
	for _, text := range []string{"calendar.invalid/s3cret.ics", "ftp://calendar.invalid/s3cret", "https://calendar invalid/s3cret", "../s3cret"} {
		problems := examined(scheduled("calendar: '"+text+"'"), "")
		assert.Contains(t, problems, "error: calendar is not valid")
		assert.NotContains(t, problems, "s3cret")
	}
	const feed = "https://user:s3cret@calendar.invalid/s3cret.ics"
	for _, misplaced := range []string{"calendar:" + feed, "cron: " + feed, "at: " + feed, "except: [" + feed + "]", "refresh: " + feed, "timezone: " + feed} {
		problems := examined(scheduled(misplaced), "")
		assert.Contains(t, problems, `https://calendar.invalid/..."`, misplaced)
		assert.NotContains(t, problems, "s3cret")
	}
}

func TestWhatHasExpiredIsWarnedOf(t *testing.T) {
	window := func(keys string) string { return scheduled("for: 2h, seats: 1, " + keys) }
	for settings, want := range map[string]string{
		window(`cron: "0 9 * * *", until: 2027-02-28`):                          "its last day was 2027-02-28",
		window(`cron: "0 9 * * *", until: 2027-03-02`):                          "",
		window(`cron: "0 9 * * FRI", until: 2027-03-04`):                        "never opens again",
		window(`at: 2027-03-01 09:00`):                                          "it opened at 2027-03-01 09:00",
		window(`at: 2027-03-01 11:00`):                                          "",
		window(`at: 2027-03-01 09:00, timezone: America/Lima`):                  "",
		"culling: {notebooks: {overrides: [{until: 2027-02-28, timeout: 9h}]}}": "the override has expired",
		"culling: {notebooks: {overrides: [{until: 2027-03-01, timeout: 9h}]}}": "",
		"culling: {notebooks: {overrides: [{from: 2027-01-01, timeout: 9h}]}}":  "",
	} {
		if problems := examined(settings, ""); want == "" {
			assert.Empty(t, problems, settings)
		} else {
			assert.Regexp(t, "warning: .*"+want, problems)
		}
	}
}

func TestCronThatDoesNotMeanWhatItSeemsToIsWarnedOf(t *testing.T) {
	problemsOf := func(cron string) string {
		return examined(scheduled(fmt.Sprintf("for: 1h, seats: 1, cron: %q", cron)), "")
	}
	for cron, want := range map[string]string{
		"0 9 * * MON/2": "means every Monday, Wednesday and Friday",
		"0 9 * * */2":   "means every Sunday, Tuesday, Thursday and Saturday",
		"0 9 * * 1-1/2": "means every Monday;",
		"0 9 */14 * *":  "means day 1, 15 and 29",
		"0 9 1-7 * MON": "and also on every Monday",
		"* 9 * * *":     "60 times",
		"9 0 * * MON":   "opens at 00:09",
		"*/45 * * * *":  "means minute 0 and 45",
		"*/90 * * * *":  "means minute 0;",
		"0 */5 * * *":   "means hour 0, 5, 10, 15 and 20",
		"0 9 1 */5 *":   "means January, June and November",
	} {
		assert.Regexp(t, "^file:1:\\d+: warning: [^\n]*"+want+"[^\n]*$", problemsOf(cron))
	}
	for _, cron := range []string{"0 9 * * MON-FRI", "*/15 8-17/2 * * 1,3", "0 */6 1,15 */3 ?", "30 0 * * *", "* * * * *", "0 9 */1 * MON", "@weekly"} {
		assert.Empty(t, problemsOf(cron), cron)
	}
}

func TestAWindowIsOfOneKind(t *testing.T) {
	for keys, want := range map[string]string{
		`seats: 1, for: 1h`:                                          "exactly one of cron, at and calendar",
		`calendar: term.ics, cron: "@daily"`:                         "exactly one of cron, at and calendar",
		`calendar: term.ics, seats: 1, replicas: 1`:                  "exactly one of seats",
		`at: 2028-03-01 09:00, seats: 1`:                             `lacks the key "for"`,
		`at: 2028-03-01, seats: 1, for: 1h`:                          "at cannot be",
		`at: 2028-03-01 09:00, seats: 1, for: 1h, until: 2028-03-02`: "takes no from, until or except",
	} {
		assert.Regexp(t, "^[^\n]*error: [^\n]*"+want+"[^\n]*$", examined(scheduled(keys), oneLesson))
	}
}

func TestAForecastKeepsItsBuffersWeekUnlessItNamesAZone(t *testing.T) {
	for forecast, want := range map[string]string{"{max: 1}": "Asia/Tokyo", "{max: 1, timezone: UTC}": "UTC"} {
		config, problems := ParseEdit(nil, []byte("buffers: [{name: b, requests: {cpu: 1}, timezone: Asia/Tokyo, forecast: "+forecast+"}]"))
		require.Empty(t, problems)
		assert.Equal(t, want, config.Settings.Buffers[0].Forecast.Zone().String())
	}
}
