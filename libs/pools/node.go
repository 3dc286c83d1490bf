package pools

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// Phase is where a node is in its life.
type Phase int

// The phases. Only Usable nodes count toward a pool's maximum.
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
	hintsAtGPUs  bool
	pool         *entry
	// taught is the lesson that has read these labels.
	taught *cluster.Lesson
	// firstTaints is what it had on becoming usable. Later ones say nothing of a new node.
	firstTaints []corev1.Taint
	// started is when the node joined or last restarted. It is young until signal.nodeTimeout after that.
	started time.Time
	young   bool

	phase Phase
	// teaches is true if it is usable, or would be but for a strange taint.
	teaches bool
	arrival Arrival
}

// PhaseOf returns a node's phase, and when it joined or last restarted.
func (c *Catalog) PhaseOf(nodeName string) (phase Phase, started time.Time) {
	c.refresh()
	if n := c.nodes[nodeName]; n != nil {
		return n.phase, n.started
	}
	return Absent, time.Time{}
}

func (c *Catalog) setNode(name string, object *cluster.Node) {
	n := c.nodes[name]
	if n != nil && (object == nil || !object.Created.Equal(n.object.Created)) {
		if n.arrival.Young {
			c.changed[name] = true
		}
		c.leave(n)
		c.timeouts.Clear(name)
		delete(c.nodes, name)
		delete(c.occupied, name)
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
	n.instanceType, n.hintsAtGPUs, n.taught = instanceType(object), object.MayHaveGPUs(), nil
	c.touch(n.pool)
}

// occupy notes that a node is in use. Pods may be seen before their node, or after it has gone.
func (c *Catalog) occupy(name string) {
	if c.occupied[name] {
		return
	}
	c.occupied[name] = true
	if n := c.nodes[name]; n != nil && n.phase != Absent {
		c.changed[name] = true
		if n.phase == Joining {
			c.staleNodes[name] = true
		}
	}
}

// Occupied reports whether a node has had a pod other than a DaemonSet's.
func (c *Catalog) Occupied(nodeName string) bool { return c.occupied[nodeName] }

func (c *Catalog) reviewStale() {
	if len(c.staleNodes) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.staleNodes)) {
		if n := c.nodes[name]; n != nil {
			c.review(n)
		}
	}
	c.staleNodes = map[string]bool{}
}

// review works out a node's phase, and what is expected of it.
func (c *Catalog) review(n *node) {
	name := n.object.Name
	// Turning ready long after joining is all that shows of a restart that was not seen.
	if n.object.ReadySince.After(n.started.Add(c.signal.NodeTimeout)) {
		n.started = n.object.ReadySince
	}
	timeout := n.started.Add(c.signal.NodeTimeout)
	young := c.now.Before(timeout)
	missing := c.missingDevices(n, young)
	phase := n.phaseNow(young, missing != nil)
	teaches := phase == Usable
	// A taint has proved lasting once a pod has come in spite of it.
	if teaches && young && n.firstTaints == nil && !c.occupied[name] && slices.ContainsFunc(n.object.Taints, n.isStrangeTaint) {
		phase = Joining
	}

	var arrival Arrival
	c.timeouts.Clear(name)
	if young && (phase == Joining || phase == Usable) {
		arrival = c.arrivalOf(n, phase, missing)
		c.timeouts.Set(name, timeout)
	}
	if phase != n.phase && n.phase != Absent || !reflect.DeepEqual(arrival, n.arrival) {
		c.changed[name] = true
	}
	if phase == Usable && n.firstTaints == nil {
		n.firstTaints = append([]corev1.Taint{}, n.object.Taints...)
		// Of a node that was old when first seen, only the lesson tells which taints it started with.
		if n.phase == Absent && !young && n.pool != nil && len(n.pool.lesson.Types) > 0 {
			n.firstTaints = slices.DeleteFunc(n.firstTaints, n.isStrangeTaint)
		}
	}
	if phase != n.phase || teaches != n.teaches || young != n.young {
		c.touch(n.pool)
	}
	n.phase, n.teaches, n.young, n.arrival = phase, teaches, young, arrival
}

func (n *node) phaseNow(young, lacksDevices bool) Phase {
	object := n.object
	switch {
	case isStopped(object):
		return Standby
	case object.Cordoned || object.HasTaint(cluster.ToBeDeletedTaint, cluster.DisruptedTaint):
		return Draining
	case !n.isStarting() && !lacksDevices && (!young || !awaitsInitialization(object)):
		return Usable
	case young && (!object.NotReady || !object.HasTaint(corev1.TaintNodeUnreachable)):
		return Joining
	default:
		return Failed
	}
}

func (n *node) isStarting() bool {
	return n.object.NotReady || slices.ContainsFunc(n.object.Taints, n.isStartupTaint)
}

func isStopped(node *cluster.Node) bool { return node.NotReady && node.HasTaint(shutdownTaint) }

// Karpenter labels a node once it has matched it with its order, and again once it has all that its pods asked for.
const registeredLabel, initializedLabel = "karpenter.sh/registered", "karpenter.sh/initialized"

func awaitsInitialization(node *cluster.Node) bool {
	return node.Labels[registeredLabel] == "true" && node.Labels[initializedLabel] != "true"
}
