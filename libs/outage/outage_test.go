package outage

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFlappingIsPacedAndALastingOutageIsStillSaid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		outage := NewLog(slog.New(slog.NewTextHandler(&out, nil)), "cannot bind", "can bind again")
		for range 1000 {
			outage.Report(errors.New("denied"))
			assert.True(t, outage.Clear())
		}
		assert.False(t, outage.Clear())
		assert.Equal(t, maxCauses, strings.Count(out.String(), "cannot bind: denied"))
		assert.Equal(t, maxCauses, strings.Count(out.String(), "can bind again"))

		for range 10 {
			outage.Report(errors.New("unreachable"))
			time.Sleep(flapInterval)
		}
		assert.Equal(t, 1, strings.Count(out.String(), "unreachable"))
	})
}
