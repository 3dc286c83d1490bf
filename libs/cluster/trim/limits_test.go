package trim

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func numberedLabels(count int) map[string]string {
	labels := map[string]string{}
	for i := range count {
		labels[fmt.Sprint("k", i)] = "v"
	}
	return labels
}

func avoiding(terms ...corev1.PodAffinityTerm) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

func requiring(terms ...corev1.NodeSelectorTerm) *corev1.Affinity {
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
}

func TestAPendingPodPastALimitKeepsOnlyTheCause(t *testing.T) {
	for _, test := range []struct {
		limit int
		what  string
		grow  func(pod *corev1.Pod, n int)
	}{
		{512, "labels", func(p *corev1.Pod, n int) { p.Labels = numberedLabels(n) }},
		{32, "terms of pod affinity and anti-affinity", func(p *corev1.Pod, n int) {
			p.Spec.Affinity = avoiding(make([]corev1.PodAffinityTerm, n-2)...)
			p.Spec.Affinity.PodAffinity = &corev1.PodAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution:  []corev1.PodAffinityTerm{{}},
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1}},
			}
		}},
		{16, "topology spread constraints", func(p *corev1.Pod, n int) {
			p.Spec.TopologySpreadConstraints = make([]corev1.TopologySpreadConstraint, n)
		}},
		{128, "expressions in selectors of pods", func(p *corev1.Pod, n int) {
			p.Spec.Affinity = avoiding(corev1.PodAffinityTerm{
				LabelSelector: &metav1.LabelSelector{MatchLabels: numberedLabels(n - 2)}, NamespaceSelector: &metav1.LabelSelector{MatchLabels: numberedLabels(1)},
			})
			p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MatchLabelKeys: []string{"k"}}}
		}},
		{1024, "values and namespaces in selectors of pods", func(p *corev1.Pod, n int) {
			p.Spec.Affinity = avoiding(corev1.PodAffinityTerm{
				Namespaces: []string{"a"}, LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Values: make([]string, n-1)}}},
			})
		}},
		{256, "terms of required node affinity", func(p *corev1.Pod, n int) { p.Spec.Affinity = requiring(make([]corev1.NodeSelectorTerm, n)...) }},
		{64, "terms of preferred node affinity", func(p *corev1.Pod, n int) {
			p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: make([]corev1.PreferredSchedulingTerm, n)}}
		}},
		{512, "expressions in a node selector and node affinity", func(p *corev1.Pod, n int) {
			p.Spec.NodeSelector = numberedLabels(n - 1)
			p.Spec.Affinity = requiring(corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{{}}})
		}},
		{5000, "values in node affinity", func(p *corev1.Pod, n int) {
			p.Spec.Affinity = requiring(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Values: make([]string, n)}}})
		}},
		{512, "tolerations", func(p *corev1.Pod, n int) { p.Spec.Tolerations = make([]corev1.Toleration, n) }},
		{1024, "host ports", func(p *corev1.Pod, n int) {
			p.Spec.Containers = []corev1.Container{{Ports: append(slices.Repeat([]corev1.ContainerPort{{HostPort: 80}}, n), corev1.ContainerPort{ContainerPort: 1})}}
		}},
		{64, "resource claims", func(p *corev1.Pod, n int) {
			p.Spec.ResourceClaims = slices.Repeat([]corev1.PodResourceClaim{{ResourceClaimTemplateName: new("t")}}, n)
		}},
		{256, "volume claims and disks", func(p *corev1.Pod, n int) {
			p.Spec.Volumes = make([]corev1.Volume, 1000)
			for i := range n {
				p.Spec.Volumes[i].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fmt.Sprint(i)}
			}
		}},
	} {
		pod := managedPod(nil, nil)
		test.grow(pod, test.limit)
		if within := Pod(pod); within.Constraints != nil {
			assert.Empty(t, within.Constraints.Unsupported, test.what)
		}
		test.grow(pod, test.limit+1)
		past := Pod(pod)
		require.True(t, assert.ObjectsAreEqual(&cluster.Constraints{Unsupported: fmt.Sprint("more than ", test.limit, " ", test.what)}, past.Constraints), test.what)
		assert.Empty(t, past.Labels, test.what)
	}
}

func TestAPodThatCannotBeBlockedKeepsAllThatForbids(t *testing.T) {
	const count = 1500
	for _, spec := range []corev1.PodSpec{{SchedulerName: cluster.SchedulerName, NodeName: "n1"}, {NodeName: "n1"}, {}} {
		spec.Affinity = avoiding(make([]corev1.PodAffinityTerm, count)...)
		spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution = slices.Repeat([]corev1.WeightedPodAffinityTerm{{Weight: 1}}, count)
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: make([]corev1.PodAffinityTerm, count)}
		pod := Pod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: numberedLabels(count)}, Spec: spec})
		require.Equal(t, []int{0, count, count}, []int{len(pod.Constraints.Affinity), len(pod.Constraints.AntiAffinity), len(pod.Labels.Map())})
		assert.False(t, slices.ContainsFunc(pod.Constraints.AntiAffinity, func(term cluster.PodTerm) bool { return term.Weight != 0 }))
		assert.NotEmpty(t, pod.Constraints.Unsupported)
	}
}
