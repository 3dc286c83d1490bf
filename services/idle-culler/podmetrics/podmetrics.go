// Package podmetrics reads pods' use of CPU from the metrics API.
package podmetrics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

const (
	group    = "/apis/metrics.k8s.io/v1beta1"
	timeout  = 30 * time.Second
	maxReply = 64 << 20
)

// Sample reads the pods of a namespace, or of all if it is empty, that match a label selector.
func Sample(ctx context.Context, client rest.Interface, namespace, selector string) culling.CPU {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := client.Get().AbsPath(group).NamespaceIfScoped(namespace, namespace != "").Resource("pods").
		Param("labelSelector", selector).SetHeader("Accept", "application/json").Stream(ctx)
	// The API server refuses before it looks for the API, so a refusal does not show that there is one.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && apierrors.IsNotFound(client.Get().AbsPath(group).Do(ctx).Error()) {
		return culling.CPU{}
	}
	if err != nil {
		return culling.CPU{Err: errors.New(kube.Explain(err))}
	}
	defer reply.Close()
	var list struct {
		Items []struct {
			Metadata   struct{ Namespace, Name string }
			Containers []struct{ Usage corev1.ResourceList }
		}
	}
	if err := json.NewDecoder(io.LimitReader(reply, maxReply)).Decode(&list); err != nil {
		return culling.CPU{Err: fmt.Errorf("reading the metrics API's reply, of at most %d MiB: %w", maxReply>>20, err)}
	}
	cores := make(map[string]float64, len(list.Items))
	for _, pod := range list.Items {
		for _, container := range pod.Containers {
			cores[pod.Metadata.Namespace+"/"+pod.Metadata.Name] += container.Usage.Cpu().AsApproximateFloat64()
		}
	}
	return culling.CPU{Cores: cores}
}
