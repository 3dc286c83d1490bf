package inspect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATermIsPreviewedFromAFile(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	preview := func() (string, error) {
		var output strings.Builder
		command := Buffers()
		command.SetOut(&output)
		command.SetErr(&output)
		command.SetArgs([]string{"--file", filepath.Join(dir, "tidemark.yaml"), "--from", "2027-01-04"})
		err := command.ExecuteContext(t.Context())
		return strings.Join(strings.Fields(output.String()), " "), err
	}
	write("tidemark.yaml", `pools: [{name: p, nodeSelector: {pool: p}, allocatable: {cpu: 16}}]
buffers: [{name: labs, requests: {cpu: 1}, lead: 30m, timezone: Europe/Oslo, holidays: [2027-01-12], schedule: [{calendar: term.ics}]}]`)
	_, err := preview()
	require.ErrorContains(t, err, "no preview without the calendar term.ics")

	write("term.ics", "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:\x1b[31mLab\nDTSTART:20270105T090000\nDURATION:PT90M\nRRULE:FREQ=WEEKLY;COUNT=3\nDESCRIPTION:seats: 40\nEND:VEVENT\nEND:VCALENDAR\n")
	output, err := preview()
	require.NoError(t, err)
	assert.Contains(t, output, `labs Tue 19 Jan 09:00 10:30 08:30 Europe/Oslo 40, counting down \x1b[31mLab`)
	assert.Contains(t, output, "Mon 11 Jan 2027 0 0 0 0.0 0.0")
	assert.Contains(t, output, "labs Mon 04 Jan 2027 Tue 19 Jan 2027 2 40 3 160.0 12.0")
}
