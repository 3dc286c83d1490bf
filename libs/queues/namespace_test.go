package queues

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func namespaceOf(keysAndValues ...string) *cluster.Namespace {
	ns := &cluster.Namespace{Annotations: map[string]string{}}
	for i := 0; i < len(keysAndValues); i += 2 {
		ns.Annotations["yunikorn.apache.org/"+keysAndValues[i]] = keysAndValues[i+1]
	}
	return ns
}

func annotate(tree *Tree, name string, keysAndValues ...string) (changed bool) {
	return tree.SetNamespace(name, namespaceOf(keysAndValues...))
}

const (
	byNamespace = "{name: tag, value: namespace, create: true}"
	templated   = open + ", childtemplate: {maxapplications: 3, resources: {max: {vcore: 5}}}"
)

func TestAnnotationsOverrideTheTemplate(t *testing.T) {
	tree := treeOf(t, byNamespace, templated)
	annotate(tree, "a", "namespace.quota", `{"cpu": "1.5", "nvidia.com/gpu": 0}`, "namespace.max.cpu", "9", "namespace.guaranteed", `{"memory": "1Gi"}`)
	annotate(tree, "b", "namespace.max.cpu", "500m", "namespace.max.memory", "2Gi", "namespace.maxApps", "8")
	annotate(tree, "leaf", "namespace.quota", `{"cpu": "1"}`)
	assert.Equal(t, []string{"queue root.a: 1500m cpu, 0 nvidia.com/gpu/3"}, limitsOf(tree, "root.a", ""))
	assert.Equal(t, "1Gi memory", tree.Queue("root.a").Guaranteed.String())
	assert.Equal(t, []string{"queue root.b: 500m cpu, 2Gi memory/8"}, limitsOf(tree, "root.b", ""))
	assert.Nil(t, limitsOf(tree, "root.leaf", ""), "a configured queue takes no annotations")
	tree.SetNamespace("a", nil)
	assert.Equal(t, []string{"queue root.a: 5 cpu/3"}, limitsOf(tree, "root.a", ""))
}

func TestParentQueueAnnotation(t *testing.T) {
	tree := treeOf(t, "{name: tag, value: namespace, create: true, parent: {name: tag, value: namespace.parentqueue}}", open)
	require.True(t, annotate(tree, "a", "parentqueue", "Root.Parent", "namespace.maxApps", "2"))
	assert.Equal(t, "root.parent.a", outcome(tree, podOf("a", "", "")))
	assert.Equal(t, []string{"queue root.parent.a: /2"}, limitsOf(tree, "root.parent.a", ""))
}

func TestOnlyWhatMattersIsAChange(t *testing.T) {
	tree := treeOf(t, byNamespace, open)
	assert.False(t, tree.SetNamespace("a", nil))
	assert.False(t, annotate(tree, "a", "namespace.enableYuniKorn", "true", "namespace.generateAppId", "true", "parentqueue", "root.parent"))
	assert.True(t, annotate(tree, "a", "namespace.quota", `{"cpu": "1"}`))
	assert.False(t, annotate(tree, "a", "namespace.max.cpu", "1000m"))
	assert.True(t, tree.SetNamespace("a", nil))
	assert.Empty(t, tree.namespaces)
	assert.False(t, annotate(treeOf(t, "", open), "a", "namespace.quota", `{"cpu": "1"}`), "no rule creates queues")
}

func TestANameNeitherDodgesNorImposesAQuota(t *testing.T) {
	tree := treeOf(t, "{name: provided, create: true}, "+byNamespace, templated)
	annotate(tree, "a", "namespace.quota", `{"cpu": "1"}`)
	for _, queue := range []string{"root.a", "root.other", "root.a.inner", "root.parent.a"} {
		assert.Equal(t, "root.a", outcome(tree, podOf("a", queue, "")), queue)
	}
	assert.Equal(t, "root.leaf", outcome(tree, podOf("a", "leaf", "")), "configured queues are guarded by their ACLs")
	assert.Equal(t, "root.b", outcome(tree, podOf("b", "root.a", "")))
	assert.Equal(t, "root.other", outcome(tree, podOf("b", "root.other", "")))
	assert.Equal(t, []string{"queue root.parent.a: 5 cpu/3"}, limitsOf(tree, "root.parent.a", ""))

	tree = treeOf(t, "{name: user, create: true, parent: {name: fixed, value: parent}}, "+byNamespace, open)
	annotate(tree, "ada", "namespace.quota", `{"cpu": "1"}`)
	assert.Equal(t, "root.parent.ada", outcome(tree, podOf("hub", "", "ada")))
	assert.Nil(t, limitsOf(tree, "root.parent.ada", "ada"))

	tree = treeOf(t, "{name: provided, create: true}", open)
	annotate(tree, "a", "namespace.quota", `{"cpu": "1"}`)
	assert.Equal(t, []string{"queue root.a: 1 cpu/0"}, limitsOf(tree, outcome(tree, podOf("a", "a", "")), ""))
	assert.Contains(t, outcome(tree, podOf("b", "a", "")), "quota of another namespace")
}

func TestZeroOnANamespaceMeansNone(t *testing.T) {
	tree := treeOf(t, byNamespace, templated)
	annotate(tree, "a", "namespace.quota", `{"nvidia.com/gpu": "0"}`)
	annotate(tree, "b", "namespace.max.cpu", "0")
	annotate(tree, "c", "namespace.maxApps", "0")
	annotate(tree, "d", "namespace.quota", `{"vcore": "2"}`)
	for queue, want := range map[string]string{"root.a": "5 cpu, 0 nvidia.com/gpu", "root.b": "0 cpu", "root.c": "5 cpu, 0 pods", "root.d": "2 cpu"} {
		assert.Equal(t, []string{"queue " + queue + ": " + want + "/3"}, limitsOf(tree, queue, ""))
	}
}

func TestAQuotaThatCannotBeReadStartsNoPod(t *testing.T) {
	assert.Empty(t, NamespaceProblems(nil))
	assert.Empty(t, NamespaceProblems(namespaceOf("namespace.quota", `{"cpu": 4}`, "namespace.guaranteed", "{}")))
	for _, c := range [][3]string{
		{"namespace.quota", "cpu=4", "not a JSON object"},
		{"namespace.quota", "null", "not a JSON object"},
		{"namespace.quota", `{"cpu": "4", "memory": "lots"}`, `"lots" of "memory"`},
		{"namespace.quota", `{"gpu": "4"}`, "name cpu"},
		{"namespace.qouta", `{"cpu": "4"}`, "did you mean"},
		{"namespace.max.cpu", "1e-999999999", "write a quantity"},
		{"namespace.max.cpus", "1", "name cpu"},
		{"namespace.maxApps", "-2", "whole number"},
		{"namespace.maxapps", "2", "did you mean"},
	} {
		problems := NamespaceProblems(namespaceOf(c[0], c[1]))
		require.Len(t, problems, 1, c)
		assert.Contains(t, problems[0], c[0])
		assert.Contains(t, problems[0], c[2])

		tree := treeOf(t, "{name: provided, create: true}, "+byNamespace+", {name: fixed, value: leaf}", open)
		assert.True(t, annotate(tree, "a", c[0], c[1]))
		assert.Contains(t, outcome(tree, podOf("a", "", "")), problems[0])
		assert.Contains(t, outcome(tree, podOf("a", "root.elsewhere", "")), problems[0])
		assert.Equal(t, []string{"queue root.a: 0 pods/0"}, limitsOf(tree, "root.a", ""))
		assert.Equal(t, "root.b", outcome(tree, podOf("b", "", "")))
	}
}

func TestABadParentQueueStartsNoPodAndABadGuaranteeGivesNothing(t *testing.T) {
	tree := treeOf(t, "{name: tag, value: namespace, create: true, parent: {name: tag, value: namespace.parentqueue}}, "+byNamespace, open)
	annotate(tree, "a", "parentqueue", "a b")
	assert.Contains(t, outcome(tree, podOf("a", "", "")), "cannot name a queue")
	annotate(tree, "b", "namespace.guaranteed", `{"cpu": "-1"}`)
	assert.Equal(t, "root.b", outcome(tree, podOf("b", "", "")))
	assert.Empty(t, tree.Queue("root.b").Guaranteed)
	assert.Equal(t, []bool{true, false}, []bool{tree.StopsPods("a"), tree.StopsPods("b")})
}
