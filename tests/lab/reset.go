package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
)

const resetWorkers = 8

type object struct {
	metav1.ObjectMeta
	resource schema.GroupVersionResource
}

// furnish adds what every use of the control plane needs, and takes that as the state to reset to.
func (c *ControlPlane) furnish(ctx context.Context) error {
	// The API server makes its own namespaces in the background.
	for _, name := range []string{Namespace, metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		if err := c.createNamespace(ctx, name); err != nil {
			return err
		}
	}
	if err := c.permitAll(ctx); err != nil {
		return err
	}
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	objects, err := c.additions(ctx, client)
	c.pristine = map[types.UID]bool{}
	for _, o := range objects {
		c.pristine[o.UID] = true
	}
	return err
}

// Reset deletes every object, of any kind, that was created since Start. It also restores
// Scheduler's permissions and empties the audit log. Stop whatever writes to the cluster first.
func (c *ControlPlane) Reset(ctx context.Context) error {
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	err = Until(ctx, func() error {
		objects, err := c.additions(ctx, client)
		if err != nil || len(objects) == 0 {
			return err
		}
		failures := make([]error, len(objects))
		workqueue.ParallelizeUntil(ctx, resetWorkers, len(objects), func(i int) {
			if err := c.erase(ctx, client, objects[i]); !apierrors.IsNotFound(err) {
				failures[i] = err
			}
		})
		return errors.Join(append(failures, fmt.Errorf("%s %s is still there", objects[0].resource.Resource, objects[0].Name))...)
	})
	if err != nil {
		return fmt.Errorf("resetting the control plane: %w", err)
	}
	return errors.Join(c.permitAll(ctx), c.forgetWrites())
}

func (c *ControlPlane) permitAll(ctx context.Context) error {
	for _, p := range permissions {
		if err := c.Permit(ctx, p.resource, true); err != nil {
			return err
		}
	}
	return nil
}

// additions lists the objects that are not pristine, but for those that the API server keeps for itself.
func (c *ControlPlane) additions(ctx context.Context, client metadata.Interface) ([]object, error) {
	lists, err := discovery.ServerPreferredResources(c.Client.Discovery())
	if err != nil {
		return nil, err
	}
	deletable := discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists)
	kinds, err := discovery.GroupVersionResources(deletable)
	if err != nil {
		return nil, err
	}
	resources := slices.Collect(maps.Keys(kinds))
	found, failures := make([][]object, len(resources)), make([]error, len(resources))
	workqueue.ParallelizeUntil(ctx, resetWorkers, len(resources), func(i int) {
		list, err := client.Resource(resources[i]).List(ctx, metav1.ListOptions{})
		if failures[i] = err; err != nil {
			return
		}
		for _, item := range list.Items {
			if !c.pristine[item.UID] && !keptByAPIServer(item.ObjectMeta) {
				found[i] = append(found[i], object{item.ObjectMeta, resources[i]})
			}
		}
	})
	return slices.Concat(found...), errors.Join(append(failures, ctx.Err())...)
}

func keptByAPIServer(meta metav1.ObjectMeta) bool {
	return slices.ContainsFunc(meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		// It also writes the status of objects that are not its own.
		return entry.Manager == "kube-apiserver" && entry.Subresource == ""
	})
}

// erase also does what the absent controllers would: it lifts finalizers.
func (c *ControlPlane) erase(ctx context.Context, client metadata.Interface, o object) error {
	resource := client.Resource(o.resource).Namespace(o.Namespace)
	if len(o.Finalizers) > 0 {
		if _, err := resource.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	if o.resource.Resource == "namespaces" {
		if _, err := c.Client.CoreV1().Namespaces().Finalize(ctx, &corev1.Namespace{ObjectMeta: o.ObjectMeta}, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return resource.Delete(ctx, o.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

func (c *ControlPlane) createNamespace(ctx context.Context, name string) error {
	_, err := c.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
