package gpuuse

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
)

const oneIdle = `{"status":"success","data":{"resultType":"vector","result":[{"metric":{"namespace":"a","pod":"b"},"value":[1,"0"]}]}%s}`

func settingsFor(t *testing.T, url, more string) config.GPUUse {
	parsed, problems := config.Parse(nil, fmt.Appendf(nil, "gpuUse: {prometheus: %q, %s}", url, more))
	require.Empty(t, problems)
	return *parsed.Settings.GPUUse
}

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestATokenAndAnAuthorityAreReadForEachSample(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer new" || r.URL.Path != "/thanos/api/v1/query" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, oneIdle, "")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := New(settingsFor(t, server.URL, "")).Sample(t.Context(), 0)
	require.ErrorContains(t, err, "gpuUse.caFile")

	token := filepath.Join(t.TempDir(), "token")
	authority := write(t, token+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	reader := New(settingsFor(t, server.URL+"/thanos/api/v1/", fmt.Sprintf("tokenFile: %q, caFile: %q", token, authority)))
	_, err = reader.Sample(t.Context(), 0)
	require.ErrorIs(t, err, os.ErrNotExist)
	for text, want := range map[string]string{"old": "403 Forbidden: check gpuUse.tokenFile", " \n": "there is no API token", "new\nold": "holds more than an API token"} {
		write(t, token, text)
		_, err = reader.Sample(t.Context(), 0)
		require.ErrorContains(t, err, want)
	}
	write(t, token, "\uFEFFnew\r\n")
	pods, err := reader.Sample(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, map[string]Use{"a/b": {GPUs: 1, Idle: 1}}, pods)
}

func TestADoubtfulAnswerIsAnErrorThatRepeatsNothingOfIt(t *testing.T) {
	token := write(t, filepath.Join(t.TempDir(), "token"), "s3cret")
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, fmt.Sprintf(oneIdle, `,"warnings":["store s3cret is down"]`), "a part of it may be missing"},
		{200, "<html>s3cret</html>", "200 OK, is not that of Prometheus' API"},
		{200, `{"status":"success","data":{"resultType":"scalar","result":[1,"0"]}}`, "is not that of Prometheus' API"},
		{200, `{"status":"success","data":{"resultType":"vector","result":[null]}}`, "is not that of Prometheus' API"},
		{200, `{}`, "is not that of Prometheus' API"},
		{302, "", "302 Found, is not that of Prometheus' API"},
		{400, `{"status":"error","errorType":"bad_data","error":"s3cret"}`, "is refused by Prometheus"},
		{400, "Client sent an HTTP request to an HTTPS server.", "check the scheme"},
		{401, "s3cret", "401 Unauthorized: check gpuUse.tokenFile"},
		{503, "s3cret", "503 Service Unavailable"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/api/v1/query", r.URL.Path, "a redirect is not followed")
			w.Header().Set("Location", "/login")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		reader := New(settingsFor(t, server.URL, "tokenFile: "+token))
		pods, err := reader.Sample(t.Context(), 0)
		assert.Nil(t, pods)
		if assert.ErrorContains(t, err, c.want, c.body) {
			assert.NotContains(t, err.Error(), "s3cret")
		}
		server.Close()
	}
}

func TestAPrometheusThatIsAwayOrSilentIsAnError(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	reader := New(settingsFor(t, server.URL, ""))
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := reader.Sample(brief, 0)
	require.EqualError(t, err, "no answer came from Prometheus in time")
	server.Close()
	_, err = reader.Sample(t.Context(), 0)
	require.ErrorContains(t, err, "no connection to Prometheus can be made")
}

func TestAWindowCoversFourScrapesAndOverlapsTheLast(t *testing.T) {
	reader := New(settingsFor(t, "http://127.0.0.1", ""))
	assert.Equal(t, 2*time.Minute, reader.Window(time.Second))
	assert.Equal(t, time.Hour+30*time.Second, reader.Window(time.Hour))
}
