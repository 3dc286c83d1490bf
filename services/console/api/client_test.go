package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyAPatientClientAsksAgainAndOnlyWhileTheViewIsPartial(t *testing.T) {
	var calls atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 3 {
			fmt.Fprint(w, `{"view": {"stale": true}}`)
		} else {
			fmt.Fprint(w, `{"view": {"stale": true, "asOf": "2030-01-07T12:00:00Z"}, "total": 7}`)
		}
	}))
	t.Cleanup(web.Close)
	asks, err := Get[Asks](t.Context(), Client{URL: web.URL}, "/asks")
	require.NoError(t, err)
	assert.True(t, asks.View.Partial())
	asks, err = Get[Asks](t.Context(), Client{URL: web.URL, Patience: time.Hour}, "/asks")
	require.NoError(t, err)
	assert.Equal(t, []int{7, 3}, []int{asks.Total, int(calls.Load())})
}
