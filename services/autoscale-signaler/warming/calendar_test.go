package warming

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/calendar"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestALessonCountsDownThroughAnEditOfItsCalendar(t *testing.T) {
	w := newWorld(t, "buffers: [{name: b, pool: lab, requests: {cpu: 1}, schedule: [{calendar: term.ics}]}]")
	edit := func(seats int) {
		packed, err := calendar.Pack(fmt.Appendf(nil,
			"BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270126T080000Z\nDURATION:PT1H\nRRULE:FREQ=WEEKLY\nDESCRIPTION:seats: %d\nEND:VEVENT\nEND:VCALENDAR", seats))
		require.NoError(t, err)
		w.publish(state.KindCalendar, "term.ics", &state.Calendar{Packed: packed})
		w.settle()
	}
	w.node("n")
	edit(3)
	w.until(at("07:51"))
	assert.Zero(t, w.status("b").Wanted)
	w.until(at("07:53"))
	w.fill("n", 3)
	w.arrive("ada", "n")
	w.remove("ada")
	edit(5)
	assert.Equal(t, "window, 1 of 5 taken", w.status("b").Why)
	w.until(at("09:01"))
	assert.Zero(t, w.status("b").Wanted)
	assert.Equal(t, at("08:00").AddDate(0, 0, 7), w.status("b").Next.Start)
}
