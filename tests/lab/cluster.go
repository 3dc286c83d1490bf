package lab

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// Cluster is one use of a control plane: simulated kubelets run, and each pod's history is recorded.
// Pods are known by name alone, so keep names distinct across namespaces.
type Cluster struct {
	*ControlPlane
	*Recorder

	pods, nodes cache.SharedInformer
	// lifetime ends with Close, which then waits for background.
	lifetime   context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// Open starts the kubelets and the recorder. They run until Close.
func (c *ControlPlane) Open(ctx context.Context) (*Cluster, error) {
	core := c.Client.CoreV1().RESTClient()
	cluster := &Cluster{
		ControlPlane: c, Recorder: &Recorder{histories: map[string][]State{}},
		pods: informer(core, "pods", &corev1.Pod{}), nodes: informer(core, "nodes", &corev1.Node{}),
	}
	cluster.lifetime, cluster.end = context.WithCancel(context.WithoutCancel(ctx))
	cluster.background.Go(func() { cluster.pods.RunWithContext(cluster.lifetime) })
	cluster.background.Go(func() { cluster.nodes.RunWithContext(cluster.lifetime) })
	err := errors.Join(observe(cluster.pods, cluster.record), cluster.startKubelets())
	if err == nil {
		err = Until(ctx, func() error {
			if !cluster.pods.HasSynced() || !cluster.nodes.HasSynced() {
				return errors.New("pods and nodes have not been listed")
			}
			return nil
		})
	}
	if err != nil {
		cluster.Close()
		return nil, err
	}
	return cluster, nil
}

// Close stops the kubelets, the recorder and any cloud. The objects stay until Reset.
func (c *Cluster) Close() {
	c.end()
	c.background.Wait()
}

// Create creates pods, nodes and configurations in order. A configuration replaces the one before.
func (c *Cluster) Create(ctx context.Context, builders ...Builder) error {
	for _, builder := range builders {
		if err := builder.create(ctx, c.ControlPlane); err != nil {
			return err
		}
	}
	return nil
}

// Builder is a pod, a node or a configuration that has been described.
type Builder interface {
	create(context.Context, *ControlPlane) error
}

// Pods returns the pods that exist, as last seen. They must not be changed.
func (c *Cluster) Pods() []*corev1.Pod { return listed[*corev1.Pod](c.pods) }

// Nodes returns the nodes that exist, as last seen. They must not be changed.
func (c *Cluster) Nodes() []*corev1.Node { return listed[*corev1.Node](c.nodes) }

// Delete deletes a pod gracefully, as kubectl does. Its kubelet ends it.
func (c *Cluster) Delete(ctx context.Context, pod *PodBuilder) error {
	return c.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
}

// Finish makes a pod succeed.
func (c *Cluster) Finish(ctx context.Context, pod *PodBuilder) error {
	_, err := c.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType,
		[]byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
	return err
}

func informer(group cache.Getter, resource string, example runtime.Object) cache.SharedInformer {
	source := cache.NewListWatchFromClient(group, resource, metav1.NamespaceAll, fields.Everything())
	list := source.ListWithContextFunc
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		// The API server's cache could still hold what Reset deleted.
		options.ResourceVersion = ""
		return list(ctx, options)
	}
	return cache.NewSharedInformer(cache.ToListWatcherWithWatchListSemantics(source, plainLists{}), example, 0)
}

// plainLists turns streaming lists off, which etcd 3.4 cannot serve.
type plainLists struct{}

func (plainLists) IsWatchListSemanticsUnSupported() bool { return true }

// observe calls handle for each change, in order, from one goroutine.
func observe[T any](informer cache.SharedInformer, handle func(object T, gone bool)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(object.(T), false) },
		UpdateFunc: func(_, object any) { handle(object.(T), false) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			handle(object.(T), true)
		},
	})
	return err
}

func listed[T any](informer cache.SharedInformer) (objects []T) {
	for _, object := range informer.GetStore().List() {
		objects = append(objects, object.(T))
	}
	return objects
}

// insist repeats a write of the simulation until it lands or its object has moved on,
// which lets the simulation ride out a restart of the API server.
func (c *Cluster) insist(write func(context.Context) error) {
	err := Until(c.lifetime, func() error {
		err := write(c.lifetime)
		if apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
			return nil
		}
		return err
	})
	if err != nil && c.lifetime.Err() == nil {
		slog.Error("the lab could not write to its API server", "error", err)
	}
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
