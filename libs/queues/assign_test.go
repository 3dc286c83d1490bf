package queues

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
)

// treeOf builds a tree from placement rules and the keys of its root queue.
func treeOf(t testing.TB, rules, root string) *Tree {
	t.Helper()
	parsed, problems := config.Parse([]byte("partitions: [{placementrules: ["+rules+"], queues: [{name: root, "+root+"}]}]"), nil)
	require.Empty(t, problems.Errors().String())
	return New(parsed)
}

func podOf(namespace, queue, user string, groups ...string) *cluster.Pod {
	return &cluster.Pod{Namespace: namespace, Wanted: cluster.Account{Queue: queue, User: user, Groups: groups}}
}

// outcome is a pod's queue, or the reason why it has none.
func outcome(tree *Tree, pod *cluster.Pod) string {
	account, err := tree.Assign(pod)
	if err != nil {
		return err.Error()
	}
	return account.Queue
}

const open = `submitacl: "*", queues: [{name: leaf}, {name: parent, queues: [{name: child}]}]`

func TestWithoutConfigurationEachNamespaceIsAQueue(t *testing.T) {
	parsed, _ := config.Parse(nil, nil)
	tree := New(parsed)
	pod := podOf("lab", "root.other", "", "g")
	pod.Wanted.Application = "lab/job"
	account, err := tree.Assign(pod)
	require.NoError(t, err)
	assert.Equal(t, cluster.Account{Queue: "root.lab", User: "nobody", Groups: []string{"g"}, Application: "lab/job"}, account)
	assert.Nil(t, tree.Limits(account))
	assert.Equal(t, "root.root", outcome(tree, podOf("root", "", "")))
}

func TestRulesPlace(t *testing.T) {
	const fallback = ", {name: fixed, value: leaf}"
	for _, c := range []struct {
		rules string
		pod   *cluster.Pod
		want  string
	}{
		{"", podOf("ns", "ROOT.Parent.Child", ""), "root.parent.child"},
		{"", podOf("ns", "leaf", "ada lovelace"), "root.leaf"},
		{"", podOf("ns", "leaf", "李"), "root.leaf"},
		{"{name: provided, create: true}", podOf("ns", "a.b", ""), "root.a_dot_b"},
		{"{name: provided, create: true}", podOf("ns", "rooted", ""), "root.rooted"},
		{"{name: provided, create: true}", podOf("ns", "root.parent.x.y", ""), "root.parent.x.y"},
		{"{name: provided, create: true, parent: {name: user, create: true}}", podOf("ns", "q", "Ada"), "root.ada.q"},
		{"{name: provided, parent: {name: user}}", podOf("ns", "root.leaf", "李"), "root.leaf"},
		{"{name: user, create: true}", podOf("ns", "", "root.leaf"), "root.root_dot_leaf"},
		{"{name: user, create: true}" + fallback, podOf("ns", "", "ada lovelace"), "root.leaf"},
		{"{name: user, create: true}" + fallback, podOf("ns", "", "\u212aelvin"), "root.leaf"},
		{"{name: tag, value: namespace, create: true, parent: {name: fixed, value: parent}}", podOf("ns", "", ""), "root.parent.ns"},
		{"{name: tag, value: namespace, create: true, parent: {name: fixed, value: root}}", podOf("ns", "", ""), "root.ns"},
		{"{name: fixed, value: parent.child}", podOf("ns", "", ""), "root.parent.child"},
		{"{name: provided}" + fallback, podOf("ns", "root.parent", ""), "root.leaf"},
		{"{name: user, create: true, filter: {users: [ada], groups: [staff]}}" + fallback, podOf("ns", "", "bob", "x", "staff"), "root.bob"},
		{"{name: user, create: true, filter: {users: [ada]}}" + fallback, podOf("ns", "", "adam"), "root.leaf"},
		{"{name: user, create: true, filter: {users: ['da+']}}" + fallback, podOf("ns", "", "adam"), "root.adam"},
		{"{name: user, create: true, filter: {type: deny, users: [ada, bob]}}" + fallback, podOf("ns", "", "bob"), "root.leaf"},
		{"{name: user, create: true, filter: {type: Deny, users: [bob]}}" + fallback, podOf("ns", "", "bob"), "root.leaf"},
		{"{name: user, create: true, filter: {type: deny}}" + fallback, podOf("ns", "", "bob"), "root.leaf"},
	} {
		assert.Equal(t, c.want, outcome(treeOf(t, c.rules, open), c.pod), "%s %v", c.rules, c.pod.Wanted)
	}
}

func TestRefusalsNameCauseAndRemedy(t *testing.T) {
	const create = "{name: provided, create: true}"
	for _, c := range []struct {
		rules string
		pod   *cluster.Pod
		want  string
	}{
		{"", podOf("ns", "", ""), "names no queue; set the label tidemark.dev/queue"},
		{"", podOf("ns", "root.absent", ""), `queue "root.absent" does not exist; use one that does`},
		{"", podOf("ns", "parent", ""), `queue "root.parent" is a parent`},
		{create, podOf("ns", "root.leaf.x", ""), `under "root.leaf", which is a leaf`},
		{create, podOf("ns", "root..x", ""), `"root..x" cannot name a queue`},
		{create, podOf("ns", "root"+strings.Repeat(".x", 9), ""), "more than 8 levels"},
		{create, podOf("ns", "root"+strings.Repeat(".x", 100_000), ""), "more than 8 levels"},
		{"{name: provided, create: true, parent: {name: user}}", podOf("ns", "q", "ada"), `"root.ada" does not exist`},
		{"{name: user, create: true}", podOf("ns", "", "李"), `named after user "李"; set the label tidemark.dev/user`},
		{"{name: user, filter: {users: [ada]}}", podOf("ns", "", "bob"), `no placement rule applies to user "bob"`},
		{"{name: tag, value: namespace.parentqueue}", podOf("ns", "", ""), "yunikorn.apache.org/parentqueue"},
		{"{name: provided}, {name: tag, value: namespace}", podOf("ns", "", ""), `. Failing that, queue "root.ns" does not exist`},
	} {
		message := outcome(treeOf(t, c.rules, open), c.pod)
		assert.Contains(t, message, c.want)
		assert.Less(t, len(message), 500)
	}
}

func TestACLsOfAnyAncestorAdmit(t *testing.T) {
	tree := treeOf(t, "{name: provided, create: true}", `adminacl: boss, queues: [
		{name: a, submitacl: "ada,bob staff", queues: [{name: b, submitacl: " guests"}]}, {name: c, submitacl: " *"}]`)
	for _, pod := range []*cluster.Pod{
		podOf("", "root.a.b", "boss"), podOf("", "root.a.b", "bob"), podOf("", "root.a.b", "eve", "guests"),
		podOf("", "root.a.new", "eve", "staff"), podOf("", "root.c", "eve"),
	} {
		assert.Equal(t, pod.Wanted.Queue, outcome(tree, pod))
	}
	for _, pod := range []*cluster.Pod{podOf("", "root.a.b", "staff"), podOf("", "root.a.new", "eve", "guests"), podOf("", "root.new", "ada")} {
		assert.Contains(t, outcome(tree, pod), "may not use queue")
	}
}

func TestTheDefaultQueueTakesWhatNoRulePlaces(t *testing.T) {
	tree := treeOf(t, "", `queues: [{name: default, submitacl: ada}, {name: closed}]`)
	for _, queue := range []string{"", "root.absent", "root.closed"} {
		assert.Equal(t, "root.default", outcome(tree, podOf("ns", queue, "ada")))
	}
	assert.Contains(t, outcome(tree, podOf("ns", "", "bob")), `may not use queue "root.default"`)
}

func TestABoundPodAlwaysHasAnAccount(t *testing.T) {
	tree := treeOf(t, "", open)
	pod := podOf("ns", "leaf", "ada")
	assert.Equal(t, cluster.Account{Queue: "root.leaf", User: "ada"}, tree.AccountOf(pod))
	pod.ChargedTo = &cluster.Account{Queue: "root.removed", User: "bob"}
	assert.Equal(t, *pod.ChargedTo, tree.AccountOf(pod))
	assert.Equal(t, cluster.Account{Queue: "root", User: "ada"}, tree.AccountOf(podOf("ns", "absent", "ada")))
	assert.Equal(t, cluster.Account{Queue: "root", User: "nobody"}, tree.AccountOf(podOf("ns", "", "")))
}

func BenchmarkAssignAndLimits(b *testing.B) {
	tree := treeOf(b, "{name: provided}, {name: tag, value: namespace, create: true, parent: {name: fixed, value: root.teams}}", `submitacl: "*", queues: [
		{name: teams, parent: true, resources: {max: {vcore: 100}}, limits: [{users: ["*"], groups: [staff], maxresources: {vcore: 4}}]}]`)
	annotate(tree, "lab", "namespace.quota", `{"cpu": "8"}`)
	pod := podOf("lab", "", "ada", "staff")
	b.ReportAllocs()
	for b.Loop() {
		if account, _ := tree.Assign(pod); len(tree.Limits(account)) != 4 {
			b.Fatal("the pod was not placed under its four limits")
		}
	}
}
