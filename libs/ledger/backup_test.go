package ledger

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var backedUp = Period{at("2026-11-01T22:30:00Z"), at("2026-11-02T01:10:00Z")}

func backUp(t *testing.T, store *Store) []byte {
	add(t, store, time.UTC, steady(backedUp.Start, backedUp.End))
	var backup bytes.Buffer
	covered, err := store.Backup(t.Context(), &backup)
	require.NoError(t, err)
	require.Equal(t, backedUp, covered)
	return backup.Bytes()
}

// The file was written by Backup in format 1, and must open in every later release.
func TestABackupOfFormat1Opens(t *testing.T) {
	backup, err := os.Open("testdata/format1.jsonl")
	require.NoError(t, err)
	defer backup.Close()
	store := inMiniredis(t)
	_, err = store.Restore(t.Context(), backup)
	require.NoError(t, err)
	sums, _ := read(t, store, Query{Period: always})
	assert.Equal(t, map[Key]float64{ada: 9600, bob: 19200}, sums)
}

func TestABackupGoesIntoAnEmptyLedgerOrInFrontOfANewOne(t *testing.T) {
	onEachMedium(t, func(t *testing.T, open func() *Store) {
		backup := backUp(t, open())
		for _, c := range []struct {
			zone  string
			later time.Duration
		}{{"", 0}, {"UTC", 0}, {"UTC", 5 * time.Minute}, {"UTC", 48 * time.Hour}, {"Asia/Kolkata", 48 * time.Hour}} {
			store, begins := open(), backedUp.End.Add(c.later)
			goOn := func(from, to time.Duration) { add(t, store, zone(t, c.zone), steady(begins.Add(from), begins.Add(to))) }
			if c.zone != "" {
				goOn(0, time.Minute)
			}
			_, err := store.Restore(t.Context(), bytes.NewReader(backup))
			require.NoError(t, err, c)
			goOn(0, 2*time.Hour)
			for _, hourly := range []bool{false, true} {
				sums, coverage := read(t, store, Query{Period{backedUp.Start, always.End}, hourly})
				assert.InDelta(t, 9600+7200, sums[ada], 0.01, c)
				assert.Equal(t, joinGaps([]Gap{{Period: Period{backedUp.End, begins}, Cause: Dropped}}), coverage.Gaps, c)
			}
			_, err = store.Restore(t.Context(), bytes.NewReader(backup))
			assert.ErrorContains(t, err, "some would count twice", c)
		}
	})
}

func TestABadBackupRestoresNothing(t *testing.T) {
	backup := string(backUp(t, inMiniredis(t)))
	lines := strings.SplitAfter(backup, "\n")
	for text, want := range map[string]string{
		"":                                     "cut short at line 1",
		"REDIS0012":                            "not a backup",
		backup[:len(backup)/2]:                 "cut short",
		strings.Join(lines[:7], ""):            "cut short at line 8",
		lines[0] + strings.Join(lines[2:], ""): "line 7 of the backup: it should have 7 lines before this one",
		strings.Replace(backup, `"format":1`, `"format":2`, 1):     "format version 2",
		strings.Replace(backup, `"packed":"KL`, `"packed":"AA`, 1): "line 2 of the backup: it is damaged",
	} {
		store := inMiniredis(t)
		_, err := store.Restore(t.Context(), strings.NewReader(text))
		assert.ErrorContains(t, err, want)
		sums, _ := read(t, store, Query{Period: always})
		assert.Empty(t, sums)
	}
	elsewhere := inMiniredis(t)
	add(t, elsewhere, zone(t, "Asia/Kolkata"), steady(backedUp.End, backedUp.End.Add(time.Minute)))
	_, err := elsewhere.Restore(t.Context(), strings.NewReader(backup))
	assert.ErrorContains(t, err, "in another time zone")
	_, err = inMiniredis(t).Backup(t.Context(), &bytes.Buffer{})
	assert.ErrorIs(t, err, ErrEmpty)
}

// So it is too where the last table has just filled a write of its own.
func TestARestoreThatHasNoTableLeftToWriteStillMovesTheHead(t *testing.T) {
	first, _, _ := strings.Cut(string(backUp(t, inMiniredis(t))), "\n")
	store := inMiniredis(t)
	_, err := store.Restore(t.Context(), strings.NewReader(first+"\n"+`{"lines":1}`))
	require.NoError(t, err)
	head, err := store.Head(t.Context())
	require.NoError(t, err)
	assert.Equal(t, backedUp, head.counted())
}
