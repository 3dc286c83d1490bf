// Package console tests the web console in a real browser.
package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m, lab.Options{}) }

const (
	hostile  = `<img/src=x/onerror=alert(1)><b>eve</b>`
	token    = "a-token-for-the-lab"
	settings = `
pools: [{name: general, nodeSelector: {pool: general}, max: 3}]
buffers: [{name: spare, pool: general, requests: {cpu: 1}, replicas: 2}]
prices: [{pool: general, pricePerHour: 360}]
budgets: [{name: lessons, queue: root.class, per: user, period: month, hours: {cpu: 1000}}]`
)

func TestTheConsoleInABrowser(t *testing.T) {
	b := labtest.StartBrowser(t)
	c := labtest.New(t)
	holder := lab.Pod("holder").CPU(4).Queue("root.class").User("ada")
	c.Create(
		lab.Config(lab.Queue("class").MaxCPU(4)).Settings(settings),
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
	b.AwaitText("#queues", "class 4 / 4 CPU")
	b.AwaitText("#pools", "general", "1 of 3")
	b.AwaitText("#buffers", "spare", "2 of 2")
	b.AwaitText("#culls", "No notebook server was stopped")
	b.Await(`document.querySelector("#charts").ariaValueText`, "1 users, 8 cores, 8 of m6i.2xlarge")
	b.AwaitText("#totals", "Active users 1 Cores 8 Running pods 1 Waiting pods 21")

	// The keyboard pages, searches, opens an explanation and gets its place back.
	b.TabTo("#next")
	b.Press("Enter")
	b.AwaitText("#page", "16–21 of 21")
	b.TabTo("#search")
	b.Enter("<b>eve")
	b.AwaitText("#page", "1–1 of 1")
	b.TabTo("#waiting tbody button")
	b.Press("Enter")
	b.AwaitText("dialog :focus", "QuotaExceeded", "root.class", hostile)
	assert.Equal(t, "0", b.Read(`document.querySelectorAll("main img, main b, dialog img, dialog b").length`), "a name became markup")
	b.Press("Escape")
	b.AwaitText("#waiting :focus", "default/a-hostile")

	// The report has the waiting time of the hostile name, and the holder's use.
	b.AwaitText("#budgets", "lessons root.class ada", "/ 1,000 CPU hours", "Open", "renews")
	b.TabTo("#to-report")
	b.Press("Enter")
	b.AwaitText("#report-body", "Usage and cost", "root.class", "warm seats general")
	b.TabTo("#by")
	b.Do("Input.dispatchKeyEvent", map[string]any{"type": "keyDown", "key": "u", "text": "u"})
	b.Await(`(document.querySelector("#report-body").ariaBusy === "true" || document.querySelector("#choices").requestSubmit(), document.querySelector("#report-body").innerText)`, "ada", hostile)
	assert.Equal(t, "0", b.Read(`document.querySelectorAll("#ledger img, #ledger b").length`), "a name became markup")
	b.TabTo("#to-board")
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
	// The button comes once a member has its reason.
	b.AwaitText("#gangs tbody button", "default/train")
	b.TabTo("#gangs tbody button")

	c.Stop(up)
	b.AwaitText("#notice", "Disconnected", "What you see is from")
	b.AwaitText("#gangs :focus", "default/train")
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
	b.TabTo("#to-board")
	b.Press("Enter")
	assert.NotContains(t, b.Read(`JSON.stringify([location.href, localStorage, performance.getEntries()])`), token)

	product.NATS.Kill()
	b.AwaitText("#connection", "Stale")
	b.AwaitText("#waiting", "default/homeless")
	assert.NoError(t, console.Ready(t.Context()))
	c.Stop(console)
}
