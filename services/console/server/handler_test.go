package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

type measuredWriter struct {
	*httptest.ResponseRecorder
	largest int
}

func (w *measuredWriter) Write(data []byte) (int, error) {
	w.largest = max(w.largest, len(data))
	return w.ResponseRecorder.Write(data)
}

func TestALongListIsWrittenInSmallPartsAndReadsAsBefore(t *testing.T) {
	s := &API{mirror: newMirror()}
	for i := range 300 {
		ask := denied(fmt.Sprint("pod-", i), schemas.Limit{Queue: "root.a", User: "<b>\u2028é"}, 0)
		s.mirror.records.apply(state.Record{Kind: state.KindSignal, Key: ask.Ask.Pod.UID, Value: ask})
	}
	for _, query := range []string{"limit=10000", "user=nobody"} {
		request, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, api.Prefix+"/asks?"+query, nil), &measuredWriter{ResponseRecorder: httptest.NewRecorder()}
		handler(s.listAsks).ServeHTTP(w, request)
		assert.LessOrEqual(t, w.largest, 16<<10)

		asks, err := s.listAsks(request)
		require.NoError(t, err)
		want, err := json.Marshal(asks)
		require.NoError(t, err)
		assert.True(t, string(want)+"\n" == w.Body.String(), "%.600s\n%.600s", want, w.Body)
	}
}
