package culling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// serverKey names the server that a pod says it runs. Notebook objects have no user.
type serverKey struct{ namespace, user, name string }

// View holds the pods that run notebook servers, and the Notebook objects that the settings select.
type View struct {
	selection *config.Notebooks
	// nodes holds the names of those that match its nodeSelector.
	nodes     map[string]bool
	pods      map[string]*cluster.Pod
	byServer  multimap.Lists[serverKey, *cluster.Pod]
	notebooks map[string]*cluster.Notebook
	charges   map[string]*state.Charge
	holdings  holdings
}

// NewView returns an empty view.
func NewView(selection *config.Notebooks) *View {
	return &View{
		selection: cmp.Or(selection, new(config.Notebooks)), nodes: map[string]bool{},
		pods: map[string]*cluster.Pod{}, byServer: multimap.Lists[serverKey, *cluster.Pod]{}, notebooks: map[string]*cluster.Notebook{},
		charges: map[string]*state.Charge{}, holdings: holdings{devices.NewRegistry(), map[string]*cluster.ResourceClaim{}},
	}
}

// Configure takes in the rules that say which devices are GPUs.
func (v *View) Configure(configured *config.Config) { v.holdings.registry.Configure(configured) }

// Apply takes in a record of any kind.
func (v *View) Apply(record state.Record) {
	switch record.Kind {
	case state.KindPod:
		v.setPod(record.Key, state.ValueOf[cluster.Pod](record))
	case state.KindNode:
		if node := state.ValueOf[cluster.Node](record); node != nil && node.HasLabels(v.selection.NodeSelector) {
			v.nodes[node.Name] = true
		} else {
			delete(v.nodes, record.Key)
		}
	case state.KindNotebook:
		if notebook := state.ValueOf[cluster.Notebook](record); notebook != nil && !notebook.Stopped {
			v.notebooks[record.Key] = notebook
		} else {
			delete(v.notebooks, record.Key)
		}
	case state.KindCharge:
		state.Mirror(v.charges, record)
	}
	v.holdings.apply(record)
}

func (v *View) setPod(uid string, pod *cluster.Pod) {
	if old := v.pods[uid]; old != nil {
		delete(v.pods, uid)
		v.holdings.registry.SetPod(uid, nil)
		for _, c := range serversOf(old) {
			v.byServer.Remove(c, old)
		}
	}
	if pod != nil && pod.Jupyter != nil && !pod.Terminating {
		v.pods[uid] = pod
		v.holdings.registry.SetPod(uid, pod)
		for _, c := range serversOf(pod) {
			v.byServer.Add(c, pod)
		}
	}
}

func serversOf(pod *cluster.Pod) (keys []serverKey) {
	if pod.Jupyter.User != "" {
		keys = append(keys, serverKey{pod.Namespace, pod.Jupyter.User, pod.Jupyter.Server})
	}
	if pod.Jupyter.Notebook != "" {
		keys = append(keys, serverKey{pod.Namespace, "", pod.Jupyter.Notebook})
	}
	return keys
}

// Join gives a hub's server its pod. Only the hub's own namespace is trusted to say which that is.
func (v *View) Join(namespace string, server *Server) {
	v.join(serverKey{namespace, server.User, server.Name}, server)
}

func (v *View) join(c serverKey, server *Server) {
	if pods := v.byServer[c]; len(pods) == 1 {
		server.Pod, server.gpu, server.charge = pods[0], v.holdings.gpuOf(pods[0]), v.charges[pods[0].UID]
	} else if len(pods) > 1 {
		server.Contested = true
	}
}

// HubPods returns the pods of a namespace that say they run a hub's server, oldest first.
func (v *View) HubPods(namespace string) (pods []*cluster.Pod) {
	for _, pod := range v.pods {
		if pod.Namespace == namespace && pod.Jupyter.User != "" {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, cluster.CompareAge)
	return pods
}

// Notebooks returns a server for each selected Notebook object that is not stopped.
func (v *View) Notebooks() []Server {
	servers := make([]Server, 0, len(v.notebooks))
	for _, key := range slices.Sorted(maps.Keys(v.notebooks)) {
		if server, selected := v.Notebook(v.notebooks[key]); selected {
			servers = append(servers, server)
		}
	}
	return servers
}

// Notebook returns the server behind a Notebook object, and whether it is one to cull.
func (v *View) Notebook(notebook *cluster.Notebook) (server Server, selected bool) {
	server = Server{ID: ID{notebook.User, notebook.Namespace + "/" + notebook.Name}, Reach: ReachOpen, Stopping: notebook.Stopped}
	v.join(serverKey{notebook.Namespace, "", notebook.Name}, &server)
	if server.Pod != nil {
		server.Started = latest(server.Pod.Created, server.Pod.Jupyter.Started)
	}
	server.Starting = !server.Contested && (server.Pod == nil || server.Pod.Jupyter.IP == "")
	inNamespace := len(v.selection.Namespaces) == 0 || slices.Contains(v.selection.Namespaces, notebook.Namespace)
	onNode := len(v.selection.NodeSelector) == 0 || server.Pod != nil && v.nodes[server.Pod.Node]
	return server, inNamespace && onNode
}
