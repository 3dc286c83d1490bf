package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

func TestWhatDiffForetellsComesTrue(t *testing.T) {
	c := labtest.New(t)
	const settings = `# s3cret
buffers: [{name: b, requests: {cpu: 1}, schedule: [{calendar: "http://127.0.0.1:1/s3cret.ics", seats: 1}]}]`
	c.Create(lab.Config(lab.Queue("a"), lab.Queue("b"), lab.Queue("vision")).Settings(settings), lab.Node("n").CPU(8),
		inA("borrower", 6).User("ada"), lab.Pod("train").Queue("root.vision").CPU(2))
	up := c.StartUp()
	c.AwaitTally(lab.Tally{lab.Bound: 2})
	c.Create(lab.Pod("owner").Queue("root.b").CPU(4), lab.Pod("next").Queue("root.vision").CPU(7))
	c.AwaitTally(lab.Tally{lab.Bound: 2, lab.Marked: 2})

	edited := []lab.QueueBuilder{
		lab.Queue("a"), lab.Queue("vison"),
		lab.Queue("b").Set("resources", map[string]any{"guaranteed": map[string]int{"vcore": 4}}).Set("properties", map[string]string{"preemption.delay": "1ms"}),
	}
	file, err := json.Marshal(map[string]any{"partitions": []any{map[string]any{
		"placementrules": []any{map[string]string{"name": "provided"}}, "queues": []any{lab.Queue("root", edited...).Set("submitacl", "*")},
	}}})
	require.NoError(t, err)
	diff := func(input string, flags ...string) (string, error) {
		run := command(t, c, up, append([]string{"diff", "-"}, flags...)...)
		run.Stdin = strings.NewReader(input)
		output, err := run.CombinedOutput()
		t.Logf("%s", output)
		return strings.Join(strings.Fields(string(output)), " "), err
	}
	said, err := diff(string(file))
	require.NoError(t, err)
	for _, phrase := range []string{
		"- root.vision", "+ root.vison", "+ root.b resources.guaranteed.vcore: 4", "root.vision, running", "default/train", "root.vision, waiting", "default/next",
		"Guarantee default/borrower (ada), for default/owner", "Unschedulable -> Starts default/owner", "2 pods stranded, 0 limits newly exceeded, 1 pod preempted",
	} {
		assert.Contains(t, said, phrase)
	}
	assert.NotContains(t, said, "buffers")
	_, err = diff(string(file), "--fail-on-harm")
	assert.Error(t, err)
	said, err = diff(settings, "--fail-on-harm")
	assert.NoError(t, err)
	assert.Contains(t, said, "No key would change")
	said, err = diff("signal: {enabld: true}")
	assert.Error(t, err)
	assert.Contains(t, said, "stdin:1:10")
	assert.NotContains(t, c.Page(up, "/api/v1/snapshot"), "s3cret")

	c.Create(lab.Config().File("queues.yaml", string(file)).Settings(settings))
	c.AwaitState("next", lab.Blocked)
	c.AwaitState("owner", lab.Bound)
	c.AwaitState("borrower", lab.Deleted)
	c.AwaitState("train", lab.Bound)
}
