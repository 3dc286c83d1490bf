package warm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// maxExisting is more pods than a workload makes in the second before a request.
const maxExisting = 200

// workloadKinds holds kubectl's spellings.
var workloadKinds = map[string]string{
	"deployment": "deployment", "deployments": "deployment", "deploy": "deployment",
	"statefulset": "statefulset", "statefulsets": "statefulset", "sts": "statefulset",
	"pod": "pod", "pods": "pod", "po": "pod",
}

// instanceLabels differ between a pod and its successor.
var instanceLabels = []string{
	appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
}

// workloadRef is the value of --like.
type workloadRef struct{ kind, namespace, name string }

func parseWorkload(text string, flags *cli.Cluster) (w workloadRef, err error) {
	kind, name, _ := strings.Cut(text, "/")
	w.kind, w.name = workloadKinds[strings.TrimSuffix(strings.ToLower(kind), ".apps")], name
	if w.kind == "" || name == "" {
		return w, fmt.Errorf("--like is %q: want deployment/NAME, statefulset/NAME or pod/NAME", text)
	}
	w.namespace, err = flags.Namespace()
	return w, err
}

// template returns what the workload's next pod will be made from. The selector may be empty.
func (w workloadRef) template(ctx context.Context, client kubernetes.Interface) (*corev1.PodTemplateSpec, *metav1.LabelSelector, error) {
	switch w.kind {
	case "deployment":
		object, err := client.AppsV1().Deployments(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
		if err != nil {
			return nil, nil, err
		}
		return &object.Spec.Template, object.Spec.Selector, nil
	case "statefulset":
		object, err := client.AppsV1().StatefulSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
		if err != nil {
			return nil, nil, err
		}
		return &object.Spec.Template, object.Spec.Selector, nil
	default:
		pod, err := client.CoreV1().Pods(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
		if err != nil {
			return nil, nil, err
		}
		shared := maps.Clone(pod.Labels)
		maps.DeleteFunc(shared, func(key, _ string) bool { return slices.Contains(instanceLabels, key) })
		return &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, &metav1.LabelSelector{MatchLabels: shared}, nil
	}
}

// spec describes a seat for the workload's next pod, and warns of what a seat cannot imitate.
func (w workloadRef) spec(ctx context.Context, client kubernetes.Interface, rules queueRules, notes *cli.Printer) (spec cluster.WarmSpec, err error) {
	template, selector, err := w.template(ctx, client)
	if apierrors.IsNotFound(err) {
		return spec, fmt.Errorf("there is no %s %q in namespace %s: name its namespace with -n", w.kind, w.name, w.namespace)
	}
	if err != nil {
		return spec, kubeError(err)
	}
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = w.namespace
	managed := pod.Spec.SchedulerName == cluster.SchedulerName
	if !managed {
		notes.Line("Warning: %s/%s is not scheduled by Tidemark, so it gets a seat only if its priority is above that of the placeholders.", w.kind, w.name)
	}
	spec = seatLike(pod)
	trimmed := trim.Pod(pod)
	if managed {
		spec.Queue = rules.queueOf(ctx, trimmed)
	}
	if needs := trimmed.Constraints; needs != nil && len(needs.Ports)+len(needs.Affinity)+len(needs.AntiAffinity)+len(needs.Spread)+len(needs.Claims) > 0 {
		notes.Line("Warning: a seat has no volumes, host ports, pod affinity or spread, so it may be on a node that %s/%s cannot use. --pool narrows it.", w.kind, w.name)
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return spec, nil
	}

	spec.Like = &cluster.Workload{Name: w.kind + "/" + w.name, Namespace: w.namespace, Selector: selector}
	pods, err := client.CoreV1().Pods(w.namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	if err != nil {
		return spec, kubeError(err)
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	charged := ""
	for _, pod := range pods.Items[:min(len(pods.Items), maxExisting)] {
		spec.Like.Existing = append(spec.Like.Existing, string(pod.UID))
		if charged == "" && pod.Spec.NodeName != "" {
			charged = pod.Annotations[cluster.ChargedQueueAnnotation]
		}
	}
	// A template does not show what admission adds to its pods.
	if charged != "" {
		spec.Queue = charged
	}
	return spec, nil
}

// seatLike changes the pod as the API server would on creating it.
func seatLike(pod *corev1.Pod) cluster.WarmSpec {
	spec := cluster.WarmSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if pod.Spec.Affinity != nil {
		spec.NodeAffinity = pod.Spec.Affinity.NodeAffinity
	}
	trim.DefaultRequests(&pod.Spec)
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			if image := containers[i].Image; !slices.Contains(spec.Images, image) && len(spec.Images) < cluster.MaxWarmImages {
				spec.Images = append(spec.Images, image)
			}
		}
	}
	// Only a pod that Tidemark has yet to place is trimmed with all that it asks for.
	pod.Spec.SchedulerName, pod.Spec.NodeName = cluster.SchedulerName, ""
	trimmed := trim.Pod(pod)
	spec.Queue = trimmed.Wanted.Queue
	spec.Requests = slices.DeleteFunc(trimmed.Requests, func(amount resources.Amount) bool { return amount.Name == resources.Pods })
	return spec
}
