package core

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/placement"
)

// writeVolume pre-binds a volume to a claim, or tells the claim's provisioner the node.
// It may be repeated. Where someone else got there first, its error counts as a refusal.
func writeVolume(ctx context.Context, client kubernetes.Interface, w placement.VolumeWrite) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		claim, err := client.CoreV1().PersistentVolumeClaims(w.Namespace).Get(ctx, w.Claim, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err), err == nil && string(claim.UID) != w.ClaimUID:
			return overtaken("the volume claim %q was deleted", w.Claim)
		case err != nil:
			return err
		case claim.Spec.VolumeName != "":
			// Whether that volume will do is judged once the watcher shows it.
			return nil
		case w.Volume != "":
			return preBindVolume(ctx, client, claim, w)
		}
		switch selected := claim.Annotations[cluster.SelectedNodeAnnotation]; selected {
		case w.Node:
			return nil
		case "":
			return selectNode(ctx, client, claim, &w.Node)
		default:
			return overtaken("the volume claim %q is being provisioned for the node %q", w.Claim, selected)
		}
	})
}

// undoVolume takes the write's node off a claim that is still unbound. A pre-bound volume is
// left alone, since the volume controller may be completing its binding.
func undoVolume(ctx context.Context, client kubernetes.Interface, w placement.VolumeWrite) error {
	if w.Volume != "" {
		return nil
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		claim, err := client.CoreV1().PersistentVolumeClaims(w.Namespace).Get(ctx, w.Claim, metav1.GetOptions{})
		if err != nil || string(claim.UID) != w.ClaimUID || claim.Spec.VolumeName != "" || claim.Annotations[cluster.SelectedNodeAnnotation] != w.Node {
			return err
		}
		return selectNode(ctx, client, claim, nil)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// selectNode removes the annotation if node is nil.
func selectNode(ctx context.Context, client kubernetes.Interface, claim *corev1.PersistentVolumeClaim, node *string) error {
	patch, err := json.Marshal(map[string]any{"metadata": guardedMetadata(claim, map[string]*string{cluster.SelectedNodeAnnotation: node})})
	if err != nil {
		return err
	}
	_, err = client.CoreV1().PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func preBindVolume(ctx context.Context, client kubernetes.Interface, claim *corev1.PersistentVolumeClaim, w placement.VolumeWrite) error {
	volume, err := client.CoreV1().PersistentVolumes().Get(ctx, w.Volume, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && string(volume.UID) != w.VolumeUID {
		return overtaken("the volume %q was deleted", w.Volume)
	}
	if err != nil {
		return err
	}
	annotations := map[string]*string{}
	switch ref := volume.Spec.ClaimRef; {
	case ref == nil:
		// This lets the controller free the volume again. It must not do that to a reference that a person wrote.
		annotations[cluster.BoundByControllerAnnotation] = new("yes")
	case ref.Namespace != claim.Namespace || ref.Name != claim.Name || ref.UID != "" && ref.UID != claim.UID:
		return overtaken("the volume %q was taken by another claim", w.Volume)
	case ref.UID == claim.UID:
		return nil
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": guardedMetadata(volume, annotations),
		"spec": map[string]any{"claimRef": corev1.ObjectReference{
			APIVersion: "v1", Kind: "PersistentVolumeClaim",
			Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID, ResourceVersion: claim.ResourceVersion,
		}},
	})
	if err != nil {
		return err
	}
	_, err = client.CoreV1().PersistentVolumes().Patch(ctx, volume.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// guardedMetadata makes a patch apply only to the object as it was read.
func guardedMetadata(object metav1.Object, annotations map[string]*string) map[string]any {
	return map[string]any{"uid": object.GetUID(), "resourceVersion": object.GetResourceVersion(), "annotations": annotations}
}

// overtaken is a failed precondition, which unlike a conflict is not worth a retry.
func overtaken(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusPreconditionFailed, Message: fmt.Sprintf(format, args...),
	}}
}
