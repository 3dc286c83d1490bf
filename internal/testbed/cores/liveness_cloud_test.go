package cores

import (
	"fmt"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// cloud joins the model of an autoscaler to a timeline, and adds slow joins and stock-outs.
// It alone reads marks.
type cloud struct {
	*timeline
	model *cloudmodel.Autoscaler
	// pods and nodes are the names that the model knows.
	pods, nodes []string
	// restocked is zero until a GPU node is first wanted.
	restocked time.Time
}

func startCloud(l *timeline, declared []config.Pool) {
	var pools []cloudmodel.Pool
	for _, pool := range declared {
		pools = append(pools, cloudmodel.Pool{
			Name: pool.Name, Labels: pool.NodeSelector, Allocatable: pool.Allocatable, Min: pool.Min, Max: ptr.Deref(pool.Max, math.MaxInt), BootTime: l.plot.boot,
		})
	}
	options := cloudmodel.Defaults()
	options.ScanInterval, options.UnneededTime, options.DelayAfterScaleUp = 0, l.plot.unneeded, 0
	c := &cloud{timeline: l, model: cloudmodel.New(options, pools...)}
	l.after(0, c.scan)
}

func (c *cloud) scan() {
	c.after(scanInterval, c.scan)
	c.observe()
	actions := c.model.Step(c.now)
	for _, node := range actions.Booted {
		c.join(node)
	}
	for _, removal := range actions.Removed {
		c.command("remove %s", removal.Node.Name)
	}
}

func (c *cloud) observe() {
	for _, name := range c.pods {
		c.model.RemovePod(name)
	}
	c.pods = nil
	for _, pod := range c.api.pods() {
		if pod.Node == "" && pod.Nominated == "" && (!pod.Marked() || c.outOfStock(pod)) {
			continue
		}
		// With every pod pinned, only empty nodes are removed.
		seen := cloudmodel.Pod{
			Key: pod.Name, Created: pod.Created, Priority: pod.Priority, Requests: pod.Requests,
			Node: pod.Node, Nominated: pod.Nominated, Marked: pod.Marked(), Pinned: true,
		}
		if pod.Constraints != nil {
			seen.NodeSelector = pod.Constraints.NodeSelector
		}
		c.model.SetPod(seen)
		c.pods = append(c.pods, pod.Name)
	}
	var present []string
	for _, name := range c.nodes {
		if c.api.node(name) == nil {
			c.model.RemoveNode(name)
		} else {
			present = append(present, name)
		}
	}
	c.nodes = present
}

// outOfStock reports whether an order for the pod would fail, which leaves no trace.
func (c *cloud) outOfStock(pod *cluster.Pod) bool {
	if pod.Requests.Devices() == 0 || c.plot.stockOut == 0 {
		return false
	}
	if c.restocked.IsZero() {
		c.restocked = c.now.Add(c.plot.stockOut)
		c.told = append(c.told, fmt.Sprint("# No GPU node is to be had for ", c.plot.stockOut, "."))
	}
	return c.now.Before(c.restocked)
}

// join registers the node, makes it ready, and then shows its GPUs. The model counts on all of it from the start, as a real autoscaler does.
func (c *cloud) join(node cloudmodel.Node) {
	c.nodes = append(c.nodes, node.Name)
	object := fmt.Sprintf("node %s pool=%s cpu=%dm memory=%dGi", node.Name, node.Pool, node.Allocatable.Get(resources.CPU), node.Allocatable.Get(resources.Memory)>>30)
	c.command("%s", object)
	c.command("notready %s", node.Name)
	c.after(joinTime, func() { c.command("ready %s", node.Name) })
	if gpus := node.Allocatable.Devices(); gpus > 0 {
		c.after(2*joinTime, func() { c.command("%s gpu=%d", object, gpus) })
	}
}
