package skewed

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// This fails if a release of Go lays a Time out differently.
func TestOnlyTheWallReadingMoves(t *testing.T) {
	path := filepath.Join(t.TempDir(), "clock")
	for _, offset := range []time.Duration{time.Hour, -time.Hour, 0} {
		require.NoError(t, os.WriteFile(path, []byte(offset.String()), 0o600))
		follow(path)
		before, now, after := time.Now(), Now(), time.Now()
		require.WithinRange(t, now, before, after)
		require.WithinRange(t, now.Round(0).Add(-offset), before.Round(0), after.Round(0))
		require.Equal(t, offset, Since(before.Round(0)).Round(time.Hour))
		require.Equal(t, -offset, Until(before.Round(0)).Round(time.Hour))
	}
}
