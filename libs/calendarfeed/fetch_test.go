package calendarfeed

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/calendar"
)

const lesson = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20270201T090000Z\nEND:VEVENT\nEND:VCALENDAR\n"

func fetch(ctx context.Context, transport http.RoundTripper, server *httptest.Server) ([]byte, error) {
	address, _ := url.Parse(server.URL + "/s3cret.ics?key=s3cret")
	return Fetch(ctx, transport, address)
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func TestARedirectIsFollowedWithoutTellingTheURL(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Referer())
		says(lesson)(w, r)
	}))
	defer other.Close()
	first := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer first.Close()
	packed, err := fetch(t.Context(), nil, first)
	require.NoError(t, err)
	events, err := calendar.Open(packed)
	require.NoError(t, err)
	assert.Equal(t, 1, events.Census().Events)

	secure := httptest.NewTLSServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer secure.Close()
	_, err = fetch(t.Context(), secure.Client().Transport, secure)
	require.ErrorIs(t, err, errDowngrade)
	_, err = fetch(t.Context(), nil, secure)
	assert.ErrorContains(t, err, "its certificate is refused")
}

func TestAFailureNamesItsCauseAndNotTheURL(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"status 404":            http.NotFound,
		"login form":            says("<html>Sign in to see s3cret.ics</html>"),
		"cut short":             says(lesson[:50]),
		"none of its events":    says(strings.Replace(lesson, "2027", "", 1)),
		"redirects more than 5": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.String(), http.StatusFound) },
		"or is not valid HTTP": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/s3cret%zz")
			w.WriteHeader(http.StatusFound)
		},
		"its answer breaks off": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "9999")
			says(lesson)(w, r)
		},
		"it is larger than 8 Mi": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<16))
			}
		},
	} {
		server := httptest.NewServer(handler)
		_, err := fetch(t.Context(), nil, server)
		server.Close()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
