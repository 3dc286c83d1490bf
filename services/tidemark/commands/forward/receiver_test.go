package forward

import (
	"cmp"
	"encoding/pem"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"

	"github.com/tidemark-dev/tidemark/consumer"
)

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func postOnce(t *testing.T, f flags) error {
	f.timeout = cmp.Or(f.timeout, time.Minute)
	to, err := f.receiver()
	require.NoError(t, err)
	event, err := consumer.Parse(encode(t, "id", "zoë\n100%", placed))
	require.NoError(t, err)
	return to.post(t.Context(), event)
}

func TestTheSDKReadsWhatIsPostedInEitherMode(t *testing.T) {
	t.Setenv(headersVariable, "# a comment\r\nx-api-key: a: b\r\n")
	token := write(t, "first\n")
	for structured, want := range map[bool][2]string{false: {"application/json", "zo%C3%AB%0A100%25"}, true: {"application/cloudevents+json", "zoë\n100%"}} {
		to := serve(t, func(_ http.ResponseWriter, request *http.Request) {
			for name, value := range map[string]string{"Content-Type": want[0], "Traceparent": traceParent, "Authorization": "Bearer first", "X-Api-Key": "a: b"} {
				assert.Equal(t, value, request.Header.Get(name))
			}
			if event, err := cehttp.NewEventFromHTTPRequest(request); assert.NoError(t, err) {
				assert.Equal(t, []any{"id", "dev.tidemark.ask.placed.v1", want[1], traceParent}, []any{event.ID(), event.Type(), event.Subject(), event.Extensions()["traceparent"]})
				assert.Contains(t, string(event.Data()), `"node":"n"`)
			}
		})
		assert.NoError(t, postOnce(t, flags{to: to, structured: structured, credentials: credentials{tokenFile: token}}))
	}
}

func TestATokenFileMayBeRotated(t *testing.T) {
	c := credentials{tokenFile: write(t, "")}
	for _, token := range []string{"first", "second"} {
		require.NoError(t, os.WriteFile(c.tokenFile, []byte(token), 0o600))
		headers, err := c.headers()
		require.NoError(t, err)
		assert.Equal(t, "Bearer "+token, headers.Get("Authorization"))
	}
}

func TestOnlyARedirectThatKeepsTheMethodAndTheHostIsFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the event went elsewhere") })
	for _, c := range []struct {
		status   int
		location string
		taken    bool
	}{
		{307, "/moved", true}, {308, "/moved", true}, {301, "/moved", false}, {302, "/moved", false}, {303, "/moved", false},
		{307, elsewhere + "/hunter2", false}, {307, "/again", false}, {307, "/hunter2%zz", false}, {308, "", false},
	} {
		to := serve(t, func(w http.ResponseWriter, request *http.Request) {
			_, err := cehttp.NewEventFromHTTPRequest(request)
			assert.NoError(t, err)
			assert.Equal(t, http.MethodPost, request.Method)
			if request.URL.Path != "/moved" {
				w.Header().Set("Location", c.location)
				w.WriteHeader(c.status)
			}
		})
		if err := postOnce(t, flags{to: to}); c.taken {
			assert.NoError(t, err, c)
		} else if assert.ErrorContains(t, err, "give the final URL", c) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestACallThatHangsIsGivenUp(t *testing.T) {
	to := serve(t, func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	})
	assert.EqualError(t, postOnce(t, flags{to: to + "/hunter2", timeout: 50 * time.Millisecond}), "it did not answer within 50ms")
}

func TestAnAnswerThatIsNotHTTPIsNotQuoted(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
			_, _ = io.WriteString(conn, "POST "+request.RequestURI+" HTTP/1.1\r\n\r\n")
			_ = conn.Close()
		}
	})
	assert.EqualError(t, postOnce(t, flags{to: to + "/hunter2"}), "its answer was cut off, or is not HTTP")
}

func TestAPrivateCAIsTrustedOnlyIfItIsGiven(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	err := postOnce(t, flags{to: server.URL + "/hunter2"})
	require.ErrorContains(t, err, "certificate")
	assert.NotContains(t, err.Error(), "hunter2")
	assert.NoError(t, postOnce(t, flags{to: server.URL, caFile: write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))}))
}

func TestRetryAfterIsHonouredWithinABound(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Fri, 02 Jan 2026 03:01:00 GMT": time.Minute, "Fri, 02 Jan 2026 02:00:00 GMT": 0,
		"86400": maxRetryAfter, "99999999999999999999999": maxRetryAfter, "Sat, 02 Jan 2999 03:00:00 GMT": maxRetryAfter, "-1": 0, "soon": 0, "": 0,
	} {
		var answered *answer
		require.ErrorAs(t, postOnce(t, flags{to: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})}), &answered)
		assert.Equal(t, want, answered.wait(now), header)
		assert.False(t, answered.lasting())
	}
}

func TestAnyTextBecomesAHeaderThatReadsBack(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for length := range 200 {
		text := make([]byte, length)
		_, _ = random.Read(text)
		encoded := percentEncode(string(text))
		decoded, err := url.PathUnescape(encoded)
		require.NoError(t, err)
		assert.Equal(t, string(text), decoded)
		assert.True(t, httpguts.ValidHeaderFieldValue(encoded), encoded)
	}
}

func TestMistakesAreNamedAndSecretsAreNotRepeated(t *testing.T) {
	for args, want := range map[string]string{
		"--to=":                                   "--to is missing",
		"--nats-url=":                             "--nats-url is missing",
		"--to=localhost/hunter2":                  "--to: want",
		"--to=ftp://localhost/hunter2":            "--to: want",
		"--to=http://u:hunter2%@localhost":        "--to: want",
		"http://localhost/hunter2":                "give the URL with --to",
		"ask.plaiced":                             "there is no event",
		"--name=a.b":                              "--name",
		"--since=soon":                            "--since",
		"--timeout=0":                             "--timeout",
		"--listen=80":                             "--listen",
		"--ca-file=" + write(t, "hunter2"):        "no certificate",
		"--token-file=hunter2":                    "--token-file: no such file",
		"--token-file=" + write(t, " \n"):         "--token-file is empty",
		"--token-file=" + write(t, "a\nhunter2"):  "want one word",
		"--headers-file=" + write(t, "\nhunter2"): "--headers-file: line 2",
		"--headers-file=" + write(t, "ce-id: a"):  "set for each event",
		"--headers-file=" + write(t, "a: \x00"):   "line 1",
		"--token-file=" + write(t, strings.Repeat("hunter2", 10000)):          "more than 64 KiB",
		"--to=http://u:hunter2@localhost --token-file=" + write(t, "hunter2"): "only one of",
	} {
		err := execute(t.Context(), io.Discard, strings.Fields("--nats-url=nats://localhost --to=http://localhost "+args)...)
		require.ErrorContains(t, err, want, args)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestTheDefaultNameGoesByTheURLAndTheEvents(t *testing.T) {
	name := defaultName("https://a.example/x", []string{"ask", "notebook"})
	assert.Equal(t, "4e71ea621a15fc24", name, "a new name would post the history again")
	assert.Equal(t, name, defaultName("https://a.example/x", []string{"notebook", "ask", "ask"}))
	assert.NotEqual(t, name, defaultName("https://a.example/y", []string{"ask", "notebook"}))
	assert.NotEqual(t, name, defaultName("https://a.example/x", []string{"ask"}))
}
