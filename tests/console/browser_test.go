package console

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const browserTimeout = time.Minute

type object = map[string]any

// browser drives one tab of Chromium. The DevTools protocol over a pipe is JSON between NUL bytes,
// so it needs no port, and none of the generated bindings that take minutes to compile.
type browser struct {
	t                 *testing.T
	commands, replies *os.File
	reader            *bufio.Reader
	calls             int
	tab               string
	// faults holds the page's uncaught exceptions and breaches of its security policy.
	faults []string
}

func findChromium() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w chromium: it is not on PATH", lab.ErrMissingProgram)
}

// startBrowser does not wait, so that the lab can start meanwhile.
func startBrowser(t *testing.T) *browser {
	program, err := findChromium()
	labtest.Need(t, err)
	command := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(), "--no-first-run",
		"--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-extensions", "--no-startup-window", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	b := &browser{t: t}
	input, commands, err := os.Pipe()
	require.NoError(t, err)
	defer input.Close()
	replies, output, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	b.commands, b.replies, b.reader = commands, replies, bufio.NewReader(replies)
	// With a writer that is no file, Wait also waits for the children, which write to the profile.
	var log logTail
	command.ExtraFiles, command.Stderr, command.WaitDelay = []*os.File{input, output}, &log, 5*time.Second
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		// Chromium ends when its pipe does.
		assert.NoError(t, commands.Close())
		assert.NoError(t, replies.Close())
		defer time.AfterFunc(10*time.Second, func() { _ = command.Process.Kill() }).Stop()
		err := command.Wait()
		if assert.Empty(t, b.faults); t.Failed() {
			t.Logf("Chromium ended with %v, and its log with:\n%s", err, log)
		}
	})
	return b
}

// logTail keeps the end of what is written to it.
type logTail []byte

func (l *logTail) Write(text []byte) (int, error) {
	*l = append(*l, text...)
	*l = (*l)[max(0, len(*l)-2000):]
	return len(text), nil
}

// call returns the protocol's own error, and fails the test on any other.
func (b *browser) call(method string, params object, result any) error {
	b.t.Helper()
	b.calls++
	request := object{"id": b.calls, "method": method, "params": params}
	if b.tab != "" {
		request["sessionId"] = b.tab
	}
	text, err := json.Marshal(request)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	require.NoError(b.t, err)
	require.NoError(b.t, b.replies.SetReadDeadline(time.Now().Add(browserTimeout)))
	for {
		text, err := b.reader.ReadBytes(0)
		require.NoError(b.t, err, method)
		var reply struct {
			ID            int
			Method        string
			Params        struct{ Entry struct{ Source string } }
			Result, Error json.RawMessage
		}
		require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &reply))
		switch {
		case reply.Method == "Runtime.exceptionThrown" || reply.Params.Entry.Source == "security":
			b.faults = append(b.faults, string(text))
		case reply.ID != b.calls:
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
}

func (b *browser) do(method string, params object) {
	b.t.Helper()
	require.NoError(b.t, b.call(method, params, nil))
}

func (b *browser) open(url string) {
	b.t.Helper()
	if b.tab == "" {
		var tab struct{ TargetID, SessionID string }
		require.NoError(b.t, b.call("Target.createTarget", object{"url": "about:blank"}, &tab))
		require.NoError(b.t, b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab))
		b.tab = tab.SessionID
		b.do("Runtime.enable", object{})
		b.do("Log.enable", object{})
		b.do("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	}
	b.do("Page.navigate", object{"url": url})
}

// read returns the value of an expression as text, or else what went wrong with it.
func (b *browser) read(expression string) string {
	b.t.Helper()
	var reply struct {
		Result struct{ Value, Description string }
	}
	if err := b.call("Runtime.evaluate", object{"expression": "String(" + expression + ")"}, &reply); err != nil {
		return err.Error()
	}
	return reply.Result.Value + reply.Result.Description
}

// press sends a key as the keyboard would.
func (b *browser) press(key string) {
	b.t.Helper()
	code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]
	down := object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code}
	if key == "Enter" {
		down["text"] = "\r"
	}
	b.do("Input.dispatchKeyEvent", down)
	b.do("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
}
