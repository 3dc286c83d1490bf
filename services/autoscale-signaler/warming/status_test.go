package warming

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/bus"
)

func TestABufferWithThousandsOfOpenWindowsStillHasAStatus(t *testing.T) {
	w := newWorld(t, labBuffer("schedule: ["+strings.Repeat(`{cron: "* * * * *", for: 4h, replicas: 1, timezone: Europe/Berlin},`, 40)+"]"))
	w.settle()
	data, err := json.Marshal(w.status("lab"))
	require.NoError(t, err)
	assert.LessOrEqual(t, len(data), bus.MaxValueBytes)
	assert.Equal(t, 1, w.status("lab").Wanted)
}
