package lab

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
)

// PoolLabel names the pool of a node that the cloud manages.
const PoolLabel = "lab.tidemark.dev/pool"

// Stage is a step in the life of a node that the cloud manages.
type Stage string

// The stages.
const (
	Ordered Stage = "ordered"
	Joined  Stage = "joined"
	Removed Stage = "removed"
)

// NodeChange is something that the cloud did.
type NodeChange struct {
	At    time.Time
	Stage Stage
	Node  string
}

// Cloud is the autoscaler model, reading pods and nodes from the API server and creating and deleting nodes there.
type Cloud struct {
	cluster *Cluster

	mutex   sync.Mutex
	model   *cloudmodel.Autoscaler
	holding bool
	// arriving holds the nodes that have booted and are not yet registered.
	arriving []cloudmodel.Node
	changes  []NodeChange
}

// QuickScans returns the autoscaler's defaults, with a scan interval fit for a test.
func QuickScans() cloudmodel.Options {
	options := cloudmodel.Defaults()
	options.ScanInterval = 200 * time.Millisecond
	return options
}

// StartCloud starts an autoscaler, which runs until the cluster is closed.
func (c *Cluster) StartCloud(options cloudmodel.Options, pools ...cloudmodel.Pool) (*Cloud, error) {
	pools = slices.Clone(pools)
	for i, pool := range pools {
		pools[i].Labels = map[string]string{PoolLabel: pool.Name}
		maps.Copy(pools[i].Labels, pool.Labels)
	}
	cloud := &Cloud{cluster: c, model: cloudmodel.New(options, pools...)}
	// Without these the first scan could see a marked pod before the node that fits it.
	for _, node := range c.Nodes() {
		cloud.observeNode(node, false)
	}
	if err := errors.Join(observe(c.nodes, cloud.observeNode), observe(c.pods, cloud.observePod)); err != nil {
		return nil, err
	}
	c.background.Go(func() {
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-c.lifetime.Done():
				return
			case now := <-ticker.C:
				cloud.step(now)
			}
		}
	})
	return cloud, nil
}

// HoldBoots keeps nodes from joining while hold is true, so that a boot lasts as long as a test needs.
func (c *Cloud) HoldBoots(hold bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.holding = hold
}

// Changes returns what the cloud has done, in order.
func (c *Cloud) Changes() []NodeChange {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.changes)
}

// Nodes names the nodes that have reached a stage, in order.
func (c *Cloud) Nodes(stage Stage) (names []string) {
	for _, change := range c.Changes() {
		if change.Stage == stage {
			names = append(names, change.Node)
		}
	}
	return names
}

// Settled reports whether the autoscaler has scanned all that it was told and every order has joined.
func (c *Cloud) Settled() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.model.Settled() && len(c.arriving) == 0
}

func (c *Cloud) observePod(pod *corev1.Pod, gone bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if read := readPod(pod); gone || finished(pod) {
		c.model.RemovePod(read.Key)
	} else {
		c.model.SetPod(read)
	}
}

func (c *Cloud) observeNode(node *corev1.Node, gone bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if gone {
		c.model.RemoveNode(node.Name)
	} else {
		c.model.SetNode(readNode(node, PoolLabel))
	}
}

func (c *Cloud) step(now time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	actions := c.model.Step(now)
	for _, node := range actions.Ordered {
		c.changes = append(c.changes, NodeChange{now, Ordered, node.Name})
	}
	c.arriving = append(c.arriving, actions.Booted...)
	if !c.holding {
		for _, node := range c.arriving {
			c.register(node)
			c.changes = append(c.changes, NodeChange{now, Joined, node.Name})
		}
		c.arriving = nil
	}
	for _, removal := range actions.Removed {
		c.remove(removal)
		c.changes = append(c.changes, NodeChange{now, Removed, removal.Node.Name})
	}
}

func (c *Cloud) register(spec cloudmodel.Node) {
	node := Node(spec.Name)
	node.Labels, node.Spec.Taints = spec.Labels, spec.Taints
	node.Status.Allocatable, node.Status.Capacity = spec.Allocatable.Kubernetes(), spec.Allocatable.Kubernetes()
	c.cluster.insist(func(ctx context.Context) error { return node.create(ctx, c.cluster.ControlPlane) })
}

// remove deletes the node first, so that nothing is placed in the room that its pods leave.
func (c *Cloud) remove(removal cloudmodel.Removal) {
	core := c.cluster.Client.CoreV1()
	c.cluster.insist(func(ctx context.Context) error {
		return core.Nodes().Delete(ctx, removal.Node.Name, metav1.DeleteOptions{})
	})
	for _, key := range removal.Pods {
		namespace, name, _ := strings.Cut(key, "/")
		c.cluster.insist(func(ctx context.Context) error { return core.Pods(namespace).Delete(ctx, name, metav1.DeleteOptions{}) })
	}
}
