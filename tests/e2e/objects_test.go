package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

// operator runs kubectl as the cluster's administrator.
type operator struct {
	t       *testing.T
	c       *labtest.Case
	program string
	flags   []string
}

func newOperator(t *testing.T, c *labtest.Case) operator {
	program, err := lab.Program(t.Context(), "kubectl")
	labtest.Need(t, err)
	kubeconfig, err := c.Kubeconfig(lab.Admin)
	require.NoError(t, err)
	return operator{t, c, program, []string{"--kubeconfig", kubeconfig, "--cache-dir", t.TempDir()}}
}

func (o operator) command(input, args string) *exec.Cmd {
	run := exec.CommandContext(o.t.Context(), o.program, slices.Concat(o.flags, strings.Fields(args))...)
	run.Stdin = strings.NewReader(input)
	return run
}

func (o operator) run(input, args string) string { return printed(o.t, o.command(input, args)) }

// awaitTable waits until kubectl prints the rows, however they are spaced.
func (o operator) awaitTable(resource string, rows ...string) {
	var output string
	defer func() { o.t.Logf("kubectl get %s:\n%s", resource, output) }()
	o.c.Await("kubectl prints "+strings.Join(rows, "; "), func() bool {
		output = o.run("", "get "+resource)
		words := strings.Join(strings.Fields(output), " ")
		return !slices.ContainsFunc(rows, func(row string) bool { return !strings.Contains(words, row) })
	})
}

func manifest(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: tidemark.dev/v1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n", kind, name, spec)
}

func TestQueuesAndWarmRequestsAsObjects(t *testing.T) {
	c := labtest.New(t)
	kubectl := newOperator(t, c)
	c.Create(lab.Node("n0").CPU(4), lab.Config(lab.Queue("teams").Set("parent", true).MaxCPU(40), lab.Queue("free")).Settings(notebookPool))
	up := c.StartUp()
	tidemark := func(args string) string { return printed(t, command(t, c, up, strings.Fields(args)...)) }

	// A request from before the definitions keeps its seat.
	tidemark("warm class --pool nb --requests cpu=1 --queue free")
	awaitSeats(c, lab.Marked)
	seat := placeholders(c)[0].UID
	kubectl.run(tidemark("crds"), "create -f -")
	c.Await("the ConfigMap is migrated", func() bool { return warmRequests(t, c) == 0 })
	kubectl.awaitTable("warmrequests", "class Warming 1 0 0")
	tidemark("warm class --pool nb --requests cpu=1 --queue free --for 2h")
	assert.Zero(t, warmRequests(t, c))
	assert.Equal(t, seat, placeholders(c)[0].UID)
	tidemark("warm class --cancel")
	awaitSeats(c)

	for input, want := range map[string]string{
		manifest("Queue", "a.b", "parent: root"):                                                     "metadata.name",
		manifest("Queue", "a", "parent: root, max: {cpu: lots}"):                                     "spec.max.cpu",
		manifest("Queue", "a", "parent: root, properties: {}"):                                       "unknown field",
		manifest("WarmRequest", "a", "requests: {cpu: 1}, for: 1h, expires: '2030-01-01T00:00:00Z'"): "not both",
	} {
		output, err := kubectl.command(input, "create -f -").CombinedOutput()
		require.Error(t, err, input)
		assert.Contains(t, string(output), want)
	}

	kubectl.run(manifest("Queue", "vision", "parent: root.teams, max: {cpu: 12}")+manifest("Queue", "orphan", "parent: root.nowhere")+
		manifest("WarmRequest", "brief", "requests: {cpu: 1}, for: 1s"), "apply -f -")
	kubectl.awaitTable("queues", "vision root.teams Accepted", "orphan root.nowhere InvalidParent")
	for _, pod := range []struct {
		name string
		want lab.State
	}{{"running", lab.Bound}, {"marked-1", lab.Marked}, {"marked-2", lab.Marked}, {"over", lab.QuotaExceeded}} {
		c.Create(lab.Pod(pod.name).CPU(4).Queue("root.teams.vision"))
		c.AwaitState(pod.name, pod.want)
	}
	kubectl.awaitTable("queues", "vision root.teams Accepted cpu 4/12 1 3")
	c.Await("the brief request has ended", func() bool { return strings.Contains(kubectl.run("", "get warmrequests"), "No resources") })
	awaitSeats(c)

	settle(c)
	written, recounts := len(statusWrites(c)), len(c.AwaitLog(up, "Queues in force"))
	var many strings.Builder
	for i := range 200 {
		many.WriteString(manifest("Queue", fmt.Sprint("team-", i), "parent: root.teams, max: {cpu: 2}"))
	}
	kubectl.run(many.String(), "create -f -")
	c.AwaitLog(up, "Queues in force", "count=201")
	settle(c)
	// How many recounts that takes depends on kubectl's pace, so the watcher's own test pins it on a fake clock.
	t.Logf("200 Queues took %d recounts", len(c.AwaitLog(up, "Queues in force"))-recounts)
	assert.Len(t, statusWrites(c), written, "no pod's condition was rewritten")

	kubectl.run(manifest("Queue", "vision", "parent: root.teams, max: {cpu: 41}"), "apply -f -")
	kubectl.awaitTable("queue vision", "ExceedsParent cpu 4/12")
	c.Await("status names the refusal, and does not fail", func() bool { return strings.Contains(tidemark("status"), "41 cpu is above the max of 40") })
	report, _ := command(t, c, up, "doctor").CombinedOutput()
	assert.Contains(t, string(report), "queue-refused")

	// Its NATS is embedded, so a restart wipes it.
	kubectl.run("", "delete queue vision")
	c.Stop(up)
	c.Start(up)
	c.AwaitReady(up)
	c.Create(lab.Pod("late").CPU(4).Queue("root.teams.vision"))
	c.AwaitHistory("late", lab.QuotaExceeded)
	c.AwaitHistory("over", lab.QuotaExceeded)
	c.AwaitHistory("marked-2", lab.Marked)
}
