package signaler

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

// addAccountsPullSecrets does what Kubernetes does only for a pod that names none of its own.
func addAccountsPullSecrets(ctx context.Context, accounts coreclient.ServiceAccountInterface, pod *corev1.PodSpec) error {
	if len(pod.ImagePullSecrets) == 0 {
		return nil
	}
	account, err := accounts.Get(ctx, "default", metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, secret := range account.ImagePullSecrets {
		if !slices.Contains(pod.ImagePullSecrets, secret) {
			pod.ImagePullSecrets = append(pod.ImagePullSecrets, secret)
		}
	}
	return nil
}
