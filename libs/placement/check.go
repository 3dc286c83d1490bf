package placement

import "slices"

// Refusal is why a node cannot take a pod.
type Refusal uint8

// The refusals, in the order in which they are checked.
const (
	Accepted Refusal = iota
	Gone
	Closed
	Tainted
	NotSelected
	FeatureMissing
	NoRoom
	PortTaken
	Obstructed
	DiskInUse
	ClaimInUse
	VolumeUnreachable
	NoVolume
	DriverMissing
	AttachLimit
	NoDevices
	Skewed
	Affinity
	AntiAffinity
)

// String is the refusal as a clause.
func (r Refusal) String() string {
	return [...]string{
		Accepted:          "the node can take the pod",
		Gone:              "the node does not exist",
		Closed:            "the node is cordoned or not ready",
		Tainted:           "the node has a taint that the pod does not tolerate",
		NotSelected:       "the node does not match the pod's node selector or affinity",
		FeatureMissing:    "the node does not declare a feature that the pod needs",
		NoRoom:            "the node has too little room",
		PortTaken:         "a host port is taken",
		Obstructed:        "no node can run the pod",
		DiskInUse:         "another pod on the node uses the same disk",
		ClaimInUse:        "another pod uses a ReadWriteOncePod claim",
		VolumeUnreachable: "the node cannot reach one of the pod's volumes",
		NoVolume:          "no volume can be bound or provisioned for the node",
		DriverMissing:     "the CSI driver of one of the pod's volumes has not registered on the node",
		AttachLimit:       "the node cannot attach that many volumes",
		NoDevices:         "the node's devices cannot satisfy the pod's resource claims",
		Skewed:            "the pod's topology spread does not allow the node",
		Affinity:          "the pod's affinity to other pods is not met",
		AntiAffinity:      "anti-affinity keeps the pod away",
	}[r]
}

// Fits reports whether a pod of this shape may be added to the node.
func (c *Cluster) Fits(shape *Shape, node *Node) bool {
	return shape.Class.Admits(node) && c.Check(shape, node) == Accepted
}

// Check returns the first reason why a pod of this shape may not be added to the node, which may
// be a Template. The shape must have been acquired.
func (c *Cluster) Check(shape *Shape, node *Node) Refusal {
	if node.Object == nil {
		return Gone
	}
	if !shape.Class.Admits(node) {
		return shape.Class.refusal(node.Object)
	}
	nominees, free := node.nomineesAhead(shape), node.Free()
	for _, n := range nominees {
		free = free.Minus(n.pod.Requests)
	}
	if !shape.Requests.FitsIn(free) {
		return NoRoom
	}
	if ports := shape.constraints.Ports; node.ports.clashes(ports) ||
		slices.ContainsFunc(nominees, func(n *nominee) bool { return n.ports.clashes(ports) }) {
		return PortTaken
	}
	if c.Obstacle(shape) != "" {
		return Obstructed
	}
	switch refusal := c.checkVolumes(shape, node, nominees); {
	case refusal != Accepted:
		return refusal
	case !c.hasDevices(shape, node):
		return NoDevices
	case !c.meetsSpread(shape, node, nominees):
		return Skewed
	case !c.meetsAffinity(shape, node):
		return Affinity
	case !c.meetsAntiAffinity(shape, node, nominees):
		return AntiAffinity
	default:
		return Accepted
	}
}

// Obstacle says why no node, present or future, could run the shape, or returns "".
func (c *Cluster) Obstacle(shape *Shape) string {
	if unsupported := shape.constraints.Unsupported; unsupported != "" {
		return cannotCheck(unsupported)
	}
	if shape.Demand != nil && shape.Demand.Obstacle != "" {
		return shape.Demand.Obstacle
	}
	return c.planOf(shape).obstacle
}

func cannotCheck(what string) string {
	return "Tidemark cannot check " + what + "; use the default scheduler for this pod."
}
