package warm

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// queueRules answers for queues as the running Tidemark would.
type queueRules struct {
	client kubernetes.Interface
	config *config.Config
}

func readQueueRules(ctx context.Context, client kubernetes.Interface, home string) (queueRules, error) {
	inForce, err := cli.ConfigInForce(ctx, client.CoreV1().ConfigMaps(home))
	return queueRules{client, inForce}, err
}

// resolve takes the word of someone who may not read namespaces. The signaler checks again.
func (p queueRules) resolve(ctx context.Context, queue string) (string, error) {
	return warming.ResolveQueue(&p.config.Partition, queue, func(name string) bool {
		_, err := p.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		return !apierrors.IsNotFound(err)
	})
}

// queueOf returns where the rules would send a pod, or else the queue that it asks for.
func (p queueRules) queueOf(ctx context.Context, pod *cluster.Pod) string {
	tree := queues.New(p.config)
	if namespace, err := p.client.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{}); err == nil {
		tree.SetNamespace(pod.Namespace, trim.Namespace(namespace))
	}
	if account, err := tree.Assign(pod); err == nil {
		return account.Queue
	}
	return pod.Wanted.Queue
}
