package drafting

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

const minute = time.Minute

func TestAPoolHasTheFormInWhichItsNodesServe(t *testing.T) {
	r := newRig(t)
	r.addNode("old", "cpu")
	r.addPod("resident", r.on("old"))
	r.addPod("done before", r.on("old"), r.succeeded)
	r.at(0).run()
	r.at(minute).addPod("train", requesting("cpu", "1", "nvidia.com/gpu", "1"), r.marked, func(p *corev1.Pod) {
		p.Spec.NodeSelector, p.Spec.Tolerations = map[string]string{"agentpool": "GPU_a"}, []corev1.Toleration{{Key: "gpus", Operator: corev1.TolerationOpExists}}
	})
	taint := func(keys ...string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Spec.Taints = nil
			for _, key := range keys {
				n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
			}
		}
	}
	r.at(4*minute).addNode("new", "GPU_a", taint("gpus", "drivers-missing"))
	r.addPod("driver", ownedBy("DaemonSet"), requesting("cpu", "500m"), r.on("new"))
	r.at(6*minute).editNode("new", taint("gpus"), func(n *corev1.Node) {
		n.Status.Allocatable = quantities("cpu", "4", "pods", "110", "nvidia.com/gpu", "1")
	})
	r.editPod("train", r.on("new"))
	r.at(26*minute).editPod("train", r.succeeded)
	r.at(33*minute).editNode("new", taint("gpus", "going-away"), func(n *corev1.Node) { n.Status.Allocatable = quantities("cpu", "4") })
	r.removeNode("new")
	s := r.at(time.Hour - time.Second).finish()

	pool := s.pool("gpu-a")
	assert.Equal(t, "3500m cpu, 16Gi memory, 1 nvidia.com/gpu, 109 pods", pool.Allocatable.String())
	assert.Equal(t, "500m cpu, 1 pods", pool.Overhead.String())
	assert.Equal(t, []corev1.Taint{{Key: "gpus", Effect: corev1.TaintEffectNoSchedule}}, pool.Taints)
	assert.Equal(t, []any{map[string]string{"agentpool": "GPU_a"}, 0, 0, 1}, []any{pool.NodeLabels, pool.Nodes, pool.Min, pool.Max})
	// Half a scan of each is the autoscaler's.
	assert.Equal(t, []time.Duration{5*minute - 5*time.Second, 7*minute - 5*time.Second}, []time.Duration{pool.BootTime, s.Autoscaler.ScaleDownDelay})
	assert.Equal(t, []scenario.ObservedPool{{Name: "gpu-a", NodeHours: 0.5319, NodesBought: 1}, {Name: "cpu", NodeHours: 1}}, s.Observed.Pools)
	assert.Equal(t, []any{2, 5 * minute, 0}, []any{s.Observed.Pods, s.Observed.WaitMedian, s.Observed.SimplifiedPods})
	assert.Equal(t, []any{epoch.Add(minute), 20 * minute}, []any{s.job("train").Arrives, s.job("train").Runs})
	assert.Equal(t, []any{&workload.Seat{Pool: "cpu"}, workload.Forever}, []any{s.job("resident").Recorded.On, s.job("resident").Runs})
}

func TestOnlyWorkBecomesWorkload(t *testing.T) {
	r := newRig(t)
	r.addNode("n", "p")
	r.addPod("static", r.on("n"), func(p *corev1.Pod) { p.Annotations[corev1.MirrorPodAnnotationKey] = "x" })
	r.addPod("seat", r.on("n"), func(p *corev1.Pod) { p.Labels["component"] = "user-placeholder" })
	r.addPod("spare", r.on("n"), func(p *corev1.Pod) {
		p.Spec.Priority, p.Spec.Containers[0].Image = new(int32(-1)), "registry.k8s.io/pause:3.9"
	})
	r.at(0).run()
	gate := func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }
	r.at(minute).addPod("held", gate)
	r.addPod("admitted", gate)
	r.addPod("gave up")
	r.addPod("room", func(p *corev1.Pod) { p.Annotations["yunikorn.apache.org/placeholder"] = "true" })
	r.addPod("sidecars", func(p *corev1.Pod) {
		p.Spec.InitContainers = []corev1.Container{{RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: p.Spec.Containers[0].Resources}}
		p.Spec.Priority, p.Labels["queue"], p.Annotations["hub.jupyter.org/username"] = new(int32(7)), "Physics", "Ada L."
	})
	r.at(3*minute).editPod("admitted", func(p *corev1.Pod) { p.Spec.SchedulingGates = nil })
	r.deletePod("gave up")
	s := r.at(time.Hour).finish()

	assert.Equal(t, []int{3, 1, 2}, []int{len(s.jobs), s.draft.Gated, s.Observed.Unserved})
	assert.Equal(t, []time.Time{epoch.Add(3 * minute), epoch.Add(3 * minute)}, []time.Time{s.job("admitted").Arrives, s.job("gave up").Recorded.Withdrawn})
	job := s.job("sidecars")
	assert.Equal(t, []any{"2 cpu", int32(7), "root.physics", "Ada L."}, []any{job.Requests.String(), job.Priority, job.Queue, job.User})
	assert.Equal(t, []int{2, 2}, []int{s.Observed.Placeholders[0].Replicas, s.Tidemark.Value.Buffers[0].Replicas})
	assert.Equal(t, "1 cpu, 1 pods", s.pool("p").Overhead.String())
}

func TestAPodThatIsStuckOnWhatIsNotPlayedBuysNoNode(t *testing.T) {
	r := newRig(t)
	lacking := func(p *corev1.Pod) {
		r.marked(p)
		p.Status.Conditions[0].Message = "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."
	}
	r.addNode("n", "p")
	r.addPod("stuck", lacking)
	r.addPod("mended", lacking)
	r.addPod("no room", r.marked)
	r.at(0).run()
	r.at(minute).addPod("stuck member", inGang("g"), lacking)
	r.addPod("member", inGang("g"), r.marked)
	r.at(2*time.Hour).editPod("mended", r.on("n"))
	r.addPod("new", lacking)
	s := r.finish()

	var names []string
	for _, job := range s.jobs {
		names = append(names, job.Name)
	}
	assert.ElementsMatch(t, []string{"mended", "no room", "member", "new"}, names)
	assert.Equal(t, []int{2, 4, 3, 1}, []int{s.draft.Stuck, s.Observed.Pods, s.Observed.Unserved, s.Observed.SimplifiedPods})
}

func TestWhatEndsInAGapEndsWhenItSaysOrInTheMiddle(t *testing.T) {
	r := newRig(t)
	r.addNode("stays", "p")
	r.addNode("goes", "p")
	r.addPod("tells", r.on("stays"))
	r.addPod("vanishes", r.on("goes"))
	r.at(0).run()
	r.at(10 * minute).stop()
	r.at(12*minute).editPod("tells", r.succeeded)
	r.deletePod("vanishes")
	r.removeNode("goes")
	r.addPod("came", r.on("stays"))
	r.at(30 * minute).run()
	s := r.finish()

	assert.Equal(t, []time.Duration{12*minute + cluster.HalfSecond, 20 * minute}, []time.Duration{s.job("tells").Runs, s.job("vanishes").Runs})
	assert.Equal(t, epoch.Add(12*minute+cluster.HalfSecond), s.job("came").Arrives)
	assert.Equal(t, []any{1, 1, []scenario.Gap{{From: "2027-03-01T10:27:03Z", For: 20 * minute}}}, []any{s.Observed.AssumedPods, s.Observed.AssumedNodes, s.Observed.Blind})
	assert.Zero(t, s.draft.Removals, "an assumed end measures nothing")
}

func TestPodsAreAGangOnlyIfTheyKeptTogether(t *testing.T) {
	r := newRig(t)
	r.addNode("n", "p")
	r.at(0).run()
	for i, name := range []string{"a", "b"} {
		r.at(time.Duration(1+20*i) * minute)
		r.addPod(name+"0", inGang("nightly"), r.on("n"))
		r.addPod(name+"1", inGang("nightly"), r.on("n"))
		r.now = r.now.Add(10 * minute)
		r.deletePod(name + "0")
		r.deletePod(name + "1")
	}
	r.addPod("first", inGang("relay"), r.on("n"))
	r.addPod("second", inGang("relay"))
	r.addPod("waits0", inGang("large"))
	r.addPod("waits1", inGang("large"))
	r.at(40 * minute).deletePod("first")
	r.editPod("second", r.on("n"))
	s := r.finish()
	assert.Equal(t, []int{2, 2, 2}, []int{s.job("a0").Gang.Size, s.job("b0").Gang.Size, s.job("waits0").Gang.Size})
	assert.NotSame(t, s.job("a0").Gang, s.job("b0").Gang)
	assert.Nil(t, s.job("first").Gang)
}

func TestAGroupIsSplitByWhatPodsAndPricesTellApart(t *testing.T) {
	r := newRig(t)
	r.options.GroupOf = func(*cluster.Node) journal.Group { return journal.Group{Name: "g", Min: 1, Max: new(10)} }
	for i := range 4 {
		r.addNode(fmt.Sprint("n", i), "g", func(n *corev1.Node) {
			n.Labels["zone"], n.Labels["serial"] = "abbb"[i:i+1], fmt.Sprint(i)
			n.Status.Allocatable = quantities("cpu", "4", "memory", fmt.Sprint(16000+i, "Mi"))
		})
	}
	r.addPod("zonal", r.on("n0"), func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"zone": "a"} })
	r.addPod("by name", r.on("n1"), func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"} })
	r.at(0).run()
	s := r.finish()
	require.Equal(t, []string{"g", "g-2"}, s.PoolNames())
	assert.Equal(t, []int{1, 1, 4, 3, 1, 6}, []int{s.Pools[0].Nodes, s.Pools[0].Min, s.Pools[0].Max, s.Pools[1].Nodes, s.Pools[1].Min, s.Pools[1].Max})
	assert.Equal(t, []any{"", "g-2", 1}, []any{s.job("zonal").Pool, s.job("by name").Pool, s.Observed.SimplifiedPods})
}

func TestALabelWithTooManyValuesIsGivenUp(t *testing.T) {
	r := newRig(t)
	for i := range maxPools + 1 {
		r.addNode(fmt.Sprint("n", i), "g", func(n *corev1.Node) { n.Labels["rack"] = fmt.Sprint(i) })
	}
	r.addPod("racked", r.on("n0"), func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"rack": "0", "agentpool": "g"} })
	r.at(0).run()
	s := r.finish()
	assert.Equal(t, []any{[]string{"g"}, "g"}, []any{s.PoolNames(), s.job("racked").Pool})
}

func TestKarpenterIsToldByItsNodes(t *testing.T) {
	r := newRig(t)
	r.addNode("a", "system")
	r.addNode("b", "work", func(n *corev1.Node) { n.Labels[cluster.KarpenterPoolLabel] = "work" })
	r.addPod("p", r.on("b"))
	r.at(0).run()
	s := r.finish()
	assert.Equal(t, []any{cloudmodel.Karpenter, 1, 0}, []any{s.Autoscaler.Kind, s.pool("system").Min, s.pool("work").Min})
}

func TestAStoppedNodeIsNotPaidFor(t *testing.T) {
	r := newRig(t)
	r.addNode("n", "p")
	r.addPod("p")
	r.at(0).run()
	ready := func(status corev1.ConditionStatus, taints ...corev1.Taint) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Spec.Taints, n.Status.Conditions = taints, []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: r.stamp()}}
		}
	}
	r.at(15*minute).editNode("n", ready(corev1.ConditionUnknown, corev1.Taint{Key: "node.cloudprovider.kubernetes.io/shutdown"}))
	r.at(45*minute).editNode("n", ready(corev1.ConditionTrue))
	assert.Equal(t, []scenario.ObservedPool{{Name: "p", NodeHours: 0.5, NodesBought: 1}}, r.at(time.Hour-time.Second).finish().Observed.Pools)
}

func TestTheExamplesInTheCommentsWork(t *testing.T) {
	r := newRig(t)
	r.addNode("n", "p")
	r.addPod("p")
	r.at(0).run()
	text, _, _ := strings.Cut(r.finish().text, workload.RecordingHeader)
	s, problems := scenario.Read("s.yaml", regexp.MustCompile(`(?m)^# (queues:|tidemark:|  +[a-z-])`).ReplaceAll([]byte(text), []byte("$1")))
	require.Empty(t, problems.String())
	assert.NotNil(t, s.Queues.Tree)
	assert.Len(t, s.Tidemark.Value.Buffers, 1)
}

func TestWithoutNodesTheScenarioAsksForAPool(t *testing.T) {
	r := newRig(t)
	r.addPod("p")
	r.at(0).run()
	draft, err := Make(r.entries, io.Discard)
	require.NoError(t, err)
	var text strings.Builder
	require.NoError(t, draft.WriteScenario(&text))
	_, problems := scenario.Read("s.yaml", []byte(text.String()))
	assert.Contains(t, problems.String(), "has no pools")
	_, problems = scenario.Read("s.yaml", []byte(strings.Replace(text.String(), "# - {name: general", "- {name: general", 1)))
	assert.Empty(t, problems.String())
}
