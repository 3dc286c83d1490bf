package signaler

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	ownerName = "tidemark-placeholders"
	// ownerLifetime spares a burst of placeholders a call each, and is short because Kubernetes
	// deletes a pod whose owner has been replaced.
	ownerLifetime = 10 * time.Second
)

// owner finds the ConfigMap that the chart makes for placeholders to belong to, so that they go
// with the release. It is no controller of theirs: autoscalers treat them as before.
type owner struct {
	configMaps coreclient.ConfigMapInterface

	mu     sync.Mutex
	found  []metav1.OwnerReference
	looked time.Time
}

// references returns none where the ConfigMap does not exist.
func (o *owner) references(ctx context.Context, now time.Time) ([]metav1.OwnerReference, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Sub(o.looked) < ownerLifetime {
		return o.found, nil
	}
	switch configMap, err := o.configMaps.Get(ctx, ownerName, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		o.found = nil
	case err != nil:
		return nil, err
	default:
		o.found = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: ownerName, UID: configMap.UID}}
	}
	o.looked = now
	return o.found, nil
}
