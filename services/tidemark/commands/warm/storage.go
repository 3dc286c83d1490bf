package warm

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/kube"
)

// storage keeps requests in Kubernetes. Its errors are the API server's.
type storage interface {
	// check returns a spec as it would be read back, or why it cannot be stored.
	check(name string, spec cluster.WarmSpec) (cluster.WarmSpec, error)
	get(ctx context.Context, name string) (*cluster.WarmRequest, error)
	// put creates a request or, if it has not changed since, updates an old one.
	put(ctx context.Context, name string, spec cluster.WarmSpec, old *cluster.WarmRequest) error
	delete(ctx context.Context, request *cluster.WarmRequest) error
}

// storageOf chooses objects where they are defined.
func storageOf(ctx context.Context, client *kube.Client, home string) (storage, error) {
	defined, err := client.Serves(ctx, cluster.WarmRequests)
	stored := configMaps{client.CoreV1().ConfigMaps(home)}
	if defined {
		return objects{client.Dynamic.Resource(cluster.WarmRequests), stored}, nil
	}
	return stored, kubeError(err)
}

// objects also finds a request that is still a ConfigMap, for whoever may read it. The watcher would
// copy that over a newer object, and it would keep the seats of one that was deleted.
type objects struct {
	client     dynamic.ResourceInterface
	unmigrated configMaps
}

func (objects) check(name string, spec cluster.WarmSpec) (cluster.WarmSpec, error) {
	object, err := trim.NewWarmObject(name, spec)
	return trim.WarmObject(object).Spec, err
}

func (s objects) get(ctx context.Context, name string) (*cluster.WarmRequest, error) {
	object, err := s.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if stored, err := s.unmigrated.get(ctx, name); err == nil {
			return stored, nil
		}
	}
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; the ClusterRole tidemark-warm allows it", err)
	} else if err != nil {
		return nil, err
	}
	return trim.WarmObject(object), nil
}

func (s objects) put(ctx context.Context, name string, spec cluster.WarmSpec, old *cluster.WarmRequest) error {
	object, err := trim.NewWarmObject(name, spec)
	if err != nil {
		return err
	}
	if old == nil {
		_, err = s.client.Create(ctx, object, metav1.CreateOptions{})
		return err
	}
	stored, err := s.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if _, err := s.unmigrated.get(ctx, name); err == nil {
			return s.unmigrated.put(ctx, name, spec, old)
		}
	}
	if err == nil {
		stored.Object["spec"] = object.Object["spec"]
		stored.SetResourceVersion(old.Version)
		_, err = s.client.Update(ctx, stored, metav1.UpdateOptions{})
	}
	return err
}

func (s objects) delete(ctx context.Context, request *cluster.WarmRequest) error {
	if stored, err := s.unmigrated.get(ctx, request.Name); err == nil {
		if err := s.unmigrated.delete(ctx, stored); stored.UID == request.UID || err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return s.client.Delete(ctx, request.Name, *metav1.NewPreconditionDeleteOptions(request.UID))
}

type configMaps struct{ client coreclient.ConfigMapInterface }

func (configMaps) check(name string, spec cluster.WarmSpec) (cluster.WarmSpec, error) {
	object, err := trim.WarmConfigMap(name, spec)
	if err != nil {
		return spec, err
	}
	return trim.WarmRequest(object).Spec, nil
}

func (s configMaps) get(ctx context.Context, name string) (*cluster.WarmRequest, error) {
	object, err := s.client.Get(ctx, trim.WarmConfigMapName(name), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	request := trim.WarmRequest(object)
	if request == nil {
		return nil, fmt.Errorf("ConfigMap %s is not a warm request: choose another name", object.Name)
	}
	return request, nil
}

func (s configMaps) put(ctx context.Context, name string, spec cluster.WarmSpec, old *cluster.WarmRequest) error {
	object, err := trim.WarmConfigMap(name, spec)
	if err != nil {
		return err
	}
	if old == nil {
		_, err = s.client.Create(ctx, object, metav1.CreateOptions{})
		return err
	}
	stored, err := s.client.Get(ctx, object.Name, metav1.GetOptions{})
	if err == nil {
		stored.Data, stored.ResourceVersion = object.Data, old.Version
		_, err = s.client.Update(ctx, stored, metav1.UpdateOptions{})
	}
	return err
}

func (s configMaps) delete(ctx context.Context, request *cluster.WarmRequest) error {
	return s.client.Delete(ctx, trim.WarmConfigMapName(request.Name), *metav1.NewPreconditionDeleteOptions(request.UID))
}
