package lab

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// Driver is the CSI driver of the lab's volumes.
	Driver = "disk.lab.tidemark.dev"
	// SelectedNodeAnnotation on a claim is how a scheduler asks the provisioner for a volume.
	SelectedNodeAnnotation = "volume.kubernetes.io/selected-node"
	// BindCompletedAnnotation on a claim is how the volume controller says that it is bound.
	BindCompletedAnnotation = "pv.kubernetes.io/bind-completed"
)

// Gibibytes is an amount of storage.
func Gibibytes(count int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(fmt.Sprint(count, "Gi"))}
}

// StorageClass describes a class whose volumes Driver makes for their first consumer.
func StorageClass(name string) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: Driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

// Claim describes an unbound claim for 2 GiB in the default namespace.
func Claim(name, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: Gibibytes(2)},
		},
	}
}

// Volume describes an available volume of 2 GiB that every node can reach.
func Volume(name, class string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Capacity: Gibibytes(2),
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: name}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	}
}

// Mount gives the pod a volume from a claim.
func (p *PodBuilder) Mount(claim string) *PodBuilder {
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{
		Name:         fmt.Sprint("volume-", len(p.Spec.Volumes)),
		VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
	})
	return p
}

// Provision does what a provisioner would: it makes a volume for a claim, and has the two bound.
func (c *ControlPlane) Provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	volume := Volume("for-"+claim.Name, *claim.Spec.StorageClassName)
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	volume.Spec.AccessModes, volume.Status.Phase = claim.Spec.AccessModes, corev1.VolumeBound
	if err := c.Add(ctx, volume); err != nil {
		return err
	}
	return c.CompleteBinding(ctx, volume)
}

// CompleteBinding does what the volume controller would: it binds the claim that a volume refers to.
func (c *ControlPlane) CompleteBinding(ctx context.Context, volume *corev1.PersistentVolume) error {
	claims, name := c.Client.CoreV1().PersistentVolumeClaims(volume.Spec.ClaimRef.Namespace), volume.Spec.ClaimRef.Name
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"yes"}},"spec":{"volumeName":%q}}`, BindCompletedAnnotation, volume.Name)
	if _, err := claims.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return err
	}
	_, err := claims.Patch(ctx, name, types.MergePatchType, []byte(`{"status":{"phase":"Bound"}}`), metav1.PatchOptions{}, "status")
	return err
}
