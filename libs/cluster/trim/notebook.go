package trim

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

const (
	jupyterHubServerName = "hub.jupyter.org/servername"
	hubUserComponent     = "singleuser-server"
	notebookNameLabel    = "notebook-name"
	notebookPortName     = "notebook-port"
	defaultNotebookPort  = 8888

	// OpenShift AI generates a name for the StatefulSet of a Notebook whose own is longer.
	maxStatefulSetName = 52
	generatedSetPrefix = "nb-"
)

// Notebook trims a Notebook object, of which only the metadata matters.
func Notebook(object metav1.Object) *cluster.Notebook {
	_, stopped := object.GetAnnotations()[cluster.NotebookStopAnnotation]
	return &cluster.Notebook{
		UID: string(object.GetUID()), Namespace: object.GetNamespace(), Name: object.GetName(),
		User:    shorten(object.GetAnnotations()["opendatahub.io/username"], maxNameLength),
		Stopped: stopped || object.GetDeletionTimestamp() != nil,
	}
}

// isHubComponent reads both the old label of Zero to JupyterHub and the new.
func isHubComponent(pod *corev1.Pod, component string) bool {
	return pod.Labels["component"] == component || pod.Labels["app.kubernetes.io/component"] == component
}

// LabelsServer reports whether labels are those of a hub's user server or of a Notebook's pod, also while it is pending.
func LabelsServer(labels cluster.Labels) bool {
	return labels.Get("component") == hubUserComponent || labels.Get("app.kubernetes.io/component") == hubUserComponent || labels.Has(notebookNameLabel)
}

// runsNotebook tells a Notebook's own pod from others that carry its label.
func runsNotebook(pod *corev1.Pod, notebook string) bool {
	if pod.Name == notebook+"-0" {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return len(notebook) > maxStatefulSetName && owner != nil && owner.Kind == "StatefulSet" &&
		strings.HasPrefix(owner.Name, generatedSetPrefix) && pod.Name == owner.Name+"-0"
}

func jupyterOf(pod *corev1.Pod) *cluster.Jupyter {
	// The hub's labels are slugs; only its annotations are the names.
	user, notebook := pod.Annotations[jupyterHubUser], pod.Labels[notebookNameLabel]
	if !runsNotebook(pod, notebook) {
		notebook = ""
	}
	// Dask and Spark workers carry their owner's name too.
	if component := cmp.Or(pod.Labels["component"], pod.Labels["app.kubernetes.io/component"]); component != "" && component != hubUserComponent {
		user = ""
	}
	if pod.Spec.NodeName == "" || user == "" && notebook == "" {
		return nil
	}
	jupyter := &cluster.Jupyter{
		User: shorten(user, maxNameLength), Server: shorten(pod.Annotations[jupyterHubServerName], maxNameLength),
		Notebook: notebook, IP: pod.Status.PodIP,
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == notebookPortName {
				jupyter.Port = cmp.Or(jupyter.Port, port.ContainerPort)
			}
		}
	}
	jupyter.Port = cmp.Or(jupyter.Port, defaultNotebookPort)
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil && running.StartedAt.After(jupyter.Started) {
			jupyter.Started = running.StartedAt.UTC()
		}
	}
	return jupyter
}
