package trim

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// exposureOf says which autoscalers would evict a notebook that has not told them otherwise.
// Cluster Autoscaler leaves a bare pod alone, as JupyterHub's are; a Notebook object's has a StatefulSet.
func exposureOf(pod *corev1.Pod) (toKarpenter, toClusterAutoscaler bool) {
	if pod.Labels["component"] != "singleuser-server" && pod.Labels[notebookNameLabel] == "" {
		return false, false
	}
	_, toldKarpenter := pod.Annotations[cluster.DoNotDisruptAnnotation]
	_, toldClusterAutoscaler := pod.Annotations[cluster.SafeToEvictAnnotation]
	return !toldKarpenter, !toldClusterAutoscaler && (pod.Labels[notebookNameLabel] != "" || metav1.GetControllerOfNoCopy(pod) != nil)
}
