package pools

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Phase is where a node is in its life.
type Phase int

// The phases. Only Usable nodes count toward a pool's maximum or teach its shape.
const (
	// Absent is the phase of a node that does not exist.
	Absent Phase = iota
	// Joining is a node that has registered or restarted, and will soon be usable.
	Joining
	// Usable is a node that is initialised.
	Usable
	// Draining is a node that is cordoned or being removed.
	Draining
	// Standby is a node that is stopped, and that the autoscaler can start again.
	Standby
	// Failed is a node that has stopped being usable, or did not become so in time.
	Failed
)

type node struct {
	// object has no images, so that a pull changes nothing here.
	object       *cluster.Node
	poolKeys     []string
	instanceType string
	pool         *entry
	// learnedBy is the shape that has read these labels.
	learnedBy *learnedShape
	// firstTaints is what it had on becoming usable. Later ones say nothing of a new node.
	firstTaints []corev1.Taint
	// started is when the node joined or last restarted.
	started time.Time

	phase    Phase
	reserved resources.List
	expected *cluster.Node
}

// PhaseOf returns a node's phase, and when it joined or last restarted.
func (c *Catalog) PhaseOf(nodeName string) (phase Phase, started time.Time) {
	c.refresh()
	if n := c.nodes[nodeName]; n != nil {
		return n.phase, n.started
	}
	return Absent, time.Time{}
}

// Reserved returns the room to keep for DaemonSet pods that belong on a node and are not on it yet.
// It is nil once signal.nodeTimeout has passed since the node joined or restarted.
func (c *Catalog) Reserved(nodeName string) resources.List {
	c.refresh()
	if n := c.nodes[nodeName]; n != nil {
		return n.reserved
	}
	return nil
}

// Expected returns the form that a Joining node will soon have, less all of its DaemonSets, whether
// or not their pods are on it. It is nil for a node in any other phase.
func (c *Catalog) Expected(nodeName string) *cluster.Node {
	c.refresh()
	if n := c.nodes[nodeName]; n != nil {
		return n.expected
	}
	return nil
}

func (c *Catalog) setNode(name string, object *cluster.Node) {
	n := c.nodes[name]
	if n != nil && (object == nil || !object.Created.Equal(n.object.Created)) {
		if n.reserved != nil || n.expected != nil {
			c.changed[name] = true
		}
		c.leave(n)
		c.timeouts.Clear(name)
		delete(c.nodes, name)
		n = nil
	}
	if object == nil {
		return
	}
	trimmed := *object
	trimmed.Images = nil
	switch {
	case n == nil:
		n = &node{started: object.Created}
		c.nodes[name] = n
	case reflect.DeepEqual(n.object, &trimmed):
		return
	case isStopped(n.object) && !isStopped(object):
		n.started, c.restarted = c.now, append(c.restarted, n)
	}
	n.object, n.poolKeys, c.staleNodes[name] = &trimmed, poolKeysOf(object), true
	n.instanceType, n.learnedBy = instanceType(object), nil
	c.touch(n.pool)
}

func (c *Catalog) reviewStale() {
	// What devices one node has shows what another of its type still lacks, so these are learned first.
	grown := map[*entry]bool{}
	for name := range c.staleNodes {
		if n := c.nodes[name]; n != nil && n.pool != nil && n.pool.learned.noteDevices(n.object) {
			grown[n.pool] = true
		}
	}
	for e := range grown {
		for name := range e.nodes {
			c.staleNodes[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.staleNodes)) {
		if n := c.nodes[name]; n != nil {
			c.review(n)
		}
	}
	c.staleNodes = map[string]bool{}
}

// review works out a node's phase, and what is reserved on it and expected of it.
func (c *Catalog) review(n *node) {
	// Turning ready long after joining is all that shows of a restart that was not seen.
	if n.object.ReadySince.After(n.started.Add(c.signal.NodeTimeout)) {
		n.started = n.object.ReadySince
	}
	timeout := n.started.Add(c.signal.NodeTimeout)
	young := c.now.Before(timeout)
	missing := n.missingDevices(young)
	phase := n.phaseNow(young, missing != nil)

	var reserved resources.List
	var expected *cluster.Node
	c.timeouts.Clear(n.object.Name)
	if young && (phase == Joining || phase == Usable) {
		form := *n.object
		form.NotReady, form.Allocatable = false, form.Allocatable.Plus(missing)
		form.Taints = slices.DeleteFunc(slices.Clone(form.Taints), n.isStartupTaint)
		var all resources.List
		all, reserved = c.daemonsOn(&form)
		if phase == Joining {
			form.Allocatable, expected = without(form.Allocatable, all), &form
		}
		if reserved != nil || expected != nil {
			c.timeouts.Set(n.object.Name, timeout)
		}
	}
	if phase != n.phase && n.phase != Absent || !slices.Equal(reserved, n.reserved) || !reflect.DeepEqual(expected, n.expected) {
		c.changed[n.object.Name] = true
	}
	if phase != n.phase {
		if phase == Usable && n.firstTaints == nil {
			n.firstTaints = append([]corev1.Taint{}, n.object.Taints...)
		}
		n.learnedBy = nil
		c.touch(n.pool)
	}
	n.phase, n.reserved, n.expected = phase, reserved, expected
}

func (n *node) phaseNow(young, lacksDevices bool) Phase {
	object := n.object
	switch {
	case isStopped(object):
		return Standby
	case object.Cordoned || object.HasTaint(cluster.ToBeDeletedTaint, cluster.DisruptedTaint):
		return Draining
	case !object.NotReady && !lacksDevices && !slices.ContainsFunc(object.Taints, n.isStartupTaint):
		return Usable
	case young && (!object.NotReady || !object.HasTaint(corev1.TaintNodeUnreachable)):
		return Joining
	default:
		return Failed
	}
}

const shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"

func isStopped(node *cluster.Node) bool { return node.NotReady && node.HasTaint(shutdownTaint) }

var startupTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable, shutdownTaint,
	"node.cloudprovider.kubernetes.io/uninitialized", "node.cluster.x-k8s.io/uninitialized", "karpenter.sh/unregistered",
}

// isStartupTaint reports whether a taint goes by itself as the node starts.
func (n *node) isStartupTaint(taint corev1.Taint) bool {
	if n.pool != nil && n.pool.object != nil && slices.ContainsFunc(n.pool.object.StartupTaints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }) {
		return true
	}
	return slices.Contains(startupTaints, taint.Key) || strings.HasSuffix(taint.Key, "/agent-not-ready") ||
		strings.HasPrefix(taint.Key, "startup-taint.cluster-autoscaler.kubernetes.io/") ||
		strings.HasPrefix(taint.Key, "ignore-taint.cluster-autoscaler.kubernetes.io/")
}

// missingDevices returns the devices that a node should advertise and does not. What is only
// inferred is given up once the node is no longer young.
func (n *node) missingDevices(young bool) (missing resources.List) {
	var wanted resources.List
	if n.pool != nil {
		wanted = devicesIn(n.pool.statedSize())
		if wanted == nil && young {
			wanted = n.pool.learned.devices[n.instanceType]
		}
	}
	if wanted == nil && young && n.object.Allocatable.Devices() == 0 {
		wanted = n.object.LabelledGPUs()
	}
	for _, device := range wanted {
		if n.object.Allocatable.Get(device.Name) == 0 {
			missing = append(missing, device)
		}
	}
	return missing
}

func devicesIn(list resources.List) (devices resources.List) {
	for _, amount := range list {
		if amount.Value > 0 && resources.IsDevice(amount.Name) {
			devices = append(devices, amount)
		}
	}
	return devices
}
