package cluster

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Notebooks is the resource of Notebook objects.
var Notebooks = schema.GroupVersionResource{Group: "kubeflow.org", Version: "v1", Resource: "notebooks"}

// NotebookStopAnnotation scales a Notebook object to zero, whatever its value.
const NotebookStopAnnotation = "kubeflow-resource-stopped"

const (
	jupyterHubServerName = "hub.jupyter.org/servername"
	notebookNameLabel    = "notebook-name"
	notebookPortName     = "notebook-port"
	defaultNotebookPort  = 8888
)

// Notebook is a Kubeflow or OpenShift AI Notebook object.
type Notebook struct {
	UID       string `json:"uid"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// User is its creator, where the platform notes that.
	User string `json:"user,omitempty"`
	// Stopped is true if it has the stop annotation or is being deleted.
	Stopped bool `json:"stopped,omitempty"`
}

// TrimNotebook trims a Notebook object, of which only the metadata matters.
func TrimNotebook(object metav1.Object) *Notebook {
	_, stopped := object.GetAnnotations()[NotebookStopAnnotation]
	return &Notebook{
		UID: string(object.GetUID()), Namespace: object.GetNamespace(), Name: object.GetName(),
		User:    shorten(object.GetAnnotations()["opendatahub.io/username"], maxNameLength),
		Stopped: stopped || object.GetDeletionTimestamp() != nil,
	}
}

// Jupyter says which notebook server a bound pod claims to run. Anyone who can create a pod in the
// namespace can claim it.
type Jupyter struct {
	// User and Server name a JupyterHub's server.
	User   string `json:"user,omitempty"`
	Server string `json:"server,omitempty"`
	// Notebook names a Notebook object.
	Notebook string `json:"notebook,omitempty"`
	// IP is empty until the pod has one.
	IP   string `json:"ip,omitempty"`
	Port int32  `json:"port"`
	// Started is when its newest container last started, or zero while none runs.
	Started time.Time `json:"started,omitzero"`
}

func jupyterOf(pod *corev1.Pod) *Jupyter {
	// The hub's labels are slugs; only its annotations are the names.
	user, notebook := pod.Annotations[jupyterHubUser], pod.Labels[notebookNameLabel]
	if pod.Name != notebook+"-0" {
		notebook = ""
	}
	// Dask and Spark workers carry their owner's name too.
	if component := cmp.Or(pod.Labels["component"], pod.Labels["app.kubernetes.io/component"]); component != "" && component != "singleuser-server" {
		user = ""
	}
	if pod.Spec.NodeName == "" || user == "" && notebook == "" {
		return nil
	}
	jupyter := &Jupyter{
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
