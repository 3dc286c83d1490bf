package ledger

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADamagedFileIsAnErrorAndNoCrash(t *testing.T) {
	sound := t.TempDir()
	add(t, OpenDir(sound), time.UTC, steady(backedUp.Start, backedUp.End))
	whole, err := os.ReadFile(filepath.Join(sound, FileName))
	require.NoError(t, err)
	// The first two pages are all that bbolt checks.
	start := whole[:2*os.Getpagesize()]
	for name, data := range map[string][]byte{"cut short": start, "overwritten": append(bytes.Clone(start), make([]byte, len(whole)-len(start))...)} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), data, 0o600))
		_, err = OpenDir(dir).Head(t.Context())
		assert.ErrorIs(t, err, errDamaged, name)
		_, err = OpenDir(dir).Append(t.Context(), Head{}, Batch{})
		assert.ErrorIs(t, err, errDamaged, name)
	}
}
