package jupyter

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const (
	banner   = "#tidemark-banner"
	noticeAt = "tidemark/notice?no_track_activity=1"
	notebook = `{"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [
		{"id": "a", "cell_type": "markdown", "metadata": {}, "source": "# Tides\nThe heights of high water, by the hour."},
		{"id": "b", "cell_type": "code", "metadata": {}, "source": "heights = read_gauge(\"harbour\")", "outputs": [], "execution_count": null}]}`
	labConfig = `
c.LabApp.expose_app_in_browser = c.JupyterNotebookApp.expose_app_in_browser = True
c.LabApp.news_url = None
c.LabApp.check_for_updates_class = "jupyterlab.NeverCheckForUpdate"
c.LabApp.extension_manager = "readonly"
c.ServerApp.websocket_ping_interval = c.ServerApp.websocket_ping_timeout = 1
`
)

// notice is what the idle-culler sends.
type notice struct {
	id, cause, reason string
	keeps             int
	stopping          bool
	valid             float64
}

// tell plays the culler, and returns the id that was kept.
func tell(t *testing.T, server lab.Jupyter, n notice) string {
	t.Helper()
	standing := "null"
	if n.id != "" {
		standing = fmt.Sprintf(`{"id": %q, "cause": %q, "reason": %q, "secondsLeft": 540, "keepSeconds": 3600, "keepsLeft": %d, "later": 1}`, n.id, n.cause, n.reason, n.keeps)
	}
	var reply struct{ Kept string }
	require.NoError(t, server.Send(t.Context(), http.MethodPut, noticeAt, fmt.Sprintf(`{"notice": %s, "stopping": %t, "validSeconds": %g}`, standing, n.stopping, n.valid), &reply))
	return reply.Kept
}

func write(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

// contents returns the text of each file that matches.
func contents(t *testing.T, dir, pattern string) (texts []string) {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts = append(texts, string(text))
	}
	return texts
}

func awaitApplication(b *labtest.Browser) {
	b.Await(`window.jupyterapp?.restored.then(() => !document.querySelector("#jupyterlab-splash") && "restored")`, "restored")
}

// edit opens a document, without a kernel, and retypes it.
func edit(b *labtest.Browser, path, text string) {
	b.Await(fmt.Sprintf(`jupyterapp.commands.execute("docmanager:open", {path: %q, kernelPreference: {shouldStart: false, canStart: false}})
		.then(widget => widget.revealed).then(() => jupyterapp.shell.currentWidget.context.path)`, path), path)
	retype(b, text)
}

// retype replaces the text of the current document, or of its last cell.
func retype(b *labtest.Browser, text string) {
	b.Await(`(({content}) => {
		const editor = content.editor ?? content.widgets.at(-1).editor;
		editor.focus();
		editor.setSelection({start: {line: 0, column: 0}, end: editor.getPositionAt(editor.model.sharedModel.source.length)});
		return editor.hasFocus();
	})(jupyterapp.shell.currentWidget)`, "true")
	b.Do("Input.insertText", map[string]any{"text": text})
	b.Await("jupyterapp.shell.currentWidget.context.model.dirty", "true")
}

func click(b *labtest.Browser, selector string) {
	b.Await(fmt.Sprintf(`(e => (e.focus(), e === document.activeElement))(document.querySelector(%q))`, selector), "true")
	b.Press("Enter")
}

func TestAUserIsToldOfAStop(t *testing.T) {
	b, installation, ctx := labtest.StartBrowser(t), install(t), t.Context()
	installation.Config += fmt.Sprintf(`
c.JupyterHub.template_paths = [%q]
c.JupyterHub.template_vars = {"announcement": "The department's own announcement"}
from tidemark_jupyter.hub import configure
configure(c)`, absolute(t, "testdata/templates"))
	t.Cleanup(func() {
		// JupyterLab has exceptions of its own, as when its server goes.
		for _, fault := range b.Faults() {
			assert.NotContains(t, fault, "tidemark")
		}
	})
	cullerToken, narrowToken, readerToken := rand.Text(), rand.Text(), rand.Text()
	hub, err := installation.StartJupyterHub(ctx, t.TempDir(), []string{"ada@example.org", "bo"},
		lab.HubService{Name: "culler", Token: cullerToken, Scopes: []string{"list:users", "read:users:activity", "read:servers", "delete:servers", "access:servers", "tokens", "proxy"}},
		lab.HubService{Name: "narrow", Token: narrowToken, Scopes: []string{"delete:servers!user=bo"}},
		lab.HubService{Name: "reader", Token: readerToken, Scopes: []string{"read:servers"}})
	require.NoError(t, err)
	closeWithTest(t, hub.JupyterProcess)
	const ada = "ada@example.org"
	home, page := hub.Home(ada), hub.Server(ada).URL
	write(t, home, map[string]string{".jupyter/jupyter_server_config.py": labConfig,
		".jupyter/lab/user-settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings": `{"fetchNews": "false"}`,
		".jupyter/lab/user-settings/@jupyterlab/docmanager-extension/plugin.jupyterlab-settings":     `{"autosave": false}`,
		"tides.ipynb": notebook, "notes.txt": "old", "shared.txt": "old", "twice.txt": "old"})
	require.NoError(t, hub.Spawn(ctx, ada))
	port, err := hub.PortOf(ctx, ada)
	require.NoError(t, err)
	server := hub.At("http://127.0.0.1:" + port + strings.TrimPrefix(page, originOf(hub)))
	newTab(b, "about:blank")
	logIn(b, hub, ada)
	b.Open(page + "files/notes.txt")
	b.AwaitText("body", "old")
	idle := notice{id: "1", cause: "Idle", reason: "Servers are stopped after 1h without use.", keeps: 2, valid: 600}

	t.Log("The package makes no activity. JupyterLab's own polling does, so the extension runs alone, on a page of the hub.")
	b.Open(originOf(hub) + "/hub/home")
	b.AwaitText("#own", "own words")
	b.Read(fmt.Sprintf(`import(%[1]q + "lab/extensions/tidemark-jupyter/static/notices.js").then(({activate}) => activate(
		{shell: {node: document.body, widgets: () => []}, serviceManager: {serverSettings: {baseUrl: %[1]q, wsUrl: %[1]q.replace("http", "ws")}}},
		{makeRequest: (url, init) => fetch(url, {...init, headers: {Authorization: "token " + %[2]q}})}, {getOption: () => ""}))`, page, cullerToken))
	b.Await(`document.querySelector("#tidemark-spoken").getBoundingClientRect().width`, "1")
	activity := func() string {
		var routes map[string]struct {
			Data struct {
				User         string
				LastActivity string `json:"last_activity"`
			}
		}
		var status struct {
			LastActivity string `json:"last_activity"`
		}
		require.NoError(t, hub.Call(ctx, http.MethodGet, "proxy", &routes))
		require.NoError(t, server.Call(ctx, http.MethodGet, "api/status", &status))
		route := routes["/user/"+ada+"/"].Data
		require.Equal(t, ada, route.User)
		return route.LastActivity + " at the proxy, " + status.LastActivity + " at the server"
	}
	c := labtest.New(t)
	before := activity()
	tell(t, server, idle)
	b.AwaitText(banner, "Your server will be stopped in")
	click(b, ".tidemark-action")
	b.AwaitText(banner, "keeps running")
	assert.Empty(t, tell(t, server, notice{id: "2", stopping: true}))
	b.AwaitText(banner, "is being stopped")
	tell(t, server, notice{})
	c.Stays("there is no activity, for as long as two pings would take", 2500*time.Millisecond, func() bool { return assert.Equal(t, before, activity()) })
	b.Open(page + "lab")
	awaitApplication(b)
	require.NotEqual(t, before, activity(), "activity can be seen")

	t.Log("The banner counts down, shows text as text, and lapses.")
	edit(b, "tides.ipynb", `heights = read_gauge("harbour", days=28)`)
	tell(t, server, idle)
	b.AwaitText(banner, "Your server will be stopped in 8:5", idle.reason, "by 1 hour, 2 more times", "Keep running")
	b.Await(`document.querySelector("#tidemark-spoken").textContent`, idle.reason)
	b.Await(`jupyterapp.shell.node.getBoundingClientRect().top === document.querySelector("#tidemark-banner").offsetHeight`, "true")
	picture(t, b, "notice")
	tell(t, server, notice{id: "3", cause: "Unheard-of", reason: hostile, valid: 600})
	b.AwaitText(banner, hostile, "cannot be kept running longer")
	assert.Equal(t, "false", b.Read(`document.querySelector(".tidemark-action").checkVisibility()`))
	tell(t, server, notice{id: "3", cause: "MaxAge", valid: 0.5})
	b.AwaitText(banner, "(hidden)")

	t.Log("Documents are saved, and none over a newer file. The second tab is Notebook's.")
	edit(b, "shared.txt", "mine")
	edit(b, "twice.txt", "from the first tab")
	write(t, home, map[string]string{"shared.txt": "theirs"})
	first := newTab(b, page+"edit/twice.txt")
	awaitApplication(b)
	b.AwaitText(".cm-content", "old")
	retype(b, "from the second tab")
	tell(t, server, idle)
	b.AwaitText(banner, "Your server will be stopped", "Keep running")
	picture(t, b, "notebook")
	for range 2 {
		assert.Empty(t, tell(t, server, notice{id: idle.id, reason: idle.reason, stopping: true}))
		b.AwaitText(banner, "is being stopped")
	}
	c.Await("all is saved", func() bool { return len(contents(t, home, "*-unsaved-*")) == 2 })
	assert.Contains(t, contents(t, home, "tides.ipynb")[0], "days=28")
	assert.Equal(t, []string{"mine", "theirs"}, contents(t, home, "shared*.txt"))
	assert.ElementsMatch(t, []string{"from the first tab", "from the second tab"}, contents(t, home, "twice*.txt"))
	// This tab sleeps through the rest.
	b.Do("Page.setWebLifecycleState", map[string]any{"state": "frozen"})
	asleep := b.Switch(first)
	tell(t, server, notice{})
	b.AwaitText(banner, "shared.txt could not be replaced safely", "shared-unsaved-")
	assert.Equal(t, "null", b.Read(`document.querySelector(".jp-Dialog")`))

	t.Log("The real culler warns, hears of the press, warns again and stops.")
	edit(b, "notes.txt", "the last words")
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte(cullerToken), 0o600))
	c.Create(lab.Config().Settings(fmt.Sprintf(
		"culling: {hubs: [{url: %q, tokenFile: %q, activity: kernels, timeout: 20s, every: 1s, keepRunning: {for: 12s, times: 1}}]}", hub.URL, tokenFile)))
	up := c.StartUp()
	b.AwaitText(banner, "Your server will be stopped in", "without use", "12 seconds, once more")
	click(b, ".tidemark-action")
	b.AwaitText(banner, "keeps running", "12 seconds")
	b.AwaitText(banner, "Your server will be stopped in", "cannot be kept running longer")
	b.AwaitText(banner, "Your server was stopped on", "without use", "Your open documents were saved.", "Start it again")
	assert.Equal(t, []string{"the last words"}, contents(t, home, "notes.txt"))
	c.AwaitLog(up, "stopped a server")
	c.Stop(up)
	picture(t, b, "stopped")
	b.Switch(asleep)
	b.Do("Page.setWebLifecycleState", map[string]any{"state": "active"})
	b.AwaitText(banner, "Your server was stopped on", "without use")

	t.Log("The hub says when and why, to that user, from those who may stop the server, and after a restart.")
	b.Open(originOf(hub) + "/hub/home")
	b.AwaitText(".tidemark-stop", "Your server was stopped", "without use", "Start it again")
	at := time.Now().Add(-48 * time.Hour)
	record := func(token, user string) error {
		return hub.As(token).Send(ctx, http.MethodPut, "tidemark/stops",
			fmt.Sprintf(`{"user": %q, "started": %q, "at": %[2]q, "reason": %q}`, user, at.Format(time.RFC3339Nano), hostile), nil)
	}
	require.ErrorContains(t, record(readerToken, ada), "403")
	require.ErrorContains(t, record(narrowToken, ada), "404")
	require.ErrorContains(t, record(cullerToken, "nobody"), "404")
	require.ErrorContains(t, hub.Send(ctx, http.MethodPost, "tidemark/last-stop", `["`+ada+`", ""]`, nil), "403")
	require.NoError(t, record(cullerToken, ada))
	require.NoError(t, hub.Restart(ctx))
	b.Open(page + "lab")
	b.AwaitText("body", "Server not running", "Your server was stopped on", onTheClock(t, at), hostile, "Launch Server")
	b.Open(originOf(hub) + "/hub/home")
	b.AwaitText("body", onTheClock(t, at), hostile, "own words", "own footer", "own announcement")
	picture(t, b, "home")

	t.Log("A new run ends all that, and a record that comes late does not bring it back.")
	click(b, ".tidemark-stop a")
	b.Await("location.pathname", "/lab")
	require.NoError(t, record(cullerToken, ada))
	b.Open(originOf(hub) + "/hub/home")
	b.AwaitText("#stop", "Stop My Server")
	second := b.Switch(first)
	b.Read(`document.dispatchEvent(new Event("visibilitychange"))`)
	b.Await(`document.querySelector("#tidemark-spoken").textContent.includes("was stopped")`, "false")
	b.Switch(second)
	require.NoError(t, hub.Call(ctx, http.MethodDelete, "users/"+ada+"/server", nil))
	b.Await(`fetch("/hub/home").then(page => page.text()).then(text => [text.includes("Stop My Server"), text.includes("was stopped")])`, "false,false")
}

func TestAKubeflowServerHearsTheCullerAlone(t *testing.T) {
	installation := install(t)
	installation.Config += "c.ServerApp.disable_check_xsrf = False"
	server, err := installation.StartNotebookServer(t.Context(), t.TempDir(), "team", "book")
	require.NoError(t, err)
	closeWithTest(t, server)
	assert.Empty(t, tell(t, server.As(""), notice{id: "1", stopping: true}))
	require.ErrorContains(t, server.As("").Send(t.Context(), http.MethodPut, noticeAt, `{"notice": {"id": 1}}`, nil), "id must be text")
	for header, want := range map[string]int{"Origin": http.StatusNotFound, "Cookie": http.StatusForbidden} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, server.URL+noticeAt, strings.NewReader("{}"))
		require.NoError(t, err)
		request.Header.Set(header, "https://elsewhere.example")
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, want, response.StatusCode, header)
	}
}
