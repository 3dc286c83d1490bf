package placement

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// someAddress files the nodes on which a port is taken, on whichever address.
const someAddress = "*"

// portSet counts the uses of each port, on its own address and on someAddress.
type portSet map[cluster.Port]int

func (s *portSet) count(port cluster.Port, delta int) {
	if *s == nil {
		*s = portSet{}
	}
	multimap.Count(*s, port, delta)
	multimap.Count(*s, onAddress(port, someAddress), delta)
}

func (s portSet) clashes(wanted []cluster.Port) bool {
	return len(s) > 0 && slices.ContainsFunc(wanted, func(port cluster.Port) bool {
		if port.IP == "" {
			return s[onAddress(port, someAddress)] > 0
		}
		return s[port]+s[onAddress(port, "")] > 0
	})
}

func onAddress(port cluster.Port, ip string) cluster.Port {
	port.IP = ip
	return port
}

func (c *Cluster) countPorts(r *resident, delta int) {
	node := r.node
	for _, port := range constraintsOf(r.pod).Ports {
		node.ports.count(port, delta)
		for _, filed := range []cluster.Port{port, onAddress(port, someAddress)} {
			c.ports.put(filed, node.id, node.ports[filed] > 0)
		}
	}
}

func (c *Cluster) narrowByPorts(shape *Shape, nodes nodeSet) {
	for _, port := range shape.constraints.Ports {
		if port.IP == "" {
			nodes.putAll(c.ports[onAddress(port, someAddress)], false)
		} else {
			nodes.putAll(c.ports[port], false)
			nodes.putAll(c.ports[onAddress(port, "")], false)
		}
	}
}
