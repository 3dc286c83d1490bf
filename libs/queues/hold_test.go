package queues

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/config"
)

func TestAHoldReachesEveryQueueBelow(t *testing.T) {
	parsed, problems := config.Parse([]byte(`partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: [
  {name: held, properties: {tidemark.dev/hold: why}, childtemplate: {maxapplications: 1}, queues: [
    {name: says-no, properties: {tidemark.dev/hold: "false"}}, {name: own, properties: {tidemark.dev/hold: other}}]},
  {name: open, childtemplate: {properties: {tidemark.dev/hold: why}}, queues: [{name: configured}]}]}]}]`), nil)
	require.NotNil(t, parsed, "%v", problems)
	tree := New(parsed)
	for path, want := range map[string]string{
		"root": "", "root.dynamic": "", "root.open": "", "root.open.configured": "",
		"root.held": "root.held", "root.held.says-no": "root.held", "root.Held.dynamic.deep": "root.held",
		"root.held.own": "root.held.own", "root.open.dynamic": "root.open.dynamic",
	} {
		heldBy := ""
		if held := tree.Queue(path).HeldBy(); held != nil {
			heldBy = held.Path
		}
		assert.Equal(t, want, heldBy, path)
		assert.Equal(t, want != "", tree.IsHeld(path), path)
	}
}
