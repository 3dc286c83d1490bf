package askstore

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eachStore(t *testing.T, test func(t *testing.T, store Store)) {
	t.Run("Redis", func(t *testing.T) { test(t, newRig(t).store) })
	t.Run("Memory", func(t *testing.T) { test(t, new(Memory)) })
}

func awaitFields(t *testing.T, store Store, uid, want string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		fields, err := store.Get(t.Context(), uid)
		require.NoError(c, err)
		got, err := json.Marshal(fields)
		require.NoError(c, err)
		assert.JSONEq(c, want, string(got))
	}, 10*time.Second, 10*time.Millisecond)
}

func TestWritersShareAnAskAndRemoveTheirOwnField(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		attempts, grants := store.Writer(t.Context(), "attempt"), store.Writer(t.Context(), "grant")
		attempts.Set("a", new(1))
		grants.Set("a", new(2))
		awaitFields(t, store, "a", `{"attempt":1,"grant":2}`)
		attempts.Set("a", nil)
		awaitFields(t, store, "a", `{"grant":2}`)
		grants.Set("a", nil)
		awaitFields(t, store, "a", `{}`)
	})
}

func TestWhatEarlierWritersLeftStaysUntilReconcile(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		for _, uid := range []string{"first", "second"} {
			term, end := context.WithCancel(t.Context())
			store.Writer(term, "grant").Set(uid, new(1))
			awaitFields(t, store, uid, `{"grant":1}`)
			end()
		}
		writer := store.Writer(t.Context(), "grant")
		writer.Set("second", new(2))
		awaitFields(t, store, "second", `{"grant":2}`)
		awaitFields(t, store, "first", `{"grant":1}`)
		writer.Reconcile()
		awaitFields(t, store, "first", `{}`)
		awaitFields(t, store, "second", `{"grant":2}`)
	})
}
