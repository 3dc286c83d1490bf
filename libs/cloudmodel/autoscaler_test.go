package cloudmodel_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

var (
	start     = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	dedicated = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	tolerant  = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}}
)

func cores(count int) resources.List {
	return resources.List{{Name: resources.CPU, Value: int64(count) * 1000}}
}

func pool(name string, cpu int) cloudmodel.Pool {
	return cloudmodel.Pool{Name: name, Labels: map[string]string{"pool": name}, Allocatable: cores(cpu), Max: 10, BootTime: time.Minute}
}

func marked(key string, cpu int) cloudmodel.Pod {
	return cloudmodel.Pod{Key: key, Requests: cores(cpu), Marked: true}
}

// run steps every ten seconds through [from, to) and gathers what happened.
func run(model *cloudmodel.Autoscaler, from, to time.Duration) (all cloudmodel.Actions) {
	for at := from; at < to; at += 10 * time.Second {
		step := model.Step(start.Add(at))
		all.Ordered = append(all.Ordered, step.Ordered...)
		all.Booted = append(all.Booted, step.Booted...)
		all.Removed = append(all.Removed, step.Removed...)
	}
	return all
}

func TestWhichPodsBuyANode(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*cloudmodel.Pod)
		nodes  int
	}{
		"marked":                   {func(*cloudmodel.Pod) {}, 1},
		"not marked":               {func(p *cloudmodel.Pod) { p.Marked = false }, 0},
		"at the cutoff":            {func(p *cloudmodel.Pod) { p.Priority = -10 }, 1},
		"below the cutoff":         {func(p *cloudmodel.Pod) { p.Priority = -11 }, 0},
		"nominated":                {func(p *cloudmodel.Pod) { p.Nominated = "fixed" }, 0},
		"nominated to a lost node": {func(p *cloudmodel.Pod) { p.Nominated = "lost" }, 1},
		"terminating":              {func(p *cloudmodel.Pod) { p.Terminating = true }, 0},
		"of a DaemonSet":           {func(p *cloudmodel.Pod) { p.PerNode = true }, 0},
		"fits a node":              {func(p *cloudmodel.Pod) { p.Requests = cores(2) }, 0},
		"too large for the pool":   {func(p *cloudmodel.Pod) { p.Requests = cores(9) }, 0},
		"selects another pool":     {func(p *cloudmodel.Pod) { p.NodeSelector = map[string]string{"pool": "other"} }, 0},
		"tolerates no taint":       {func(p *cloudmodel.Pod) { p.Tolerations = nil }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			tainted := pool("a", 8)
			tainted.Taints = dedicated
			model := cloudmodel.New(cloudmodel.Defaults(), tainted)
			model.SetNode(cloudmodel.Node{Name: "fixed", Allocatable: cores(2)})
			pod := marked("p", 4)
			pod.Tolerations = tolerant
			test.change(&pod)
			model.SetPod(pod)
			assert.Len(t, run(model, 0, time.Hour).Ordered, test.nodes)
		})
	}
}

func TestPodsArePackedLargestFirstIntoThePoolThatWastesLeast(t *testing.T) {
	model := cloudmodel.New(cloudmodel.Defaults(), pool("huge", 64), pool("snug", 8))
	for i, cpu := range []int{3, 3, 5, 5} {
		model.SetPod(marked(fmt.Sprint(i), cpu))
	}
	ordered := model.Step(start).Ordered
	require.Len(t, ordered, 2)
	assert.Equal(t, []string{"snug-1", "snug-2"}, []string{ordered[0].Name, ordered[1].Name})
}

func TestAMarkBetweenTwoScansIsMissed(t *testing.T) {
	model := cloudmodel.New(cloudmodel.Defaults(), pool("a", 8))
	model.Step(start)
	model.SetPod(marked("p", 4))
	assert.Empty(t, model.Step(start.Add(9*time.Second)).Ordered)
	model.RemovePod("p")
	assert.Empty(t, run(model, 10*time.Second, time.Hour).Ordered)
}

func TestAnOrderIsNeverCancelled(t *testing.T) {
	model := cloudmodel.New(cloudmodel.Defaults(), pool("a", 8))
	model.SetPod(marked("p", 4))
	require.Len(t, model.Step(start).Ordered, 1)
	model.RemovePod("p")
	assert.Empty(t, run(model, 10*time.Second, time.Minute).Booted)
	untilDue := run(model, time.Minute, 11*time.Minute)
	assert.Len(t, untilDue.Booted, 1)
	assert.Empty(t, untilDue.Removed)
	assert.Len(t, model.Step(start.Add(11*time.Minute)).Removed, 1)
}

func TestWhatKeepsANode(t *testing.T) {
	type setup struct {
		pool cloudmodel.Pool
		node cloudmodel.Node
		pod  cloudmodel.Pod
	}
	for name, test := range map[string]struct {
		change func(*setup)
		kept   bool
	}{
		"nothing":              {func(*setup) {}, false},
		"half used":            {func(s *setup) { s.pod.Requests = cores(4) }, true},
		"a pinned pod":         {func(s *setup) { s.pod.Pinned = true }, true},
		"pinned, expendable":   {func(s *setup) { s.pod.Pinned, s.pod.Priority, s.pod.Requests = true, -11, cores(8) }, false},
		"pinned, of DaemonSet": {func(s *setup) { s.pod.Pinned, s.pod.PerNode = true, true }, false},
		"no room elsewhere":    {func(s *setup) { s.pod.NodeSelector = s.pool.Labels }, true},
		"the pool's minimum":   {func(s *setup) { s.pool.Min = 1 }, true},
		"scale-down disabled":  {func(s *setup) { s.node.ScaleDownDisabled = true }, true},
		"no pool":              {func(s *setup) { s.node.Pool = "" }, true},
		"busy CPU, idle GPU": {func(s *setup) {
			s.node.Allocatable = cores(8).Plus(resources.List{{Name: "nvidia.com/gpu", Value: 1}})
			s.pod.Requests = cores(7)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := setup{pool: pool("a", 8), pod: cloudmodel.Pod{Key: "p", Node: "n", Requests: cores(3)}}
			s.node = cloudmodel.Node{Name: "n", Pool: "a", Labels: s.pool.Labels, Allocatable: cores(8)}
			test.change(&s)
			model := cloudmodel.New(cloudmodel.Defaults(), s.pool)
			model.SetPod(s.pod)
			model.SetNode(s.node)
			model.SetNode(cloudmodel.Node{Name: "fixed", Allocatable: cores(8)})
			removed := run(model, 0, time.Hour).Removed
			if test.kept {
				assert.Empty(t, removed)
			} else {
				assert.Equal(t, []cloudmodel.Removal{{Node: s.node, Pods: []string{"p"}}}, removed)
			}
		})
	}
}

func TestTwoNodesNeverCountOnTheSameRoom(t *testing.T) {
	model := cloudmodel.New(cloudmodel.Defaults(), pool("a", 8))
	for _, name := range []string{"m", "n"} {
		model.SetNode(cloudmodel.Node{Name: name, Pool: "a", Allocatable: cores(8)})
		model.SetPod(cloudmodel.Pod{Key: name, Node: name, Requests: cores(3)})
	}
	assert.Len(t, run(model, 0, 10*time.Minute+time.Second).Removed, 1)
}

func TestAScaleUpDelaysEveryRemoval(t *testing.T) {
	model := cloudmodel.New(cloudmodel.Defaults(), pool("a", 2), pool("b", 8))
	model.SetNode(cloudmodel.Node{Name: "idle", Pool: "a", Allocatable: cores(2)})
	run(model, 0, 5*time.Minute)
	model.SetPod(marked("p", 8))
	assert.Empty(t, run(model, 5*time.Minute, 15*time.Minute).Removed)
	assert.Len(t, model.Step(start.Add(15*time.Minute)).Removed, 1)
}
