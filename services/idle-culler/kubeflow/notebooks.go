// Package kubeflow asks and stops Kubeflow and OpenShift AI Notebook objects.
package kubeflow

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyter"
)

// View is the watcher's word on Notebook objects and their pods, as in culling.View.
type View interface {
	Notebooks() []culling.Server
	Notebook(*cluster.Notebook) (server culling.Server, selected bool)
}

// Notebooks is the cluster's Notebook objects.
type Notebooks struct {
	view    View
	objects dynamic.NamespaceableResourceInterface
	client  *http.Client
}

// seen is the object that a stop may change, and no other.
type seen struct{ uid, version string }

// New returns the adapter without using the network.
func New(view View, client dynamic.Interface) *Notebooks {
	return &Notebooks{view: view, objects: client.Resource(cluster.Notebooks), client: jupyter.NewClient(nil, 1)}
}

// Close drops the connections.
func (n *Notebooks) Close() { n.client.CloseIdleConnections() }

// List returns the notebooks that are not stopped.
func (n *Notebooks) List(context.Context) ([]culling.Server, error) { return n.view.Notebooks(), nil }

// Look reads a Notebook from the API server, and says whether it still runs.
func (n *Notebooks) Look(ctx context.Context, id culling.ID) (culling.Server, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, state.PromptTimeout)
	defer cancel()
	namespace, name, _ := strings.Cut(id.Name, "/")
	object, err := n.objects.Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return culling.Server{}, false, nil
	}
	if err != nil {
		return culling.Server{}, false, errors.New(kube.Explain(err))
	}
	server, selected := n.view.Notebook(trim.Notebook(object))
	server.Handle = seen{string(object.GetUID()), object.GetResourceVersion()}
	return server, selected && server.ID == id && !server.Stopping, nil
}

// Ask reads the kernels and terminals at the pod's IP, with no credentials.
func (n *Notebooks) Ask(ctx context.Context, question culling.Question) culling.Answer {
	if question.Pod == nil {
		return culling.Answer{Err: errors.New("it has no pod of its own"), Until: time.Now().UTC()}
	}
	return n.endpoint(&question.Server).Ask(ctx, question.AskShells)
}

// Tell gives a bulletin to the server at the pod's IP.
func (n *Notebooks) Tell(ctx context.Context, bulletin culling.Bulletin) culling.Receipt {
	if bulletin.Pod == nil {
		return culling.Receipt{Until: time.Now().UTC()}
	}
	return n.endpoint(&bulletin.Server).Tell(ctx, bulletin)
}

func (n *Notebooks) endpoint(server *culling.Server) jupyter.Endpoint {
	return jupyter.Endpoint{Client: n.client, Base: jupyter.Origin(server.Pod) + "/notebook/" + server.Name + "/"}
}

// Stop writes the stop annotation on a Notebook that Look returned, unless it has changed since.
func (n *Notebooks) Stop(ctx context.Context, server culling.Stop) (state.Result, error) {
	object, looked := server.Handle.(seen)
	if !looked {
		return state.Refused, errors.New("the Notebook was not looked up first")
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
		"uid": object.uid, "resourceVersion": object.version,
		"annotations": map[string]string{cluster.NotebookStopAnnotation: time.Now().UTC().Format(time.RFC3339)},
	}})
	if err != nil {
		return state.Refused, err
	}
	ctx, cancel := context.WithTimeout(ctx, state.PatientTimeout)
	defer cancel()
	namespace, name, _ := strings.Cut(server.Name, "/")
	switch _, err = n.objects.Namespace(namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); {
	case err == nil:
		return state.Done, nil
	case service.IsRace(err):
		return state.Postponed, nil
	default:
		return service.ResultOf(err), errors.New(kube.Explain(err))
	}
}
