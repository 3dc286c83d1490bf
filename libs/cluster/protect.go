package cluster

import corev1 "k8s.io/api/core/v1"

// DoNotDisruptAnnotation keeps Karpenter from draining a pod's node to consolidate it. A notebook
// is a bare pod, which stops Cluster Autoscaler but not Karpenter.
const DoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"

func isProtectable(pod *corev1.Pod) bool {
	_, decided := pod.Annotations[DoNotDisruptAnnotation]
	return !decided && (pod.Labels["component"] == "singleuser-server" || pod.Labels[notebookNameLabel] != "")
}
