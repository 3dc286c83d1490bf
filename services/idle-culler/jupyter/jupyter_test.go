package jupyter

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

func read(t *testing.T, handler http.HandlerFunc) (culling.Reading, error) {
	answer := ask(t, false, handler)
	return answer.Reading, answer.Err
}

func ask(t *testing.T, askShells bool, handler http.HandlerFunc) culling.Answer {
	server := httptest.NewServer(handler)
	defer server.Close()
	return Endpoint{Client: NewClient(nil, 1), Base: server.URL + "/user/ada/", Token: "s3cret"}.Ask(t.Context(), askShells)
}

func replying(t *testing.T, replies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "no_track_activity=1", r.URL.RawQuery)
		reply, has := replies[path.Base(r.URL.Path)]
		if !has {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, reply)
	}
}

func TestAReadingHasTheNewestWorkAndAnyBusyKernel(t *testing.T) {
	for kernel, busy := range map[string]bool{
		`"idle", "connections": 1`: false, `"starting", "connections": 0`: false, `"dead"`: false,
		`"starting", "connections": 1`: true, `"busy"`: true, `"restarting"`: true, `""`: true,
	} {
		reading, err := read(t, replying(t, map[string]string{
			"status":    `{"last_activity": "2026-03-02T12:00:00Z"}`,
			"terminals": `[{"last_activity": "2026-03-02T11:00:00Z"}]`,
			"kernels":   `[{"execution_state": ` + kernel + `, "last_activity": "2026-03-02T10:00:00Z"}]`,
		}))
		require.NoError(t, err)
		noon := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
		assert.Equal(t, culling.Reading{Busy: busy, Terminal: true, Sessions: 2, Worked: noon.Add(-time.Hour), Touched: noon}, reading, kernel)
	}
}

func TestOnlyAListOfKernelsIsAnAnswer(t *testing.T) {
	_, err := read(t, replying(t, map[string]string{"kernels": "[]"}))
	require.NoError(t, err)
	_, err = read(t, replying(t, nil))
	require.Error(t, err)
	for _, reply := range []string{
		"", "null", "{}", "<html>s3cret</html>", `[{"execution_state": "idle"}]`, `[{"last_activity": "s3cret"}]`,
		"[" + strings.Repeat(" ", maxReply) + "]", strings.Repeat("[", 100_000),
	} {
		_, err := read(t, replying(t, map[string]string{"kernels": reply}))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	_, err := read(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NotEqual(t, "/login", r.URL.Path)
		http.Redirect(w, r, "/login", http.StatusFound)
	})
	require.ErrorContains(t, err, "302")
}

func TestAServerWithNoJupyterAPIIsToldFromOneThatDoesNotAnswer(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		noAPI  bool
	}{
		{404, "", true}, {200, "<!doctype html><title>Sales</title>", true}, {200, "ok", true},
		{200, `<form><input type="password"></form>`, false}, {200, "<html>Sign in</html>", false}, {200, "", false}, {200, `[{"id":`, false},
		{403, "<html>", false}, {424, "<html>", false}, {500, "<html>", false}, {503, "<html>", false}, {302, "", false},
	} {
		_, err := read(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		require.Error(t, err)
		assert.Equal(t, c.noAPI, errors.Is(err, ErrNoAPI), "%v: %v", c, err)
	}
	_, err := read(t, replying(t, map[string]string{"status": `{"last_activity": "2026-03-02T12:00:00Z"}`}))
	assert.NotErrorIs(t, err, ErrNoAPI, "it has a status")
}

func TestAServerInTroubleIsNotTakenToLackThePackage(t *testing.T) {
	for status, ignored := range map[int]bool{200: true, 403: true, 404: true, 405: true, 501: true, 429: false, 500: false, 503: false, 599: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		receipt := Endpoint{Client: server.Client(), Base: server.URL + "/"}.Tell(t.Context(), culling.Bulletin{})
		server.Close()
		assert.False(t, receipt.Taken, status)
		assert.Equal(t, ignored, receipt.Ignored, status)
	}
}
