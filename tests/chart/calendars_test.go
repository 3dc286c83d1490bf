package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
)

func TestACalendarBecomesAKeyOfTheConfigMap(t *testing.T) {
	manifest, err := render(t, "--show-only", "templates/config.yaml",
		"--set-json", `config.settings={"buffers": [{"name": "b", "requests": {"cpu": 1}, "schedule": [{"calendar": "term.ics"}]}]}`,
		"--set-file", `config.calendars.term\.ics=../../libs/calendar/testdata/google.ics`)
	require.NoError(t, err)
	_, parsed, problems := config.Examine("manifest", []byte(manifest), config.Circumstances{})
	require.Empty(t, problems)
	assert.Equal(t, 3, parsed.Calendars["term.ics"].Census().Events)
}
