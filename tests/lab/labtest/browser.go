package labtest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const browserTimeout = time.Minute

// Browser drives Chromium, one tab at a time. The DevTools protocol over a pipe is JSON between NUL bytes,
// so it needs no port, and none of the generated bindings that take minutes to compile.
type Browser struct {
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

// StartBrowser does not wait, so that the lab can start meanwhile.
func StartBrowser(t *testing.T) *Browser {
	program, err := findChromium()
	Need(t, err)
	command := exec.Command(program, "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(), "--no-first-run",
		"--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-extensions", "--no-startup-window", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	b := &Browser{t: t}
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

// Call returns the protocol's own error, and fails the test on any other.
func (b *Browser) Call(method string, params map[string]any, result any) error {
	b.t.Helper()
	b.calls++
	request := map[string]any{"id": b.calls, "method": method, "params": params}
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

// Do calls a method of the protocol that must succeed.
func (b *Browser) Do(method string, params map[string]any) {
	b.t.Helper()
	require.NoError(b.t, b.Call(method, params, nil))
}

// Open loads a page in the tab.
func (b *Browser) Open(url string) {
	b.t.Helper()
	if b.tab == "" {
		var tab struct{ TargetID, SessionID string }
		require.NoError(b.t, b.Call("Target.createTarget", map[string]any{"url": "about:blank"}, &tab))
		require.NoError(b.t, b.Call("Target.attachToTarget", map[string]any{"targetId": tab.TargetID, "flatten": true}, &tab))
		b.tab = tab.SessionID
		b.Do("Runtime.enable", map[string]any{})
		b.Do("Log.enable", map[string]any{})
		b.Do("Emulation.setFocusEmulationEnabled", map[string]any{"enabled": true})
	}
	b.Do("Page.navigate", map[string]any{"url": url})
}

// Switch turns to another tab, and returns the one that it leaves. After "", Open makes a new one.
func (b *Browser) Switch(tab string) (left string) {
	left, b.tab = b.tab, tab
	return left
}

// Faults returns the faults so far, which then no longer fail the test.
func (b *Browser) Faults() (faults []string) {
	faults, b.faults = b.faults, nil
	return faults
}

// Read returns the awaited value of an expression as text, or else what went wrong with it.
func (b *Browser) Read(expression string) string {
	b.t.Helper()
	var reply struct {
		Result struct{ Value, Description string }
	}
	if err := b.Call("Runtime.evaluate", map[string]any{"expression": "Promise.resolve(" + expression + ").then(String)", "awaitPromise": true}, &reply); err != nil {
		return err.Error()
	}
	return reply.Result.Value + reply.Result.Description
}

// Press sends a key as the keyboard would.
func (b *Browser) Press(key string) {
	b.t.Helper()
	code := map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]
	down := map[string]any{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code}
	if key == "Enter" {
		down["text"] = "\r"
	}
	b.Do("Input.dispatchKeyEvent", down)
	b.Do("Input.dispatchKeyEvent", map[string]any{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
}

// Await waits until an expression's value contains all the texts.
func (b *Browser) Await(expression string, texts ...string) {
	b.t.Helper()
	require.NoError(b.t, lab.Until(b.t.Context(), func() error {
		got := b.Read(expression)
		for _, text := range texts {
			if !strings.Contains(got, text) {
				return fmt.Errorf("%s is %q, which lacks %q", expression, got, text)
			}
		}
		return nil
	}))
}

// AwaitText waits until an element is visible and shows all the texts.
func (b *Browser) AwaitText(selector string, texts ...string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`(e => e.checkVisibility() ? e.innerText.replace(/\s+/g, " ") : "(hidden)")(document.querySelector(%q))`, selector), texts...)
}

// TabTo presses Tab until the focus is on an element.
func (b *Browser) TabTo(selector string) {
	b.t.Helper()
	for range 40 {
		if b.Press("Tab"); b.Read(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	require.Fail(b.t, "the keyboard does not reach "+selector)
}

// Enter types a line.
func (b *Browser) Enter(text string) {
	b.t.Helper()
	b.Do("Input.insertText", map[string]any{"text": text})
	b.Press("Enter")
}
