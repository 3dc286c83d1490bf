package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Notebooks is the resource of Notebook objects.
var Notebooks = schema.GroupVersionResource{Group: "kubeflow.org", Version: "v1", Resource: "notebooks"}

// NotebookStopAnnotation scales a Notebook object to zero, whatever its value.
const NotebookStopAnnotation = "kubeflow-resource-stopped"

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

// Jupyter says which notebook server a bound pod presents itself as. Anyone who can create a pod in the
// namespace can do that.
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
