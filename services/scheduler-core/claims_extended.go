package core

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// writeExtendedClaim makes the claim for a pod's extended resources, and tells the kubelet through the pod's status which container gets what.
func writeExtendedClaim(ctx context.Context, c claimClient, ref schemas.Pod, w cluster.ClaimWrite) error {
	pod, err := c.getPod(ctx, ref)
	if err != nil {
		return err
	}
	if pod == nil {
		return overtaken("the pod was deleted")
	}
	plan := planExtendedClaim(&pod.Spec, w.Extended)
	// A bind that is repeated may have landed, and its pod may even have ended and lost its claim.
	w.Allocated = w.Allocated || pod.Spec.NodeName != ""
	if !w.Allocated {
		if w.Allocation, err = plan.shareOut(w.Allocation); err != nil {
			return overtaken("%v", err)
		}
	}
	err = retry.OnError(claimBackoff, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, func() error {
		claim, err := obtainExtendedClaim(ctx, c, pod, plan.requests, !w.Allocated)
		if err == nil {
			err = reserveClaim(ctx, c, claim, ref, w)
		}
		if apierrors.IsNotFound(err) {
			return c.deleted()
		}
		return err
	})
	status := &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: c.name, RequestMappings: plan.mappings}
	if err != nil || equality.Semantic.DeepEqual(pod.Status.ExtendedResourceClaimStatus, status) {
		return err
	}
	patched, err := c.setPodStatus(ctx, pod.Name, fields{"uid": pod.UID}, status)
	if err == nil && patched.Status.ExtendedResourceClaimStatus == nil {
		err = overtaken("the API server drops the pod's status.extendedResourceClaimStatus, so its feature gate DRAExtendedResource is off")
	}
	if service.ResultOf(err) == state.Refused && !w.Allocated {
		return withdrawExtendedClaim(ctx, c, pod, err)
	}
	return err
}

// obtainExtendedClaim returns the pod's claim. If mayCreate, one that is missing, or that is unallocated and of no use, is made afresh.
func obtainExtendedClaim(ctx context.Context, c claimClient, pod *corev1.Pod, requests []resourcev1.DeviceRequest, mayCreate bool) (*resourcev1.ResourceClaim, error) {
	wanted := &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.namespace, Name: c.name, Finalizers: []string{resourcev1.Finalizer},
			Annotations:     map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
		},
		Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}},
	}
	var createErr error
	if mayCreate {
		// A ResourceQuota that is full forbids even a claim that exists.
		var created *resourcev1.ResourceClaim
		if created, createErr = c.create(ctx, wanted); !apierrors.IsAlreadyExists(createErr) && !apierrors.IsForbidden(createErr) {
			return created, createErr
		}
	}
	claim, err := c.get(ctx)
	switch {
	case mayCreate && apierrors.IsNotFound(err):
		return nil, createErr
	case err != nil:
		return nil, err
	case !metav1.IsControlledBy(claim, pod):
		return nil, overtaken("the resource claim %q exists, and was not made for this pod", c.name)
	case !mayCreate || claim.Status.Allocation != nil:
		return claim, nil
	case claim.DeletionTimestamp != nil && !slices.Contains(claim.Finalizers, resourcev1.Finalizer):
		return claim, nil // Someone else's finalizer holds the name, so it is refused as being deleted.
	case claim.DeletionTimestamp == nil && equality.Semantic.DeepEqual(claim.Spec, wanted.Spec):
		return claim, nil
	}
	if err := c.remove(ctx, claim); err != nil {
		return nil, err
	}
	return c.create(ctx, wanted)
}

// withdrawExtendedClaim returns the refusal only once the claim's devices are free again, as a refusal promises.
func withdrawExtendedClaim(ctx context.Context, c claimClient, pod *corev1.Pod, refusal error) error {
	claim, err := c.get(ctx)
	if err == nil && metav1.IsControlledBy(claim, pod) {
		if claim, err = c.clearStatus(ctx, claim); err == nil {
			_ = c.remove(ctx, claim) // If it stays, it holds nothing and goes with its pod.
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("%s, and the resource claim %q could not be released: %s", refusal.Error(), c.name, err.Error())
	}
	return refusal
}

// detachExtendedClaim takes a claim off the status of its pod, unless the claim has changed or the pod is bound. A kubelet would look for it on any node.
func detachExtendedClaim(ctx context.Context, c claimClient, ref schemas.Pod, seen metav1.Object) error {
	claim, err := c.get(ctx)
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case claim.UID != seen.GetUID() || claim.ResourceVersion != seen.GetResourceVersion():
		return c.changed()
	}
	return retry.RetryOnConflict(claimBackoff, func() error {
		pod, err := c.getPod(ctx, ref)
		switch {
		case err != nil || pod == nil || pod.Status.ExtendedResourceClaimStatus == nil || pod.Status.ExtendedResourceClaimStatus.ResourceClaimName != c.name:
			return err
		case pod.Spec.NodeName != "":
			return overtaken("the pod of the resource claim %q was bound", c.name)
		}
		_, err = c.setPodStatus(ctx, pod.Name, asSeen(pod), nil)
		return err
	})
}
