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

// await waits until an expression's value contains all the texts.
func (b *browser) await(expression string, texts ...string) {
	b.t.Helper()
	require.NoError(b.t, lab.Until(b.t.Context(), func() error {
		got := b.read(expression)
		for _, text := range texts {
			if !strings.Contains(got, text) {
				return fmt.Errorf("%s is %q, which lacks %q", expression, got, text)
			}
		}
		return nil
	}))
}

// awaitText waits until an element is visible and shows all the texts.
func (b *browser) awaitText(selector string, texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`(e => e.checkVisibility() ? e.innerText.replace(/\s+/g, " ") : "(hidden)")(document.querySelector(%q))`, selector), texts...)
}

// tabTo presses Tab until the focus is on an element.
func (b *browser) tabTo(selector string) {
	b.t.Helper()
	for range 40 {
		if b.press("Tab"); b.read(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
	}
	require.Fail(b.t, "the keyboard does not reach "+selector)
}

func (b *browser) enter(text string) {
	b.t.Helper()
	b.do("Input.insertText", object{"text": text})
	b.press("Enter")
}

func TestTheConsoleInABrowser(t *testing.T) {
	b := startBrowser(t)
	c := labtest.New(t)
	holder := lab.Pod("holder").CPU(4).Queue("root.class").User("ada")
	c.Create(
		lab.Config(lab.Queue("class").MaxCPU(4)).Settings(settings),
		lab.Node("n").CPU(8).Label("pool", "general").Label("node.kubernetes.io/instance-type", "m6i.2xlarge"),
		holder,
	)
	up := c.StartUp()
	c.AwaitState("holder", lab.Bound)

	b.open(up.URL)
	b.awaitText("#waiting", "No pod is waiting.")
	c.Create(lab.Pod("a-hostile").CPU(1).Queue("root.class").Annotate(lab.UserLabel, hostile))
	c.Create(lab.Pod("crowd").CPU(1).Queue("root.class").User("bo").Copies(20)...)
	b.awaitText("#connection", "Live")
	b.awaitText("#waiting", "1–15 of 21", "default/a-hostile", "QuotaExceeded", hostile)
	b.awaitText("#queues", "class 4 / 4 CPU")
	b.awaitText("#pools", "general", "1 of 3")
	b.awaitText("#buffers", "spare", "2 of 2")
	b.awaitText("#culls", "No notebook server was stopped")
	b.await(`document.querySelector("#charts").ariaValueText`, "1 users, 8 cores, 8 of m6i.2xlarge")
	b.awaitText("#totals", "Active users 1 Cores 8 Running pods 1 Waiting pods 21")

	// The keyboard pages, searches, opens an explanation and gets its place back.
	b.tabTo("#next")
	b.press("Enter")
	b.awaitText("#page", "16–21 of 21")
	b.tabTo("#search")
	b.enter("<b>eve")
	b.awaitText("#page", "1–1 of 1")
	b.tabTo("#waiting tbody button")
	b.press("Enter")
	b.awaitText("dialog :focus", "QuotaExceeded", "root.class", hostile)
	assert.Equal(t, "0", b.read(`document.querySelectorAll("main img, main b, dialog img, dialog b").length`), "a name became markup")
	b.press("Escape")
	b.awaitText("#waiting :focus", "default/a-hostile")

	// The report has the waiting time of the hostile name, and the holder's use.
	b.awaitText("#budgets", "lessons root.class ada", "/ 1,000 CPU hours", "Open", "renews")
	b.tabTo("#to-report")
	b.press("Enter")
	b.awaitText("#report-body", "Usage and cost", "root.class", "warm seats general")
	b.tabTo("#by")
	b.do("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "u", "text": "u"})
	b.await(`(document.querySelector("#report-body").ariaBusy === "true" || document.querySelector("#choices").requestSubmit(), document.querySelector("#report-body").innerText)`, "ada", hostile)
	assert.Equal(t, "0", b.read(`document.querySelectorAll("#ledger img, #ledger b").length`), "a name became markup")
	b.tabTo("#to-board")
	b.press("Enter")

	// A gang is one row, and opens the explanation of a member.
	c.Create(lab.Pod("train").Label(cluster.GangLabel, "train").Annotate(cluster.GangSizeAnnotation, "4").Annotate(lab.UserLabel, hostile).Queue("root.class").Copies(3)...)
	b.awaitText("#gangs", "default/train", "Incomplete", "0 of 4 3 waiting", hostile)
	b.tabTo("#gangs tbody button")
	b.press("Enter")
	b.awaitText("dialog :focus", "WaitingForGang", "Its minimum is 4, and it has 3 members")
	b.press("Escape")
	b.awaitText("#gangs :focus", "default/train")

	// A pod that is gone is found by its whole name.
	c.Delete(lab.Pod("train-3"))
	b.read(`document.querySelector("#search").select()`)
	b.read(`document.querySelector("#search").focus()`)
	b.enter("default/train-3")
	b.awaitText("#past", "What became of default/train-3?")
	b.tabTo("#past button")
	b.press("Enter")
	b.awaitText("dialog :focus", "Deleted", "It never had a node")
	b.press("Escape")
	b.awaitText("#past :focus", "default/train-3")
	b.tabTo("#gangs tbody button")

	c.Stop(up)
	b.awaitText("#notice", "Disconnected", "What you see is from")
	b.awaitText("#gangs :focus", "default/train")
}

func TestTheConsoleAloneAsksForItsToken(t *testing.T) {
	b := startBrowser(t)
	c := labtest.New(t)
	c.Create(lab.Pod("homeless").CPU(1))
	product := c.StartProduct()
	console, err := lab.NewConsole(t.Context(), t.TempDir(), lab.Wiring{NATS: product.NATS.URL, Redis: product.Redis.URL})
	require.NoError(t, err)
	console.Env = []string{"TIDEMARK_API_TOKEN=" + token}
	t.Cleanup(console.Kill)
	c.Start(console)
	c.AwaitReady(console)

	b.open(console.URL)
	b.await("document.activeElement.id", "token")
	b.enter("wrong")
	b.awaitText("#refusal", "refused")
	b.enter(token)
	b.awaitText("#waiting", "default/homeless")

	// The report and its downloads carry the token too.
	downloads := t.TempDir()
	b.do("Page.setDownloadBehavior", object{"behavior": "allow", "downloadPath": downloads})
	b.open(console.URL + "/#report?month=2020-01")
	b.awaitText("#report-body", "January 2020", "does not mean that nothing was used")
	b.tabTo("#downloads button")
	b.press("Enter")
	require.NoError(t, lab.Until(t.Context(), func() error {
		_, err := os.Stat(filepath.Join(downloads, "tidemark-usage-2020-01.csv"))
		return err
	}))
	b.tabTo("#downloads [value='format=focus']")
	b.press("Enter")
	b.awaitText("#report-state", "Nothing was downloaded", "no figures")
	b.tabTo("#to-board")
	b.press("Enter")
	assert.NotContains(t, b.read(`JSON.stringify([location.href, localStorage, performance.getEntries()])`), token)

	product.NATS.Kill()
	b.awaitText("#connection", "Stale")
	b.awaitText("#waiting", "default/homeless")
	assert.NoError(t, console.Ready(t.Context()))
	c.Stop(console)
}
