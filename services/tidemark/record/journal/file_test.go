package journal

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func deletions(t *testing.T, f *File) (uids string) {
	require.NoError(t, f.Each(func(entry Entry) { uids += entry.Deleted }))
	return uids
}

func TestACrashAtAnyByteLosesOnlyTheLineItCut(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "journal"), time.Now()
	f, err := OpenToAppend(path)
	require.NoError(t, err)
	require.NoError(t, f.Begin(Header{Format: Format, Salt: "s"}))
	require.NoError(t, f.Append(Entry{At: now, Deleted: "a"}, Entry{At: now, Deleted: "b"}))
	_, err = OpenToAppend(path)
	require.ErrorContains(t, err, "another tidemark record")
	require.NoError(t, f.Close())

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for size := int(f.start); size <= len(whole); size++ {
		require.NoError(t, os.WriteFile(path, whole[:size], 0o600))
		f, err := OpenToAppend(path)
		require.NoError(t, err)
		require.NoError(t, f.Append(Entry{At: now, Deleted: "c"}))
		assert.Equal(t, "ab"[:strings.Count(string(whole[:size]), "\n")-1]+"c", deletions(t, f))
		assert.Zero(t, f.Damaged)
		require.NoError(t, f.Close())
	}
}

func TestADamagedLineCostsOnlyItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	line := func(uid string) string { return `{"at":"2027-01-04T00:00:00Z","deleted":"` + uid + "\"}\n" }
	require.NoError(t, os.WriteFile(path, []byte("{\"journalFormat\":1}\n"+line("a")+strings.Repeat("\x00", maxLine+1)+"\n{}\n"+line("b")+strings.Repeat("\x00", 100_000)), 0o600))
	f, err := Open(path)
	require.NoError(t, err)
	defer f.Close()
	assert.Equal(t, "ab", deletions(t, f))
	assert.Equal(t, 2, f.Damaged)
}

func TestAnotherFileIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{"my notes": "is not the journal", "{}\n": "is not the journal", "{\"journalFormat\":2}\n{": "upgrade Tidemark"} {
		path := filepath.Join(t.TempDir(), "journal")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := OpenToAppend(path)
		assert.ErrorContains(t, err, want)
		kept, _ := os.ReadFile(path)
		assert.Equal(t, text, string(kept))
	}
}
