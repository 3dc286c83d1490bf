package watcher

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
)

// ownPlaceholders tells Tidemark's placeholders from users' pods that carry their label.
func ownPlaceholders(k *kind, home string) {
	k.trim = trimWith(func(pod *corev1.Pod) *cluster.Pod { return trim.PodFor(home, pod) })
}

func warmRequests(k *kind, home string) {
	k.source = func(c kubernetes.Interface) source {
		all := sourceOf(c.CoreV1().ConfigMaps(home), "")
		return source{
			page: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.LabelSelector = cluster.WarmRequestLabel
				return all.page(ctx, options)
			},
			watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.LabelSelector = cluster.WarmRequestLabel
				return all.watch(ctx, options)
			},
		}
	}
}
