package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Shape is all that decides where a pod may run. Pods of one shape share one attempt.
// It includes the pod's namespace and labels, which other pods may select. A shared one has only the labels that are read.
type Shape struct {
	Class    *Class
	Requests resources.List
	Size     fitindex.Size
	// Demand is nil unless the pod needs a claim on some nodes.
	Demand *devices.Demand

	// pod is the first pod of this shape. Only what is part of the key may be read from it.
	pod         *cluster.Pod
	constraints *cluster.Constraints
	alone       bool

	affinity, antiAffinity []*counter
	spread, softSpread     []spreadRule
	preferredNodes         []weighted[*region]
	preferredPeers         []weighted[*counter]

	// existingTerms is other pods' terms that select this one, as of existingTermsVersion.
	existingTerms        []*existingPodTerm
	existingTermsVersion uint64
	// plan is dropped when the shape is woken, and everything that it was made from wakes the shape.
	plan *volumePlan

	// omissions has the keys of the labels that a shared shape left out. It is split once one of them is read.
	omissions []*omission
	split     bool

	key      string
	serial   uint64
	users    int
	refs     []*ref
	watching []topic
	woken    bool
}

type weighted[T any] struct {
	weight int
	value  T
}

var unconstrained cluster.Constraints

func constraintsOf(pod *cluster.Pod) *cluster.Constraints {
	if pod.Constraints == nil {
		return &unconstrained
	}
	return pod.Constraints
}

// Acquire returns the pod's shape, the same one for as long as it is in use. Each call needs a Release.
// It has all the pod's labels, so it stays true whatever selectors come.
func (c *Cluster) Acquire(pod *cluster.Pod) *Shape { return c.acquire(pod, false, []byte(pod.Labels)) }

func (c *Cluster) acquire(pod *cluster.Pod, shared bool, labels []byte) *Shape {
	constraints := constraintsOf(pod)
	demand := c.devices.DemandOf(pod)
	var refs []*ref
	class := c.acquireClass(&refs, constraints)
	k := c.newKey("shape").flag(shared).bytes(labels).number(int64(class.serial)).pod(pod)
	if demand != nil {
		k = k.text(demand.Key)
	}
	if shape := c.shapes[string(k)]; shape != nil {
		c.shared.release(refs)
		return c.Retain(shape)
	}
	shape := &Shape{
		Class: class, Requests: pod.Requests, Size: fitindex.SizeOf(pod.Requests), Demand: demand,
		pod: pod, constraints: constraints, key: string(k), serial: c.nextSerial(), refs: refs,
	}
	c.shapes[shape.key] = shape
	if constraints.Unsupported != "" {
		// It fits nowhere, and may have any number of terms.
		return c.Retain(shape)
	}
	if constraints.NodeAffinity != nil {
		for _, term := range constraints.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			shape.preferredNodes = append(shape.preferredNodes, weighted[*region]{int(term.Weight), c.acquirePreferred(&shape.refs, term.Preference)})
		}
	}
	shape.alone = shape.repelsItself()
	c.acquireAffinity(shape)
	c.acquireSpread(shape)
	return c.Retain(shape)
}

// Retain acquires a shape that is already in use, once more.
func (c *Cluster) Retain(shape *Shape) *Shape {
	shape.users++
	return shape
}

// Release undoes one Acquire or Retain.
func (c *Cluster) Release(shape *Shape) {
	shape.users--
	if shape.users > 0 {
		return
	}
	if !shape.split {
		c.unlist(shape)
	}
	c.unwatch(shape)
	c.shared.release(shape.refs)
}

// unlist keeps further pods from getting the shape.
func (c *Cluster) unlist(shape *Shape) {
	delete(c.shapes, shape.key)
	for _, o := range shape.omissions {
		delete(o.shapes, shape)
	}
}

func oldestFirst(a, b *Shape) int { return cmp.Compare(a.serial, b.serial) }

// pod spells out all of a shape but its class and labels.
func (k key) pod(pod *cluster.Pod) key {
	k = k.text(pod.Namespace).number(int64(pod.Priority)).length(len(pod.Requests))
	for _, amount := range pod.Requests {
		k = k.text(amount.Name).number(amount.Value)
	}
	c := constraintsOf(pod)
	k = k.text(c.Unsupported).length(len(c.Images))
	for _, image := range c.Images {
		k = k.number(int64(image))
	}
	k = k.length(len(c.Ports))
	for _, port := range c.Ports {
		k = k.number(int64(port.Number)).text(port.Protocol).text(port.IP)
	}
	k = k.length(len(c.Claims))
	for _, use := range c.Claims {
		k = k.text(use.Name).flag(use.Ephemeral)
		if use.Ephemeral {
			k = k.text(pod.UID)
		}
	}
	k = k.length(len(c.Disks))
	for _, disk := range c.Disks {
		k = k.text(disk.Driver).text(disk.Handle).flag(disk.Exclusive)
	}
	for _, terms := range [][]cluster.PodTerm{c.Affinity, c.AntiAffinity} {
		k = k.length(len(terms))
		for i := range terms {
			k = k.podTerm(&terms[i], "").number(int64(terms[i].Weight))
		}
	}
	k = k.length(len(c.Spread))
	for _, s := range c.Spread {
		k = k.selector(s.Selector).text(s.TopologyKey).number(int64(s.MaxSkew)).number(int64(s.MinDomains))
		k = k.flag(s.Preferred).flag(s.IgnoreAffinity).flag(s.HonorTaints)
	}
	if c.NodeAffinity != nil {
		for _, term := range c.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			k = k.number(int64(term.Weight)).nodeTerm(term.Preference)
		}
	}
	return k
}

// Need says what a node would have to offer. It reads the shape alone, so it does not change as
// nodes come and go.
func (s *Shape) Need() string { return s.NeedWith(s.Class.nodeSelector) }

// NeedWith is Need for a pod whose own node selector is not all of the shape's.
func (s *Shape) NeedWith(nodeSelector map[string]string) string {
	need := "room for another pod"
	if requests := slices.DeleteFunc(slices.Clone(s.Requests), func(a resources.Amount) bool { return a.Name == resources.Pods }); len(requests) > 0 {
		need = requests.String() + " free"
	}
	need = "No node that this pod may use has " + need + "."

	var limits []string
	name := func(limit string, present bool) {
		if present {
			limits = append(limits, limit)
		}
	}
	name("node selector", len(nodeSelector) > 0)
	name("node affinity", s.Class.required.selector != nil)
	name("host ports", len(s.constraints.Ports) > 0)
	name("pod affinity", len(s.affinity) > 0)
	name("pod anti-affinity", len(s.antiAffinity) > 0)
	name("topology spread", len(s.spread) > 0)
	name("volumes", len(s.constraints.Claims)+len(s.constraints.Disks) > 0)
	name("resource claims", s.Demand.Claims())
	for _, feature := range s.Class.features {
		limits = append(limits, "need for the node feature "+feature)
	}
	last := len(limits) - 1
	if last < 0 {
		return need
	}
	list := limits[last]
	if last > 0 {
		list = strings.Join(limits[:last], ", ") + " and " + list
	}
	return need + " The choice of nodes is limited by its " + list + "."
}
