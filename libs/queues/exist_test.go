package queues

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

const perUser = "{name: user, create: true, parent: {name: fixed, value: parent}}"

func TestAQueueExistsOnlyWhereARuleCouldPutAPod(t *testing.T) {
	tree := treeOf(t, perUser+", "+byNamespace, open)
	for path, exists := range map[string]bool{
		"root": true, "Root.Leaf": true, "root.team": true, "root.parent.ada": true,
		"root.taem": false, "root.leaf.a": false, "root.team.a": false, "root.parent.ada.a": false,
	} {
		assert.Equal(t, exists, tree.MayExist(path, []string{"team"}), path)
	}
}

func TestEveryQueueThatAPodIsGivenMayExist(t *testing.T) {
	rules := []string{
		perUser, byNamespace, "{name: provided, create: true}", "{name: fixed, value: x.y, create: true}",
		"{name: tag, value: namespace, create: true, parent: {name: user, create: true}}",
		"{name: user, create: true, parent: {name: tag, value: namespace.parentqueue, create: true}}",
	}
	names := []string{"a", "b", "leaf", "parent"}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		tree := treeOf(t, strings.Join([]string{pick(rules), pick(rules)}, ", "), open)
		annotate(tree, "a", "parentqueue", "root.p.q")
		account, _ := tree.Assign(podOf(pick(names), pick([]string{"", "root.m.n", "m"}), pick(names)))
		for path := account.Queue; path != ""; path = queuepath.Parent(path) {
			require.True(t, tree.MayExist(path, names), "seed %d: %s", seed, path)
		}
	}
}
