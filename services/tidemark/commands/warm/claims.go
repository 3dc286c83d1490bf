package warm

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// claimTemplates returns the templates that give a seat the claims of the workload's pods. A pod can use
// only those of its own namespace, so each must have a copy in Tidemark's.
func (w workloadRef) claimTemplates(ctx context.Context, client kubernetes.Interface, home string) (names []string, err error) {
	template, _, err := w.template(ctx, client)
	if err != nil {
		return nil, kubeError(err)
	}
	for _, claim := range template.Spec.ResourceClaims {
		if err := w.checkCopy(ctx, client, home, claim); err != nil {
			return nil, fmt.Errorf(`%s/%s claims devices, and %w; or give --claim-template a ResourceClaimTemplate in namespace %s that asks for the same, or "" for seats without them`,
				w.kind, w.name, err, home)
		}
		names = append(names, *claim.ResourceClaimTemplateName)
	}
	return names, nil
}

func (w workloadRef) checkCopy(ctx context.Context, client kubernetes.Interface, home string, claim corev1.PodResourceClaim) error {
	if claim.ResourceClaimTemplateName == nil {
		return errors.New("a seat cannot use a ResourceClaim that its pods share: have the workload use a template")
	}
	name := *claim.ResourceClaimTemplateName
	own, err := client.ResourceV1().ResourceClaimTemplates(w.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("its ResourceClaimTemplate %s cannot be read (%w): put that right", name, kubeError(err))
	}
	switch copied, err := client.ResourceV1().ResourceClaimTemplates(home).Get(ctx, name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("seats need its ResourceClaimTemplate %s in namespace %s: copy it there", name, home)
	case err != nil:
		return fmt.Errorf("the copy of its ResourceClaimTemplate %s cannot be read (%w): put that right", name, kubeError(err))
	case !equality.Semantic.DeepEqual(own.Spec.Spec.Devices.Requests, copied.Spec.Spec.Devices.Requests) ||
		!equality.Semantic.DeepEqual(own.Spec.Spec.Devices.Constraints, copied.Spec.Spec.Devices.Constraints):
		return fmt.Errorf("the ResourceClaimTemplate %s in namespace %s asks for other devices than its own: replace that one", name, home)
	}
	return nil
}
