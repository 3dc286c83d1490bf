package cloudmodel_test

import (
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

func gpus(count int64) resources.List {
	return resources.List{resources.Whole("nvidia.com/gpu", count)}
}

// usable is a node of a pool that both autoscalers take as it is.
func usable(name string, of cloudmodel.Pool) cloudmodel.Node {
	labels := map[string]string{"pool": of.Name, cloudmodel.InitializedLabel: "true"}
	return cloudmodel.Node{Name: name, Pool: of.Name, Labels: labels, Allocatable: of.Allocatable}
}

func names(nodes []cloudmodel.Node) (all []string) {
	for _, node := range nodes {
		all = append(all, node.Name)
	}
	return all
}

// each holds what is expected of Cluster Autoscaler, and then of Karpenter.
type each[T any] [2]T

// inEachMode runs a subtest for each autoscaler, with its defaults.
func inEachMode[T any](t *testing.T, name string, want each[T], test func(t *testing.T, options cloudmodel.Options, want T)) {
	for i, kind := range cloudmodel.Kinds {
		t.Run(name+"/"+string(kind), func(t *testing.T) { test(t, cloudmodel.DefaultsOf(kind), want[i]) })
	}
}

// run steps every ten seconds through [from, to) and gathers what happened.
func run(model *cloudmodel.Autoscaler, from, to time.Duration) (all cloudmodel.Actions) {
	for at := from; at < to; at += 10 * time.Second {
		step := model.Step(start.Add(at))
		all.Ordered = append(all.Ordered, step.Ordered...)
		all.Failed = append(all.Failed, step.Failed...)
		all.Changed = append(all.Changed, step.Changed...)
		all.Booted = append(all.Booted, step.Booted...)
		all.Removed = append(all.Removed, step.Removed...)
	}
	return all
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
	inEachMode(t, "the pod goes", each[time.Duration]{11 * time.Minute, 80 * time.Second}, func(t *testing.T, options cloudmodel.Options, removal time.Duration) {
		model := cloudmodel.New(options, pool("a", 8))
		model.SetPod(marked("p", 4))
		require.Len(t, model.Step(start).Ordered, 1)
		model.RemovePod("p")
		assert.Empty(t, run(model, 10*time.Second, time.Minute).Booted)
		untilDue := run(model, time.Minute, removal)
		assert.Len(t, untilDue.Booted, 1)
		assert.Empty(t, untilDue.Removed)
		assert.Len(t, model.Step(start.Add(removal)).Removed, 1)
	})
}
