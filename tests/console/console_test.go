// Package console tests the web console in a real browser.
package console

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m, lab.Options{}) }

const (
	hostile = `<img/src=x/onerror=alert(1)><b>eve</b>`
	// reversing would turn the rest of its line around.
	reversing = "mal\u202elory `x`"
	token     = "a-token-for-the-lab"
	settings  = `
pools: [{name: general, nodeSelector: {pool: general}, max: 3}]
buffers:
  - {name: spare, pool: general, requests: {cpu: 1}, replicas: 2}
  - {name: vast, requests: {cpu: 64}, replicas: 1, schedule: [{cron: "0 9 * * *", for: 1m, seats: 1}]}
prices: [{pool: general, pricePerHour: 360}]
budgets: [{name: lessons, queue: root.class, per: user, period: month, hours: {cpu: 1000}}]`
)

func TestTheConsoleInABrowser(t *testing.T) {
	b := labtest.StartBrowser(t)
	c := labtest.New(t)
	holder := lab.Pod("holder").CPU(4).Queue("root.class").User("ada")
	c.Create(
		lab.Config(lab.Queue("class").MaxCPU(4), lab.Queue("single").Set("maxapplications", 1)).Settings(settings),
		lab.Node("n").CPU(8).Label("pool", "general").Label("node.kubernetes.io/instance-type", "m6i.2xlarge"),
		holder,
	)
	up := c.StartUp()
	c.AwaitState("holder", lab.Bound)

	b.Open(up.URL)
	b.AwaitText("#waiting", "No pod is waiting.")
	c.Create(lab.Pod("a-hostile").CPU(1).Queue("root.class").Annotate(lab.UserLabel, hostile))
	c.Create(lab.Pod("crowd").CPU(1).Queue("root.class").User("bo").Copies(20)...)
	b.AwaitText("#connection", "Live")
	b.AwaitText("#waiting", "1–15 of 21", "default/a-hostile", "QuotaExceeded", hostile)
	b.AwaitText("#waiting", "Queue root.class has 0 of 4 cpu left; ada holds it.", "Not counted: ", "pending placeholder")
	b.AwaitText("#queue-list", "root.class Full 4 / 4 CPU")
	b.AwaitText("#pools", "general", "1 of 3")
	b.AwaitText("#buffers", "spare", "2 of 2")
	b.Await(`document.querySelector("#charts").ariaValueText`, "1 users, 8 cores, 8 of m6i.2xlarge")
	b.AwaitText("#totals", "Active users 1 Cores 8 Running pods 1 Waiting pods 21")

	// The keyboard pages, searches, opens an explanation and gets its place back.
	b.TabTo("#waiting .next")
	b.Press("Enter")
	b.AwaitText("#waiting .range", "16–21 of 21")
	b.TabTo("#search")
	b.Enter("<b>eve")
	b.Await(`document.querySelectorAll("#waiting tbody tr").length === 1`, "true")
	b.TabTo("#waiting tbody button")
	b.Press("Enter")
	b.AwaitText("dialog :focus", "QuotaExceeded", "Who holds the quota of root.class", "ada uses 4 CPU in 1 running pod", hostile)
	assert.Equal(t, "0", b.Read(`document.querySelectorAll("main img, main b, dialog img, dialog b").length`), "a name became markup")
	b.Press("Escape")
	b.AwaitText("#waiting :focus", "default/a-hostile")

	for view, shows := range map[string][]string{
		"capacity": {"#week", "vast", "1, counting down"}, "gpus": {"#idle-gpus", "no sample"}, "notebooks": {"#culls", "No notebook server was stopped"},
	} {
		visit(b, view)
		b.AwaitText(shows[0], shows[1:]...)
	}

	// The report has the waiting time of the hostile name, and the holder's use.
	visit(b, "queues")
	b.AwaitText("#budgets", "lessons root.class ada", "/ 1,000 CPU hours", "Open", "renews")
	b.TabTo("#to-report")
	b.Press("Enter")
	b.AwaitText("#report-body", "Usage and cost", "root.class", "warm seats general")
	b.TabTo("#by")
	b.Do("Input.dispatchKeyEvent", map[string]any{"type": "keyDown", "key": "u", "text": "u"})
	b.Await(`(document.querySelector("#report-body").ariaBusy === "true" || document.querySelector("#choices").requestSubmit(), document.querySelector("#report-body").innerText)`, "ada", hostile)
	assert.Equal(t, "0", b.Read(`document.querySelectorAll("#ledger img, #ledger b").length`), "a name became markup")
	b.TabTo("#to-now")
	b.Press("Enter")

	// A gang is one row, and opens the explanation of a member.
	c.Create(lab.Pod("train").Label(cluster.GangLabel, "train").Annotate(cluster.GangSizeAnnotation, "4").Annotate(lab.UserLabel, hostile).Queue("root.class").Copies(3)...)
	b.AwaitText("#gangs", "default/train", "Incomplete", "0 of 4 3 waiting", hostile)
	// The button comes once a member has its reason.
	b.AwaitText("#gangs tbody button", "default/train")
	b.TabTo("#gangs tbody button")
	b.Press("Enter")
	b.AwaitText("dialog :focus", "WaitingForGang", "Its minimum is 4, and it has 3 members")
	b.Press("Escape")
	b.AwaitText("#gangs :focus", "default/train")

	// A pod that is gone is found by its whole name.
	c.Delete(lab.Pod("train-3"))
	b.Read(`document.querySelector("#search").select()`)
	b.Read(`document.querySelector("#search").focus()`)
	b.Enter("default/train-3")
	b.AwaitText("#past", "What became of default/train-3?")
	b.TabTo("#past button")
	b.Press("Enter")
	b.AwaitText("dialog :focus", "Deleted", "It never had a node")
	b.Press("Escape")
	b.AwaitText("#past :focus", "default/train-3")

	checkAwkwardPods(t, c, b, up)
	checkTheChartsCursor(b)
	checkARestart(t, c, b, up)
}

func visit(b *labtest.Browser, view string) {
	b.Read(`document.querySelector("#to-` + view + `").click()`)
	b.Await(`document.querySelector("#board").dataset.view`, view)
}

// checkAwkwardPods looks through a phone whose clock is an hour slow, and which is given its choices by a link.
func checkAwkwardPods(t *testing.T, c *labtest.Case, b *labtest.Browser, up *lab.Service) {
	long := "odd-" + strings.Repeat("sweep", 30) + "-shard-17"
	c.Create(lab.Pod("only").Queue("root.single"))
	c.AwaitState("only", lab.Bound)
	c.Create(
		lab.Pod("odd-second").Queue("root.single"), lab.Pod("odd-lost").Queue("root.nowhere").User("cyrus"),
		lab.Pod(long).Queue("root.class").Annotate(lab.UserLabel, reversing).
			Request("cpu", "1m").Request("memory", "100").Request("amd.com/gpu", "1").Request("nvidia.com/gpu", "2"))
	b.Do("Page.enable", map[string]any{})
	b.Do("Page.addScriptToEvaluateOnNewDocument", map[string]any{"source": "{ const now = Date.now; Date.now = () => now() - 3600e3 }"})
	b.Do("Emulation.setDeviceMetricsOverride", map[string]any{"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.Read(`(document.querySelector("#range").value = "168h", document.querySelector("#search").select(), document.querySelector("#search").focus())`)
	b.Enter("odd-")
	b.Await("location.hash", "range=168h", "search=odd-")
	b.Read("window.loadedBefore = true")
	b.Do("Page.reload", map[string]any{})
	b.Await(`[window.loadedBefore, ...["#range", "#search"].map((id) => document.querySelector(id).value)].join("|") === "|168h|odd-"`, "true")

	b.AwaitText("#waiting", "-shard-17", `mal\u202elory `+"`x`", "0.001 CPU · 100 B · 1 amd.com/gpu · 2 nvidia.com/gpu", "at its limit of 1 application", "cyrus")
	b.AwaitText("#queue-list", "root.single Full 1 / 1 application")
	b.Await(`[...document.querySelectorAll("#waiting td.number")].every((age) => parseInt(age.textContent) > 0)`, "true")
	assert.Equal(t, "0", b.Read(`[...document.querySelectorAll("#board :is(th, td, bdi, .badge, .why)")].filter((e) => e.getBoundingClientRect().right > 390).length`), "is off the screen")
	asks, err := api.Get[api.Asks](t.Context(), api.Client{URL: up.URL}, "/asks?user=cyrus")
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"Blocked": 1}, asks.Reasons)
	b.Do("Emulation.clearDeviceMetricsOverride", map[string]any{})
}

// checkTheChartsCursor draws a week with one step in it, and points just before the step.
func checkTheChartsCursor(b *labtest.Browser) {
	b.Read(`document.querySelector("#pause").click()`)
	b.AwaitText("#connection", "Paused")
	b.Await(`(async () => {
		const days = [0, 4, 7].map((day) => new Date(2030, 0, 1 + day, 12).getTime() / 1000);
		(await import("./charts.js")).showTrend({ times: days, users: [1, 9, 9], layers: [{ label: "m5", values: [8, 64, 64] }] });
		await new Promise(requestAnimationFrame);
		const plot = document.querySelector("#users-chart .u-over"), { left, top, width } = plot.getBoundingClientRect();
		for (const type of ["mouseenter", "mousemove"]) plot.dispatchEvent(new MouseEvent(type, { clientX: left + width * 3 / 7, clientY: top + 9, movementX: 1 }));
		await new Promise(requestAnimationFrame);
		return document.querySelector("#charts").ariaValueText;
	})()`, "Fri 4 Jan", "1 users, 8 cores")
	b.Read(`document.querySelector("#pause").click()`)
	b.AwaitText("#connection", "Live")
}

// checkARestart kills `up`, which loses its streams, and watches every state of the page and of the API until it is back.
func checkARestart(t *testing.T, c *labtest.Case, b *labtest.Browser, up *lab.Service) {
	const waiting = 26
	figures := fmt.Sprint("Running pods 2 Waiting pods ", waiting)
	b.AwaitText("#totals", figures)
	b.TabTo("#gangs tbody button")
	b.Read(`window.seen = new Set(), new MutationObserver(() => seen.add(["#totals", "#waiting tbody", "#queue-list tbody", "#pools tbody"].map((id) => {
		const part = document.querySelector(id);
		return part.rows?.length ?? part.innerText.replace(/\s+/g, " ").match(/Running pods \d+ Waiting pods \d+/);
	}).join())).observe(document.body, { subtree: true, childList: true, characterData: true })`)

	up.Kill()
	b.AwaitText("#notice", "Disconnected", "What you see is from", " s ago")
	b.AwaitText("#gangs :focus", "default/train")
	assert.Equal(t, "0", b.Read(`document.querySelectorAll("#board :is(a, button, input, select):not([aria-disabled=true])").length`), "a control looks alive")

	c.Start(up)
	b.AwaitText("#notice", "no current view", "What you see is from")
	b.AwaitText("#connection", "Stale")
	c.Await("the API has caught up", func() bool {
		status, err := api.Get[api.Status](t.Context(), api.Client{URL: up.URL}, "/status")
		if err != nil || status.View.Partial() {
			return false
		}
		count := 0
		for _, pods := range status.Asks {
			count += pods
		}
		assert.Equal(t, []int{2, waiting}, []int{status.Running, count}, "its first view is not whole")
		return true
	})
	b.AwaitText("#connection", "Live")
	assert.Equal(t, figures+",3,3,1", b.Read(`[...seen].join(" and then ")`))
	b.Press("Enter")
	b.AwaitText("dialog :focus", "WaitingForGang")
	assert.Contains(t, c.Page(up, "/metrics"), `tidemark_console_requests_total{code="200",route="/api/v1/queues"}`)
}

func TestTheConsoleAloneAsksForItsToken(t *testing.T) {
	b := labtest.StartBrowser(t)
	c := labtest.New(t)
	c.Create(lab.Pod("homeless").CPU(1))
	product := c.StartProduct()
	console, err := lab.NewConsole(t.Context(), t.TempDir(), lab.Wiring{NATS: product.NATS.URL, Redis: product.Redis.URL})
	require.NoError(t, err)
	console.Env = []string{"TIDEMARK_API_TOKEN=" + token}
	t.Cleanup(console.Kill)
	c.Start(console)
	c.AwaitReady(console)

	b.Open(console.URL)
	b.Await("document.activeElement.id", "token")
	b.Enter("wrong")
	b.AwaitText("#refusal", "refused")
	b.Enter(token)
	b.AwaitText("#waiting", "default/homeless")

	// The report and its downloads carry the token too.
	downloads := t.TempDir()
	b.Do("Page.setDownloadBehavior", map[string]any{"behavior": "allow", "downloadPath": downloads})
	b.Open(console.URL + "/#report?month=2020-01")
	b.AwaitText("#report-body", "January 2020", "does not mean that nothing was used")
	b.TabTo("#downloads button")
	b.Press("Enter")
	require.NoError(t, lab.Until(t.Context(), func() error {
		_, err := os.Stat(filepath.Join(downloads, "tidemark-usage-2020-01.csv"))
		return err
	}))
	b.TabTo("#downloads [value='format=focus']")
	b.Press("Enter")
	b.AwaitText("#report-state", "Nothing was downloaded", "no figures")
	b.TabTo("#to-now")
	b.Press("Enter")
	assert.NotContains(t, b.Read(`JSON.stringify([location.href, localStorage, performance.getEntries()])`), token)

	product.NATS.Kill()
	b.AwaitText("#connection", "Stale")
	b.AwaitText("#waiting", "default/homeless")
	assert.NoError(t, console.Ready(t.Context()))
	assert.Positive(t, c.Metric(console, "tidemark_console_view_stale"))
	c.Stop(console)
}
