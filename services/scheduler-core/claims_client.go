package core

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/schemas"
)

// claimClient makes the requests about one claim. The typed clients cannot tell the server a deadline.
type claimClient struct {
	client          kubernetes.Interface
	namespace, name string
}

// fields is a part of a patch.
type fields = map[string]any

// bounded keeps a request from landing after the deadline of ctx. It is sent once, since the answer to a second try would say nothing of the first.
func bounded(ctx context.Context, request *rest.Request) *rest.Request {
	if deadline, has := ctx.Deadline(); has {
		request = request.Timeout(max(time.Until(deadline), time.Millisecond))
	}
	return request.UseProtobufAsDefault().MaxRetries(0)
}

func (c claimClient) api() rest.Interface { return c.client.ResourceV1().RESTClient() }

func (c claimClient) send(ctx context.Context, request *rest.Request) (*resourcev1.ResourceClaim, error) {
	claim := new(resourcev1.ResourceClaim)
	return claim, bounded(ctx, request).Namespace(c.namespace).Resource("resourceclaims").Do(ctx).Into(claim)
}

func (c claimClient) get(ctx context.Context) (*resourcev1.ResourceClaim, error) {
	return c.send(ctx, c.api().Get().Name(c.name))
}

func (c claimClient) create(ctx context.Context, claim *resourcev1.ResourceClaim) (*resourcev1.ResourceClaim, error) {
	return c.send(ctx, c.api().Post().UseProtobufAsDefault().Body(claim))
}

func (c claimClient) updateStatus(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	// The server keeps its own where none are sent, and they are half of the bytes.
	claim.ManagedFields = nil
	_, err := c.send(ctx, c.api().Put().UseProtobufAsDefault().Name(c.name).SubResource("status").Body(claim))
	return err
}

func (c claimClient) patch(ctx context.Context, form types.PatchType, patch any, subresource ...string) (*resourcev1.ResourceClaim, error) {
	body, _ := json.Marshal(patch) // plain data, which cannot fail to encode
	return c.send(ctx, c.api().Patch(form).Name(c.name).SubResource(subresource...).Body(body))
}

// protectUntouched adds the finalizer without a read. For a claim that has a finalizer or an allocation, the server calls the patch invalid.
func (c claimClient) protectUntouched(ctx context.Context, uid string) (*resourcev1.ResourceClaim, error) {
	return c.patch(ctx, types.JSONPatchType, []fields{
		{"op": "test", "path": "/metadata/uid", "value": uid},
		{"op": "test", "path": "/metadata/finalizers", "value": nil},
		{"op": "test", "path": "/status/allocation", "value": nil},
		{"op": "add", "path": "/metadata/finalizers", "value": []string{resourcev1.Finalizer}},
	})
}

func (c claimClient) setFinalizers(ctx context.Context, seen metav1.Object, finalizers []string) (*resourcev1.ResourceClaim, error) {
	metadata := asSeen(seen)
	metadata["finalizers"] = finalizers
	return c.patch(ctx, types.MergePatchType, fields{"metadata": metadata})
}

func (c claimClient) clearStatus(ctx context.Context, seen metav1.Object) (*resourcev1.ResourceClaim, error) {
	return c.patch(ctx, types.MergePatchType, fields{"metadata": asSeen(seen), "status": fields{"allocation": nil, "reservedFor": nil, "devices": nil}}, "status")
}

// remove deletes a claim if it is still as it was read, and does not wait for a controller to take the finalizer off.
func (c claimClient) remove(ctx context.Context, claim *resourcev1.ResourceClaim) (err error) {
	if at := slices.Index(claim.Finalizers, resourcev1.Finalizer); at >= 0 {
		claim, err = c.setFinalizers(ctx, claim, slices.Delete(claim.Finalizers, at, at+1))
	}
	if err == nil && claim.DeletionTimestamp == nil {
		options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion}}
		err = bounded(ctx, c.api().Delete()).Namespace(c.namespace).Resource("resourceclaims").Name(c.name).Body(options).Do(ctx).Error()
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c claimClient) sendToPod(ctx context.Context, name string, request *rest.Request) (*corev1.Pod, error) {
	pod := new(corev1.Pod)
	return pod, bounded(ctx, request).Namespace(c.namespace).Resource("pods").Name(name).SubResource("status").Do(ctx).Into(pod)
}

// getPod returns nil for a pod that is gone.
func (c claimClient) getPod(ctx context.Context, ref schemas.Pod) (*corev1.Pod, error) {
	pod, err := c.sendToPod(ctx, ref.Name, c.client.CoreV1().RESTClient().Get())
	if apierrors.IsNotFound(err) || err == nil && string(pod.UID) != ref.UID {
		return nil, nil
	}
	return pod, err
}

// setPodStatus writes extendedResourceClaimStatus, or removes it if status is nil. The metadata guards the patch.
func (c claimClient) setPodStatus(ctx context.Context, name string, metadata fields, status *corev1.PodExtendedResourceClaimStatus) (*corev1.Pod, error) {
	body, _ := json.Marshal(fields{"metadata": metadata, "status": fields{"extendedResourceClaimStatus": status}}) // plain data, which cannot fail to encode
	return c.sendToPod(ctx, name, c.client.CoreV1().RESTClient().Patch(types.MergePatchType).Body(body))
}

// asSeen is the metadata with which a patch conflicts unless the object is unchanged.
func asSeen(object metav1.Object) fields {
	return fields{"uid": object.GetUID(), "resourceVersion": object.GetResourceVersion()}
}

func (c claimClient) deleted() error { return overtaken("the resource claim %q was deleted", c.name) }

func (c claimClient) changed() error { return overtaken("the resource claim %q has changed", c.name) }
