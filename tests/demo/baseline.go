package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const baselineDescription = `The baseline is a small scheduler written for this demo (tests/demo/baseline.go), not a released one.
It enforces the same queue maxima and places pods oldest first on the first node with room,
but it marks every pod that is left waiting. The autoscaler is the same.`

const markPatch = `{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}}`

func (s *stage) startBaseline() error {
	client, err := kubernetes.NewForConfig(s.cluster.ConfigFor(lab.Scheduler))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(s.ctx)
	failure := make(chan error, 1)
	go func() {
		var err error
		for ; err == nil; time.Sleep(50 * time.Millisecond) {
			err = scheduleOnce(ctx, client, s.story.quotas)
		}
		if ctx.Err() != nil {
			err = nil
		}
		failure <- err
	}()
	s.cleanups = append(s.cleanups, func() {
		stop()
		s.err = cmp.Or(<-failure, s.err)
	})
	return nil
}

// scheduleOnce reads CPU and node selectors alone, which is all that the compared stories need.
func scheduleOnce(ctx context.Context, client kubernetes.Interface, quotas map[string]int) error {
	pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	onNode, inQueue := map[string]int64{}, map[string]int64{}
	charge := func(pod corev1.Pod, node string) {
		onNode[node] += coresOf(pod)
		inQueue[queueOf(pod)] += coresOf(pod)
	}
	var waiting []corev1.Pod
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == "" {
			waiting = append(waiting, pod)
		} else {
			charge(pod, pod.Spec.NodeName)
		}
	}
	slices.SortStableFunc(waiting, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })

	for _, pod := range waiting {
		at := slices.IndexFunc(nodes.Items, func(node corev1.Node) bool {
			selected := labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels))
			return selected && onNode[node.Name]+coresOf(pod) <= node.Status.Allocatable.Cpu().Value()
		})
		api := client.CoreV1().Pods(pod.Namespace)
		if at >= 0 && inQueue[queueOf(pod)]+coresOf(pod) <= int64(quotas[queueOf(pod)]) {
			target := corev1.ObjectReference{Kind: "Node", Name: nodes.Items[at].Name}
			charge(pod, target.Name)
			err = api.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: target}, metav1.CreateOptions{})
		} else if lab.StateOf(&pod) != lab.Marked {
			_, err = api.Patch(ctx, pod.Name, types.StrategicMergePatchType, []byte(markPatch), metav1.PatchOptions{}, "status")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func coresOf(pod corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() }

func queueOf(pod corev1.Pod) string { return strings.TrimPrefix(pod.Labels[lab.QueueLabel], "root.") }
