package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Object is a Kubernetes object of any built-in kind.
type Object interface {
	runtime.Object
	metav1.Object
}

// Raw lets Create take an object that has no builder. See Add.
func Raw(object Object) Builder { return raw{object} }

type raw struct{ object Object }

func (r raw) create(ctx context.Context, plane *ControlPlane) error { return plane.Add(ctx, r.object) }

// Add creates an object, notes its UID in it, and writes its status, as the absent controllers would have.
func (c *ControlPlane) Add(ctx context.Context, object Object) error {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	prefix := "/apis"
	if resource.Group == corev1.GroupName {
		prefix = "/api"
	}
	address := func(request *rest.Request) *rest.Request {
		return request.AbsPath(prefix, resource.Group, resource.Version).
			NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").Resource(resource.Resource)
	}
	client, created := c.Client.CoreV1().RESTClient(), object.DeepCopyObject().(Object)
	if err := address(client.Post()).Body(object).Do(ctx).Into(created); err != nil {
		return fmt.Errorf("creating %s %s: %w", resource.Resource, object.GetName(), err)
	}
	object.SetUID(created.GetUID())

	// Only a node keeps the status that it was created with.
	status := reflect.ValueOf(object).Elem().FieldByName("Status")
	if !status.IsValid() || status.IsZero() || resource.Resource == "nodes" {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"status": status.Interface()})
	if err != nil {
		return err
	}
	return address(client.Patch(types.MergePatchType)).Name(object.GetName()).SubResource("status").Body(patch).Do(ctx).Error()
}
