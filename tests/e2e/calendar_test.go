package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestCalendarsWarmSeatsAndAFeedOutlastsARestart(t *testing.T) {
	c := labtest.New(t)
	start := time.Now().Add(-time.Minute).UTC().Format("20060102T150405Z")
	lesson := func(title string, seats int) string {
		return fmt.Sprintf("BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nSUMMARY:%s\r\nDTSTART:%s\r\nDURATION:PT2H\r\nDESCRIPTION:seats: %d\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n", title, start, seats)
	}
	var page atomic.Value
	page.Store(lesson("Physics", 2))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page.Load().(string)) }))
	defer web.Close()
	c.Create(notebookNode("n0"), lab.Config().File("term.ics", lesson("Biology", 1)).Settings(notebookPool+
		`buffers: [{name: nb, pool: nb, requests: {cpu: 1}, schedule: [{calendar: term.ics}, {calendar: "`+web.URL+`/s3cret.ics", refresh: 1s}]}]`))
	up := c.StartUp()
	awaitSeats(c, lab.Bound, lab.Bound, lab.Bound)
	awaitBuffers(t, c, up, "2, counting down Physics The whole term: NAME FROM UNTIL WINDOWS PEAK SEATS PEAK NODES SEAT-HOURS NODE-HOURS")

	page.Store("<html>Sign in</html>")
	awaitBuffers(t, c, up, "its last good copy stays in force: it is a web page")
	require.NoError(t, up.Stop())
	up = c.StartUp()
	awaitBuffers(t, c, up, "nb nb 1 cpu 3 3 0 0 0 - window, 0 of 3 taken nb: the calendar feed/")
	status := printed(t, command(t, c, up, "status"))
	assert.Contains(t, status, "its last good copy stays in force")
	diagnosis, _ := command(t, c, up, "doctor").Output() // It fails for what it finds.
	assert.Contains(t, string(diagnosis), "calendar-feed-failing")
	assert.NotContains(t, status+string(diagnosis)+printed(t, command(t, c, up, "buffers", "-o", "json")), "s3cret")

	page.Store(lesson("Physics", 1))
	awaitSeats(c, lab.Bound, lab.Bound)
}
