package diff

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

func TestAFileIsProposedBesideTheObjectsInForce(t *testing.T) {
	inForce := &state.Config{
		Queues:  []byte(`partitions: [{placementrules: [{name: provided}], queues: [{name: root, submitacl: "*", queues: [{name: teams, parent: true}]}]}]`),
		Objects: []cluster.QueueSpec{{Path: "root.teams.vision"}},
	}
	file := func(text string) cli.ConfigFile { return cli.ConfigFile{Name: "new.yaml", Content: []byte(text)} }

	proposal, problems := propose(file(`{apiVersion: tidemark.dev/v1, kind: Queue, metadata: {name: speech}, spec: {parent: root.teams}}`), inForce, time.Time{})
	assert.Empty(t, problems)
	assert.Equal(t, inForce.Queues, proposal.Text.Queues)
	require.Len(t, proposal.Queues, 1)
	assert.Equal(t, "root.teams.speech", proposal.Queues[0].Spec.Path)

	_, problems = propose(file(`signal: {disabledQueues: [root.teams.vision, root.teams.vison]}`), inForce, time.Time{})
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0].Message, "root.teams.vison")
}
