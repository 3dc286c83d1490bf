package placement

import (
	"reflect"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// resident is a pod on a node.
type resident struct {
	pod           *cluster.Pod
	node          *Node
	existingTerms []*existingPodTerm
	// slot is its index among the residents of its namespace.
	slot   int32
	lifted bool
}

// Add puts a pod on a node, whether or not it fits.
func (c *Cluster) Add(pod *cluster.Pod, name string) {
	node := c.node(name)
	r := &resident{pod: pod, node: node, existingTerms: c.acquireExistingTerms(pod, node)}
	node.residents = append(node.residents, r)
	c.namespace(pod.Namespace).add(r)
	c.learn(pod, node, true)
	node.free.Subtract(pod.Requests)
	c.count(r, 1)
	c.devices.Enter(pod, name)
	c.rank(node)
}

// Remove undoes Add, and must be given the same value.
func (c *Cluster) Remove(pod *cluster.Pod, name string) {
	r := c.resident(pod, name)
	node := r.node
	c.count(r, -1)
	c.devices.Leave(pod)
	node.free.Add(pod.Requests)
	node.residents = multimap.Without(node.residents, r)
	c.namespaces[pod.Namespace].remove(r)
	c.forgetNamespaceIfUnused(pod.Namespace)
	c.releaseExistingTerms(r.existingTerms)
	c.learn(pod, node, false)
	c.rank(node)
	c.open(node)
	c.forgetIfUnused(node)
}

// Replace swaps a pod on a node for a newer value of it. It reports room only if some was freed.
func (c *Cluster) Replace(old, pod *cluster.Pod, name string) {
	if !sameToOthers(old, pod) {
		c.Add(pod, name)
		c.Remove(old, name)
		return
	}
	r := c.resident(old, name)
	r.pod = pod
	if slices.Equal(old.Requests, pod.Requests) {
		return
	}
	c.relearn(old, pod, r.node)
	r.node.free.Add(old.Requests)
	r.node.free.Subtract(pod.Requests)
	c.rank(r.node)
	if !old.Requests.FitsIn(pod.Requests) {
		c.open(r.node)
	}
}

// Lift takes a pod that was added out of all that Fits reads, to ask what its eviction would
// achieve. It wakes nobody and moves no node. Find must not be used, nor anything else changed,
// until every lifted pod is restored.
func (c *Cluster) Lift(pod *cluster.Pod, name string) {
	c.setLifted(c.resident(pod, name), true)
}

// Restore undoes Lift.
func (c *Cluster) Restore(pod *cluster.Pod, name string) {
	c.setLifted(c.resident(pod, name), false)
}

func (c *Cluster) setLifted(r *resident, lifted bool) {
	c.muted = true
	r.lifted = lifted
	c.devices.SetLifted(r.pod, lifted)
	if lifted {
		r.node.free.Add(r.pod.Requests)
		c.count(r, -1)
	} else {
		r.node.free.Subtract(r.pod.Requests)
		c.count(r, 1)
	}
	c.muted = false
}

func (c *Cluster) resident(pod *cluster.Pod, name string) *resident {
	residents := c.nodes[name].residents
	return residents[slices.IndexFunc(residents, func(r *resident) bool { return r.pod == pod })]
}

// sameToOthers reports whether two values of a pod differ in nothing that count reads.
func sameToOthers(a, b *cluster.Pod) bool {
	x, y := constraintsOf(a), constraintsOf(b)
	sameTerm := func(s, t cluster.PodTerm) bool { return reflect.DeepEqual(s, t) }
	return a.Namespace == b.Namespace && a.Terminating == b.Terminating && a.Labels == b.Labels &&
		slices.Equal(x.Ports, y.Ports) && slices.Equal(x.Claims, y.Claims) && slices.Equal(x.Disks, y.Disks) &&
		slices.EqualFunc(x.Affinity, y.Affinity, sameTerm) && slices.EqualFunc(x.AntiAffinity, y.AntiAffinity, sameTerm)
}

func (c *Cluster) countResidents(node *Node, delta int) {
	for _, r := range node.residents {
		c.count(r, delta)
	}
}

// count adds a pod to, or removes it from, everything but its node's room.
// A pod on a node that does not exist counts for nothing.
func (c *Cluster) count(r *resident, delta int) {
	if r.node.Object == nil {
		return
	}
	c.countPorts(r, delta)
	c.countVolumes(r, delta)
	c.countAsPeer(r, delta)
	for _, s := range r.existingTerms {
		c.tallyUp(&s.tally, r.node, delta)
	}
}

// nominee is a pod for which another scheduler is making room on a node.
type nominee struct {
	pod *cluster.Pod
	// forbidding is its required anti-affinity. It is in no tally, since it holds for this node alone.
	forbidding  []*existingPodTerm
	ports       portSet
	inlineDisks map[cluster.Disk]int
}

// Nominate keeps room on pod.Nominated for a pending pod, from shapes of no higher priority.
func (c *Cluster) Nominate(pod *cluster.Pod) {
	node := c.node(pod.Nominated)
	n := &nominee{pod: pod, forbidding: c.acquireForbiddingTerms(pod, node), inlineDisks: map[cluster.Disk]int{}}
	for _, port := range constraintsOf(pod).Ports {
		n.ports.count(port, 1)
	}
	for _, disk := range constraintsOf(pod).Disks {
		n.inlineDisks[disk]++
	}
	node.nominees = append(node.nominees, n)
	c.nominees++
	c.announceDisks(pod)
}

// Unnominate undoes Nominate, and must be given the same value.
func (c *Cluster) Unnominate(pod *cluster.Pod) {
	node := c.nodes[pod.Nominated]
	at := slices.IndexFunc(node.nominees, func(n *nominee) bool { return n.pod == pod })
	c.releaseExistingTerms(node.nominees[at].forbidding)
	node.nominees = slices.Delete(node.nominees, at, at+1)
	c.nominees--
	c.open(node)
	c.forgetIfUnused(node)
}

// nomineesAhead returns the node's nominees to which the shape must give way.
func (n *Node) nomineesAhead(shape *Shape) (ahead []*nominee) {
	for _, candidate := range n.nominees {
		if candidate.pod.Priority >= shape.pod.Priority {
			ahead = append(ahead, candidate)
		}
	}
	return ahead
}
