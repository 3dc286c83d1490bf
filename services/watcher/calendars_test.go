package watcher

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/calendarfeed"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const feedURL config.CalendarSource = "webcal://calendar.invalid/s3cret.ics"

func usesCalendar(source config.CalendarSource) string {
	return "buffers: [{name: labs, requests: {cpu: 1}, schedule: [{calendar: '" + string(source) + "'}]}]"
}

func lessons(count int) string {
	return "BEGIN:VCALENDAR\n" + strings.Repeat("BEGIN:VEVENT\nDTSTART:20270201T090000Z\nDESCRIPTION:seats: 3\nEND:VEVENT\n", count) + "END:VCALENDAR\n"
}

// publisher stands for every host, and never answers while its page is empty.
type publisher struct {
	page  atomic.Value
	calls atomic.Int64
}

func (p *publisher) RoundTrip(request *http.Request) (*http.Response, error) {
	p.calls.Add(1)
	page, _ := p.page.Load().(string)
	if page == "" {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(page))}, nil
}

func (r *rig) eventsIn(key string) int {
	events, err := calendar.Open(held[state.Calendar](r, state.KindCalendar, key).Packed)
	require.NoError(r.t, err)
	return events.Census().Events
}

func (r *rig) wipe() {
	r.stop()
	clear(r.stream.held)
}

func (r *rig) copies() *corev1.ConfigMap {
	stored, err := r.api.Tracker().Get(configMapsResource, system, calendarfeed.CopiesName)
	require.NoError(r.t, err)
	return stored.(*corev1.ConfigMap)
}

func TestAFeedThatFailsKeepsItsLastGoodCopyAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, web, key := newRig(t, configMap(config.ConfigMapName, usesCalendar(feedURL))), new(publisher), feedURL.Key()
		r.env.feedTransport = web
		web.page.Store(lessons(1))
		r.start()
		assert.Equal(t, 1, r.eventsIn(key))
		assert.NotContains(t, r.after(11*time.Minute), "calendar "+key, "nothing has changed")
		r.edit(usesCalendar(feedURL) + "\n" + signalOff)
		assert.EqualValues(t, 2, web.calls.Load())

		web.page.Store(lessons(2))
		r.after(10 * time.Minute)
		assert.Equal(t, 2, r.eventsIn(key))

		web.page.Store("<html>Sign in</html>")
		r.after(10 * time.Minute)
		assert.Equal(t, 2, r.eventsIn(key))
		assert.Regexp(t, "For the buffer labs, .* at calendar.invalid has failed since 2000-01-01 00:30 UTC, and its last good copy stays in force: it is a web page", r.problems())
		assert.NotContains(t, r.problems(), `"failing"`)
		assert.Equal(t, 1, r.logged("cannot read the calendar"))

		// The copy is on a new stream ahead of the configuration, though the feed hangs.
		web.page.Store("")
		r.wipe()
		time.Sleep(24 * time.Hour)
		lines := r.start()
		assert.Equal(t, 2, r.eventsIn(key))
		assert.Less(t, slices.Index(lines, "calendar "+key), slices.Index(lines, "config current"))
		r.after(31 * time.Second)
		assert.Regexp(t, `since 2000-01-01 00:30 UTC.* within 30s.*"failing":true`, r.problems())
		assert.NotContains(t, fmt.Sprint(r.problems(), r.copies()), "s3cret")
		assert.Zero(t, r.logged("s3cret"))

		web.page.Store(lessons(3))
		r.after(10 * time.Second)
		assert.Equal(t, 3, r.eventsIn(key))
		assert.Empty(t, r.problems())

		assert.Equal(t, []string{"config current", "delete calendar " + key}, r.edit(signalOff))
		assert.Empty(t, r.copies().BinaryData)
		calls := web.calls.Load()
		r.after(11 * time.Minute)
		assert.Equal(t, calls, web.calls.Load())
	})
}

func TestAFeedThatNeverAnsweredFailsAndHoldsUpNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newer := configMap(calendarfeed.CopiesName, "of a later release")
		newer.Annotations = map[string]string{config.FormatAnnotation: "2"}
		r := newRig(t, configMap(config.ConfigMapName, usesCalendar(feedURL)), newer)
		r.env.feedTransport = new(publisher)
		assert.Contains(t, r.start(), "synced")
		r.after(31 * time.Second)
		assert.Regexp(t, `there is no copy of it.*"failing":true`, r.problems())
		assert.Equal(t, newer, r.copies())
	})
}

func TestACalendarOutlastsTheLossOfBothConfigMaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		current := configMap(config.ConfigMapName, usesCalendar("term.ics"))
		current.Data["term.ics"] = strings.Replace(lessons(3), "20270201", "soon", 1)
		r := newRig(t, current)
		r.start()
		assert.Contains(t, r.problems(), "On line 3 of the calendar term.ics, an event is skipped")

		r.deleteConfigMap(config.ConfigMapName)
		r.wipe()
		r.start()
		assert.Equal(t, 2, r.eventsIn("term.ics"), "from the last good copy")

		r.stop()
		require.NoError(t, r.api.Tracker().Delete(configMapsResource, system, config.LastGoodName))
		r.start()
		assert.Equal(t, 2, r.eventsIn("term.ics"), "from the stream")
	})
}
