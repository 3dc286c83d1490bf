package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Annotations that steer a pod's kubelet. Each holds a duration such as "30s".
const (
	// RunForAnnotation makes a pod succeed this long after it starts.
	RunForAnnotation = "lab.tidemark.dev/run-for"
	// StopAfterAnnotation keeps a deleted pod terminating this long, whatever its grace period.
	StopAfterAnnotation = "lab.tidemark.dev/stop-after"
)

const (
	refusalReason  = "OutOfResources"
	kubeletWriters = 4
)

// kubelets plays the kubelet of every node. It admits pods in the order of the watch,
// and writes in the background.
type kubelets struct {
	cluster *Cluster
	used    map[string]resources.List
	pods    map[types.UID]*admission
	writers chan struct{}
}

type admission struct {
	// held is what the pod takes of its node: nothing once it has finished or was refused.
	held     resources.List
	stopping bool
}

func (c *Cluster) startKubelets() error {
	k := &kubelets{cluster: c, used: map[string]resources.List{}, pods: map[types.UID]*admission{}, writers: make(chan struct{}, kubeletWriters)}
	return observe(c.pods, k.observe)
}

func (k *kubelets) observe(pod *corev1.Pod, gone bool) {
	node := pod.Spec.NodeName
	if node == "" {
		return
	}
	known := k.pods[pod.UID]
	if known == nil {
		known = &admission{}
		k.pods[pod.UID] = known
		if !gone && !finished(pod) {
			known.held = k.admit(pod)
		}
	}
	if gone || finished(pod) {
		k.used[node], known.held = k.used[node].Minus(known.held), nil
	}
	if gone {
		delete(k.pods, pod.UID)
	} else if pod.DeletionTimestamp != nil && !known.stopping {
		known.stopping = true
		delay, _ := time.ParseDuration(pod.Annotations[StopAfterAnnotation]) // absent means at once
		k.after(delay, func(ctx context.Context) error {
			return k.cluster.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
				metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		})
	}
}

// admit starts or refuses a pod, and returns what it takes of its node.
func (k *kubelets) admit(pod *corev1.Pod) resources.List {
	node := k.node(pod.Spec.NodeName)
	if node == nil {
		return nil
	}
	requests := slices.DeleteFunc(readPod(pod).Requests, func(amount resources.Amount) bool { return claimedFor(pod, amount.Name) })
	if !requests.FitsIn(resources.FromKubernetes(node.Status.Allocatable).Minus(k.used[node.Name])) {
		k.after(0, k.setPhase(pod, corev1.PodFailed, refusalReason))
		return nil
	}
	k.used[node.Name] = k.used[node.Name].Plus(requests)
	k.after(0, func(ctx context.Context) error {
		reserved, err := k.hasItsClaims(ctx, pod)
		if err != nil {
			return err
		}
		if !reserved {
			return k.setPhase(pod, corev1.PodFailed, refusalReason)(ctx)
		}
		err = k.setPhase(pod, corev1.PodRunning, "")(ctx)
		if lifetime, parseErr := time.ParseDuration(pod.Annotations[RunForAnnotation]); err == nil && parseErr == nil {
			k.after(lifetime, k.setPhase(pod, corev1.PodSucceeded, ""))
		}
		return err
	})
	return requests
}

// claimedFor reports whether a claim stands for one of a pod's extended resources, which the node then need not advertise.
func claimedFor(pod *corev1.Pod, resource string) bool {
	status := pod.Status.ExtendedResourceClaimStatus
	return status != nil && slices.ContainsFunc(status.RequestMappings, func(m corev1.ContainerExtendedResourceRequest) bool { return m.ResourceName == resource })
}

// hasItsClaims is stricter than a real kubelet, which would wait for them.
func (k *kubelets) hasItsClaims(ctx context.Context, pod *corev1.Pod) (bool, error) {
	for _, name := range ClaimNames(pod) {
		claim, err := k.cluster.Client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		if err != nil || !ReservedFor(claim, pod) {
			return false, err
		}
	}
	return true, nil
}

// node returns nil if there is no such node, and so no kubelet.
func (k *kubelets) node(name string) (node *corev1.Node) {
	if cached, found, _ := k.cluster.nodes.GetStore().GetByKey(name); found {
		return cached.(*corev1.Node)
	}
	k.cluster.insist(func(ctx context.Context) error {
		fetched, err := k.cluster.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			node = fetched
		}
		return err
	})
	return node
}

// setPhase moves a pod on by one phase. It has no effect on a pod that was replaced or has moved on already.
func (k *kubelets) setPhase(pod *corev1.Pod, phase corev1.PodPhase, reason string) func(context.Context) error {
	from := corev1.PodPending
	if phase == corev1.PodSucceeded {
		from = corev1.PodRunning
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":"/status/phase","value":%q},
		{"op":"add","path":"/status/phase","value":%q},{"op":"add","path":"/status/reason","value":%q}]`, pod.UID, from, phase, reason)
	return func(ctx context.Context) error {
		_, err := k.cluster.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
		return err
	}
}

func (k *kubelets) after(delay time.Duration, write func(context.Context) error) {
	k.cluster.background.Go(func() {
		select {
		case <-k.cluster.lifetime.Done():
		case <-time.After(delay):
			k.writers <- struct{}{}
			k.cluster.insist(write)
			<-k.writers
		}
	})
}
