package cli

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
)

// ConfigInForce reads the ConfigMaps of Tidemark's namespace as a running Tidemark would, with the Queues that it has accepted.
func ConfigInForce(ctx context.Context, configMaps coreclient.ConfigMapInterface) (*config.Config, error) {
	var found [3]*corev1.ConfigMap
	for i, name := range []string{config.ConfigMapName, config.LastGoodName, queueobjects.LastGoodName} {
		switch object, err := configMaps.Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			found[i] = object
		case name == queueobjects.LastGoodName && apierrors.IsForbidden(err): // A cluster without Queues gives nobody this right.
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("reading the configuration: %s", kube.Explain(err))
		}
	}
	verdict := config.Judge(found[0], found[1])
	if verdict.Config == nil {
		return nil, fmt.Errorf("no configuration is in force: %s", verdict.Problems.Errors()[0])
	}
	accepted, err := queueobjects.ReadLastGood(found[2])
	return queueobjects.Compile(verdict.Config, accepted, nil).Config, err
}
