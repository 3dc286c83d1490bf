package queues

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

func limitsOf(tree *Tree, queue, user string, groups ...string) []string {
	var lines []string
	for _, limit := range tree.Limits(cluster.Account{Queue: queue, User: user, Groups: groups}) {
		lines = append(lines, fmt.Sprintf("%s: %s/%d", limit.Scope, limit.Max, limit.MaxApplications))
	}
	return lines
}

const limited = `submitacl: "*",
	limits: [{groups: [ops], maxresources: {vcore: 60}}, {groups: [staff], maxresources: {vcore: 50}}],
	childtemplate: {maxapplications: 3, resources: {guaranteed: {vcore: 1}, max: {vcore: 5}}, properties: {priority.offset: 7}},
	queues: [
		{name: zero, resources: {max: {vcore: 0}}},
		{name: org, resources: {max: {vcore: 40}}, properties: {preemption.policy: disabled},
			limits: [{users: [ada], maxresources: {vcore: 20}}, {users: ["*"], maxapplications: 9}],
			queues: [
				{name: plain},
				{name: lab, resources: {max: {vcore: 30}}, limits: [
					{groups: [staff], maxresources: {vcore: 12}}, {groups: [guests], maxresources: {vcore: 6}},
					{users: ["*"], groups: ["*"], maxresources: {vcore: 2}}]}]}]`

func TestLimitsGoFromLeafToRoot(t *testing.T) {
	tree := treeOf(t, "", limited)
	assert.Equal(t, []string{
		"user ada in queue root.org.lab: 2 cpu/0",
		"group staff in queue root.org.lab: 12 cpu/0",
		"queue root.org.lab: 30 cpu/0",
		"user ada in queue root.org: 20 cpu/0",
		"queue root.org: 40 cpu/0",
		"group staff in queue root: 50 cpu/0",
	}, limitsOf(tree, "root.org.lab", "ada", "ops", "guests", "staff"))
	assert.Equal(t, []string{
		"user 李 in queue root.org.lab: 2 cpu/0",
		"group * in queue root.org.lab: 2 cpu/0",
		"queue root.org.lab: 30 cpu/0",
		"user 李 in queue root.org: /9",
		"queue root.org: 40 cpu/0",
	}, limitsOf(tree, "root.org.lab", "李", "ops"))
	assert.Equal(t, []string{
		"user nobody in queue root.org: /9",
		"queue root.org: 40 cpu/0",
		"group ops in queue root: 60 cpu/0",
	}, limitsOf(tree, "root.org.plain", "", "staff", "ops"))
	assert.Equal(t, []string{"queue root.new: 5 cpu/3"}, limitsOf(tree, "root.new", "ada"))
	assert.Equal(t, []string{"queue root.zero: 0 cpu/0"}, limitsOf(tree, "root.zero", "ada"))
	assert.Nil(t, limitsOf(tree, "root", "ada"))
}

func TestADynamicQueueHangsUnderItsNearestConfiguredAncestor(t *testing.T) {
	tree := treeOf(t, "", limited)
	assert.Equal(t, &Queue{
		Path: "root.org.x.y", Parent: tree.Queue("root.org"), Guaranteed: resources.List{{Name: "cpu", Value: 1000}},
		Properties: config.Properties{PriorityOffset: 7, PreemptionDelay: 30 * time.Second},
	}, tree.Queue("root.org.x.y"))
	assert.Equal(t, &Queue{Path: "root.org.plain", Parent: tree.Queue("root.org"), Properties: config.Properties{PreemptionDisabled: true, PreemptionDelay: 30 * time.Second}}, tree.Queue("Root.Org.Plain"))
	assert.Same(t, tree.Queue("root.org.lab"), tree.Queue("root.org.lab.removed").Parent)
	assert.Same(t, tree.Queue("root"), tree.Queue(""))
	assert.Nil(t, tree.Queue("root").Parent)
	for _, odd := range []string{"x", ".", "root.", "rootorg", "elsewhere.org"} {
		assert.Same(t, tree.Queue("root"), tree.Queue(odd).Parent, odd)
	}
}

func TestRandomRulesAndPods(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	name := func() string { return pick("a", "b", "org", "lab", "root") }
	rule := func() string {
		return fmt.Sprintf("{name: %s, create: %s, parent: %s}", pick("provided", "user", "tag, value: namespace"), pick("true", "true", "false"),
			pick("null", "null", "{name: user, create: true}", "{name: fixed, value: org}", "{name: provided}", "{name: tag, value: namespace.parentqueue, create: true}"))
	}
	placed := 0
	for range 100 {
		rules := rule() + ", " + rule() + ", " + rule()
		tree := treeOf(t, rules, limited)
		annotate(tree, "a", "namespace.quota", `{"cpu": "77"}`, "parentqueue", pick("", "root.org", "b"))
		scopes := map[schemas.Limit]Limit{}
		for range 60 {
			pod := podOf(name(), pick("", name(), "root."+name(), "root."+name()+"."+name()), pick(name(), "李", "*"), pick("staff", "ops", "*", ""))
			account, err := tree.Assign(pod)
			if err != nil {
				require.Contains(t, err.Error(), "; ", "a refusal has a remedy")
				continue
			}
			placed++
			if configured := tree.nodes[account.Queue]; configured != nil {
				require.True(t, configured.Leaf)
			}
			seen := map[schemas.Limit]bool{}
			for _, limit := range tree.Limits(account) {
				require.True(t, strings.HasPrefix(account.Queue+".", limit.Scope.Queue+"."))
				require.False(t, seen[limit.Scope], "a scope is charged once")
				if earlier, known := scopes[limit.Scope]; known {
					require.Equal(t, earlier, limit)
				}
				seen[limit.Scope], scopes[limit.Scope] = true, limit
				if limit.Max.Get("cpu") == 77_000 {
					require.Equal(t, "a", pod.Namespace, "only its own pods spend a namespace's quota: %s", rules)
				}
			}
		}
	}
	assert.Greater(t, placed, 3000)
}
