package jupyter

import (
	"io"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withKernels serves idle kernels whose channels do what their IDs say.
func withKernels(t *testing.T, ids ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "token s3cret", r.Header.Get("Authorization"))
		switch id := path.Base(path.Dir(r.URL.Path)); {
		case path.Base(r.URL.Path) == "kernels":
			kernels := make([]string, len(ids))
			for i, id := range ids {
				kernels[i] = `{"id": "` + id + `", "execution_state": "idle", "last_activity": "2026-03-02T10:00:00Z"}`
			}
			_, _ = io.WriteString(w, "["+strings.Join(kernels, ",")+"]")
		case id == "api" || id == "gone":
			http.NotFound(w, r)
		case id == "forbidden":
			http.Error(w, "s3cret", http.StatusForbidden)
		case id == "moved":
			http.Redirect(w, r, "/login", http.StatusFound)
		default:
			playKernel(t, id, w, r)
		}
	}
}

func playKernel(t *testing.T, id string, w http.ResponseWriter, r *http.Request) {
	channel, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer channel.CloseNow() //nolint:errcheck // the client may have gone
	var request struct {
		Channel string
		Header  map[string]string
	}
	if wsjson.Read(r.Context(), channel, &request) != nil || id == "hangs-up" {
		return
	}
	assert.Equal(t, "shell kernel_info_request", request.Channel+" "+request.Header["msg_type"])
	assert.NotContains(t, request.Header, "subshell_id")
	_ = channel.Write(r.Context(), websocket.MessageBinary, []byte{0, 1, 2})
	_ = wsjson.Write(r.Context(), channel, map[string]any{"channel": "iopub", "parent_header": request.Header})
	_ = wsjson.Write(r.Context(), channel, map[string]any{"channel": "shell", "parent_header": map[string]string{"msg_id": "another"}})
	if id == "idle" {
		_ = wsjson.Write(r.Context(), channel, map[string]any{"channel": "shell", "parent_header": request.Header})
	}
	_, _, _ = channel.Read(r.Context())
}

func TestKernelsAreAskedOnlyOnRequest(t *testing.T) {
	answer := ask(t, false, withKernels(t, "forbidden"))
	require.NoError(t, answer.Err)
	assert.True(t, answer.Unverified)
	assert.False(t, answer.Connected)
}

func TestOnlyAReplyOnTheMainShellShowsAnIdleKernel(t *testing.T) {
	answer := ask(t, true, withKernels(t, "idle", "gone", "idle"))
	require.NoError(t, answer.Err)
	assert.True(t, answer.Connected)
	assert.False(t, answer.ShellBusy || answer.Unverified)

	answer = ask(t, true, withKernels(t, "idle", "busy"))
	require.NoError(t, answer.Err)
	assert.True(t, answer.ShellBusy)
}

func TestAKernelThatCannotBeAskedIsNotIdle(t *testing.T) {
	for id, want := range map[string]string{"forbidden": "403", "moved": "302", "hangs-up": "the connection failed"} {
		answer := ask(t, true, withKernels(t, "idle", id))
		require.ErrorContains(t, answer.Err, want)
		assert.NotContains(t, answer.Err.Error(), "s3cret")
	}
}
