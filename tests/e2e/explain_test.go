package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// showing returns a function that waits until a command prints all the phrases, however they are spaced.
func showing(t *testing.T, c *labtest.Case, up *lab.Service) func(arguments string, phrases ...string) {
	return func(arguments string, phrases ...string) {
		t.Helper()
		var output []byte
		defer func() { t.Logf("$ tidemark %s\n%s", arguments, output) }()
		c.Await("tidemark "+arguments+" prints "+strings.Join(phrases, "; "), func() bool {
			output, _ = command(t, c, up, strings.Fields(arguments)...).CombinedOutput() // Some of the phrases are errors.
			text := strings.Join(strings.Fields(string(output)), " ")
			return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
		})
	}
}

func TestTheCommandsExplainAMarkAndItsReset(t *testing.T) {
	c := labtest.New(t)
	c.Create(
		lab.Config(lab.Queue("idle"), lab.Queue("lab", lab.Queue("x"), lab.Queue("y").MaxCPUPerUser(5)).MaxCPU(8)).
			Settings("pools: [{name: big, nodeSelector: {pool: big}, allocatable: {cpu: 8, memory: 64Gi}, max: 3}]"),
		lab.Node("small").CPU(4).Label("node.kubernetes.io/instance-type", "m5"),
		lab.Pod("waiting").Queue("root.lab.x").User("ada").CPU(6), lab.Pod("gated").Gate("example.com/later"), lab.Pod("foreign").Scheduler("other"))
	up := c.StartUp()
	shows := showing(t, c, up)
	shows("explain waiting", "waits for a new node", "no boot of pool big", "asked the autoscaler")
	shows("pools", "big Growing 0 0 3")

	c.Create(lab.Pod("rival").Queue("root.lab.y").User("bob").CPU(4))
	c.AwaitHistory("waiting", lab.Marked, lab.QuotaExceeded)
	c.Create(lab.Pod("second").Queue("root.lab.y").User("bob").CPU(2))
	shows("explain pod/waiting", "queue root.lab has too little left", "bob uses 4 cpu", "default/rival took it", "stopped asking for a node")
	shows("explain default/second", "user bob in queue root.lab.y", "which leaves 1 cpu", "default/rival")
	shows("queues", "├─ idle 0 0", "└─ lab 1 2 4 cpu", "└─ y 1 1 4 cpu")
	shows("asks -A --reason quotaexceeded", "default waiting QuotaExceeded", "default second")
	shows("asks -n kube-system", "No waiting pods found in namespace kube-system")
	shows("status", "View: current", "1 pod of 1 user", "2 pods: 2 QuotaExceeded")
	shows("explain rival", "placed on node small", "User: bob")
	shows("explain gated", "It is gated", "example.com/later")
	shows("explain foreign", "the scheduler other")
	shows("explain waiting -n kube-system", `there is no pod "waiting"`, "add -n default")
	shows("__complete explain wa", "waiting QuotaExceeded")

	var explanation api.Explanation
	require.NoError(t, json.Unmarshal([]byte(printed(t, command(t, c, up, "explain", "waiting", "-o", "json"))), &explanation))
	assert.Equal(t, schemas.Limit{Queue: "root.lab"}, explanation.Limit.Limit)
	assert.Equal(t, telemetry.TraceID(explanation.Pod.UID), explanation.TraceID)
	c.Await("the usage has been sampled", func() bool {
		usage, err := api.Get[api.Usage](t.Context(), api.Client{URL: up.URL}, "/usage")
		return err == nil && slices.ContainsFunc(usage.Items, func(s api.Sample) bool { return s.ActiveUsers == 1 && s.Cores["m5"] == 4 })
	})
	c.Delete(lab.Pod("second"))
	shows("explain second", "It was deleted", "It never had a node", "for quota (QuotaExceeded)", "User: bob")
	c.Stop(up)
	shows("explain waiting", "The quota of queue root.lab", "only what the pod itself says")
}

func TestStatusNamesAServiceThatIsDown(t *testing.T) {
	c := labtest.New(t)
	product := c.StartProduct()
	console, err := lab.NewConsole(t.Context(), t.TempDir(), lab.Wiring{NATS: product.NATS.URL, Redis: product.Redis.URL})
	require.NoError(t, err)
	c.Start(console)
	t.Cleanup(console.Kill)
	c.AwaitReady(console)

	c.Stop(product.Accountant)
	c.Await("status fails, and names the accountant alone", func() bool {
		output, err := command(t, c, console, "status").Output()
		return err != nil && strings.Contains(string(output), "stale: no headroom-accountant is at work")
	})
	c.Start(product.Accountant)
	c.Await("status passes again", func() bool { return command(t, c, console, "status").Run() == nil })
}
