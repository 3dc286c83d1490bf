package scaledown

import (
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/disruption"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

func TestEachAutoscalerHasItsOwnPins(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	started := metav1.NewTime(now.Add(-20 * time.Minute))
	type edit = func(*corev1.Pod)
	owner := func(kind string) edit {
		return func(p *corev1.Pod) { p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Controller: new(true)}} }
	}
	note := func(key, value string) edit { return func(p *corev1.Pod) { p.Annotations[key] = value } }
	guard := func(name string) edit { return func(p *corev1.Pod) { p.Labels = map[string]string{"budget": name} } }
	scratch := func(medium corev1.StorageMedium) edit {
		return func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}}}
		}
	}
	system := func(p *corev1.Pod) { p.Namespace = metav1.NamespaceSystem }
	replicated, spent := owner("ReplicaSet"), Pin{Cause: BudgetSpent, Budget: "spent"}

	var budgets disruption.Budgets
	for key, allowed := range map[string]int32{"web/spent": 0, "kube-system/open": 1, "web/deleted": 0} {
		name := path.Base(key)
		budgets.Set(key, &cluster.DisruptionBudget{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"budget": name}}, Allowed: allowed})
	}
	budgets.Set("web/deleted", nil)

	for name, c := range map[string]struct {
		edits                 []edit
		autoscaler, karpenter Pin
	}{
		"bare":                     {nil, Pin{Cause: NoController}, Pin{}},
		"custom owner":             {[]edit{owner("Workflow")}, Pin{Cause: NoController}, Pin{}},
		"replicated":               {[]edit{replicated}, Pin{}, Pin{}},
		"DaemonSet":                {[]edit{owner("DaemonSet"), guard("spent")}, Pin{}, Pin{}},
		"expendable":               {[]edit{guard("spent"), func(p *corev1.Pod) { p.Spec.Priority = new(int32(-11)) }}, Pin{}, spent},
		"unsafe":                   {[]edit{replicated, note(cluster.SafeToEvictAnnotation, "false")}, Pin{Cause: NotSafeToEvict}, Pin{}},
		"safe":                     {[]edit{scratch(""), note(cluster.SafeToEvictAnnotation, "true")}, Pin{}, Pin{}},
		"safe, budget spent":       {[]edit{guard("spent"), note(cluster.SafeToEvictAnnotation, "true")}, spent, spent},
		"on completion":            {[]edit{owner("Job"), note(cluster.SafeToEvictAnnotation, "on-completion")}, Pin{Cause: OnCompletion}, Pin{}},
		"on completion, system":    {[]edit{replicated, system, guard("open"), note(cluster.SafeToEvictAnnotation, "on-completion")}, Pin{Cause: OnCompletion}, Pin{}},
		"on completion, DaemonSet": {[]edit{owner("DaemonSet"), note(cluster.SafeToEvictAnnotation, "on-completion")}, Pin{}, Pin{}},
		"budget deleted":           {[]edit{replicated, guard("deleted")}, Pin{}, Pin{}},
		"disk":                     {[]edit{replicated, scratch("")}, Pin{Cause: LocalStorage}, Pin{}},
		"memory":                   {[]edit{replicated, scratch(corev1.StorageMediumMemory)}, Pin{}, Pin{}},
		"disposable disk":          {[]edit{replicated, scratch(""), note(cluster.DisposableVolumesAnnotation, "cache,tmp")}, Pin{}, Pin{}},
		"system":                   {[]edit{replicated, system}, Pin{Cause: SystemPod, Until: now.Add(40 * time.Minute)}, Pin{}},
		"system, with budget":      {[]edit{replicated, system, guard("open")}, Pin{}, Pin{}},
		"do not disrupt":           {[]edit{replicated, note(cluster.DoNotDisruptAnnotation, "true")}, Pin{}, Pin{Cause: DoNotDisrupt}},
		"not yet":                  {[]edit{replicated, note(cluster.DoNotDisruptAnnotation, "30m")}, Pin{}, Pin{Cause: DoNotDisrupt, Until: now.Add(10 * time.Minute)}},
		"no longer":                {[]edit{replicated, note(cluster.DoNotDisruptAnnotation, "10m")}, Pin{}, Pin{}},
		"nonsense":                 {[]edit{replicated, note(cluster.DoNotDisruptAnnotation, "please")}, Pin{}, Pin{}},
	} {
		object := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "web", CreationTimestamp: started, Annotations: map[string]string{}},
			Spec:       corev1.PodSpec{NodeName: "n"}, Status: corev1.PodStatus{StartTime: &started},
		}
		for _, edit := range c.edits {
			edit(object)
		}
		pod := trim.Pod(object)
		assert.Equal(t, c.autoscaler, ClusterAutoscaler.Pin(pod, &budgets, now), name)
		assert.Equal(t, c.karpenter, Karpenter.Pin(pod, &budgets, now), name)
	}
}

func TestOnlyTheGPUsThatClusterAutoscalerKnowsReplaceCPUAndMemory(t *testing.T) {
	type amounts = map[string]int64
	const gpu, mig, eni = "nvidia.com/gpu", "nvidia.com/mig-1g.5gb", "vpc.amazonaws.com/pod-eni"
	for name, c := range map[string]struct {
		has, used amounts
		label     string
		busy      bool
	}{
		"busy cores, free interfaces": {amounts{eni: 9}, amounts{"cpu": 7000}, "", true},
		"free cores, busy interfaces": {amounts{eni: 9}, amounts{"cpu": 1000, eni: 8}, "", false},
		"busy cores, a free GPU":      {amounts{gpu: 1}, amounts{"cpu": 7000}, "", false},
		"a busy GPU, free interfaces": {amounts{gpu: 2, eni: 9}, amounts{gpu: 1}, "", true},
		"another vendor's GPU":        {amounts{gpu: 0, "amd.com/gpu": 2}, amounts{"amd.com/gpu": 1}, "cluster-api/accelerator", true},
		"busy cores, free slices":     {amounts{gpu: 0, mig: 7}, amounts{"cpu": 7000}, "", true},
		"a GPU label and only slices": {amounts{mig: 7}, amounts{"cpu": 7000, mig: 7}, "k8s.amazonaws.com/accelerator", false},
	} {
		c.has["cpu"] = 8000
		node := &cluster.Node{Allocatable: resources.FromMap(c.has), Labels: map[string]string{c.label: "a100"}}
		assert.Equal(t, c.busy, ClusterAutoscaler.TooBusy(node, []*cluster.Pod{{Requests: resources.FromMap(c.used)}}), name)
	}
}
