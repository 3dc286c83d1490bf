package drafting

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/observing"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/world"
)

// secret is in every name and private value of a history.
const secret = "secret"

// life is what truly became of a pod.
type life struct{ arrived, bound, ended time.Time }

// history plays a random cluster. With gaps, the recorder is stopped for whole steps; else it is only replaced between two.
// It returns the pods that existed, unfinished, at a moment at which the recorder ran.
func history(r *rig, seed uint64, gaps bool) (seen map[string]*life) {
	random, lives := rand.New(rand.NewPCG(seed, 0)), map[string]*life{}
	pick := func(names []string) string { return names[random.IntN(len(names))] }
	addNode := func(name string) {
		group := pick([]string{secret + "-a", secret + "-b"})
		r.addNode(name, group, func(n *corev1.Node) {
			n.Labels[secret+".com/rack"], n.Labels[corev1.LabelTopologyZone] = secret+pick([]string{"1", "2"}), secret
			n.Status.Allocatable = quantities("cpu", "64", "pods", "110", secret+".com/gpu", "64")
			if strings.HasSuffix(group, "b") {
				n.Spec.Taints = []corev1.Taint{{Key: secret, Value: secret, Effect: corev1.TaintEffectNoSchedule}}
			}
		})
	}
	addNode(secret)
	r.addPod(secret, r.on(secret))
	seen = map[string]*life{secret: {arrived: r.now, bound: r.now}}
	for step := -10; step < 70; step++ {
		r.at(time.Duration(step)*time.Minute + time.Duration(random.IntN(1000))*time.Millisecond)
		name, nodes := fmt.Sprint(secret, step), slices.Sorted(maps.Keys(r.nodes))
		switch other, action := pick(slices.Sorted(maps.Keys(r.pods))), random.IntN(12); {
		case step == 0:
			r.at(0).run()
		case step > 0 && action == 0 && r.watching:
			if r.stop(); !gaps {
				r.run()
			}
		case step > 0 && action < 3 && !r.watching:
			r.run()
		case action == 3:
			addNode(name)
		case action == 4 && len(nodes) > 1:
			r.removeNode(pick(nodes[1:]))
		case action < 8 || other == secret:
			lives[name] = &life{arrived: r.now}
			r.addPod(name, r.marked, requesting("cpu", "500m", secret+".com/gpu", "1"), func(p *corev1.Pod) { decorate(p, random) })
		case action == 8 || !lives[other].ended.IsZero():
			if lives[other].ended.IsZero() {
				lives[other].ended = r.now
			}
			r.deletePod(other)
		case lives[other].bound.IsZero():
			lives[other].bound = r.now
			r.editPod(other, r.on(pick(nodes)))
		default:
			lives[other].ended = r.now
			r.editPod(other, r.succeeded)
		}
		for name, l := range lives {
			// A list shows a finished pod too, which counts if it came after the start.
			if r.watching && r.pods[name] != nil && (l.ended.IsZero() || l.arrived.After(epoch)) {
				seen[name] = l
			}
		}
	}
	return seen
}

// decorate puts the secret wherever a pod has room for one.
func decorate(p *corev1.Pod, random *rand.Rand) {
	p.Namespace, p.Spec.SchedulerName, p.Spec.PriorityClassName, p.Spec.ServiceAccountName = secret, secret, secret, secret
	p.Spec.Containers[0].Image, p.Spec.Containers[0].Env = "password", []corev1.EnvVar{{Name: "password", Value: "password"}}
	p.Spec.Containers[0].Args, p.Labels["password"], p.Annotations["password"] = []string{"password"}, "password", "password"
	p.Labels[cluster.QueueKey], p.Labels[cluster.UserKey], p.Labels["applicationId"] = secret+"."+secret, secret, secret
	p.Annotations[cluster.GroupsAnnotation], p.Annotations["scheduling.k8s.io/group-name"] = secret, secret
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: secret + ".com/rack", Operator: corev1.NodeSelectorOpIn, Values: []string{secret + "1"}}}}
	switch random.IntN(5) {
	case 0:
		p.Spec.NodeSelector = map[string]string{"agentpool": secret + "-a", corev1.LabelTopologyZone: secret}
	case 1:
		p.Spec.Tolerations = []corev1.Toleration{{Key: secret, Value: secret}}
	case 2:
		term.MatchFields = []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{secret}}}
		fallthrough
	case 3:
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
	}
}

func TestEveryPodThatWasSeenIsPlayedOnceAndCouldRunWhereItDid(t *testing.T) {
	for seed := range uint64(40) {
		r, gaps := newRig(t), seed%2 == 0
		seen := history(r, seed, gaps)
		s := r.finish()
		require.Equal(t, []int{len(seen), len(seen)}, []int{len(s.jobs), s.Observed.Pods}, "seed %d", seed)
		require.NotContains(t, s.text, "password")
		for name, l := range seen {
			job := s.job(name)
			require.WithinDuration(t, s.clamp(l.arrived), job.Arrives, time.Second, "seed %d: %s", seed, name)
			if !gaps && !l.bound.IsZero() && !l.ended.IsZero() {
				require.InDelta(t, l.ended.Sub(s.clamp(l.bound)), job.Runs, float64(time.Second), "seed %d: %s", seed, name)
			}
			if !gaps && !l.bound.IsZero() {
				require.True(t, slices.ContainsFunc(s.draft.Pools, func(p *Pool) bool {
					return job.Requests.FitsIn(p.Allocatable) && (job.Pool == p.Name || job.Pool == "" && p.admits(*job.Recorded.Placement))
				}) || l.bound.Before(epoch), "seed %d: %s", seed, name)
			}
		}
		if !gaps {
			require.Zero(t, s.Observed.AssumedPods+s.Observed.AssumedNodes+len(s.Observed.Blind), "seed %d", seed)
		}
	}
}

func (r result) clamp(at time.Time) time.Time {
	if at.Before(r.Start) {
		return r.Start
	}
	return at
}

func TestReplacedNamesLeakNowhereAndChangeNoResult(t *testing.T) {
	for seed := range uint64(8) {
		plain, hidden := newRig(t), newRig(t)
		hidden.options.Names = observing.NewPseudonyms([]byte("key"), "salt")
		history(plain, seed, true)
		history(hidden, seed, true)
		a, b := plain.finish(), hidden.finish()
		require.Contains(t, a.text, secret)
		require.NotContains(t, strings.ToLower(b.text), secret)

		figures := func(s result) []any {
			played, err := world.Play(t.Context(), s.Scenario, world.Present, s.jobs, func(float64) {})
			require.NoError(t, err)
			o := s.Observed
			require.Equal(t, o.Pods, played.Pods)
			return []any{len(s.Pools), o.Pods, o.SimplifiedPods, o.AssumedPods, o.WaitP95, played.RunningAtStart, played.WaitsByDevices[1].Pods}
		}
		assert.Equal(t, figures(a), figures(b), "seed %d", seed)
	}
}

func TestAListThatShowsNothingNewWritesNothing(t *testing.T) {
	for seed := range uint64(10) {
		r := newRig(t)
		history(r, seed, false)
		r.stop()
		lines := len(r.lines)
		r.run()
		assert.Len(t, r.lines[lines:], 2, "seed %d: only the gap's two ends", seed)
	}
}
