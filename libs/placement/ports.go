package placement

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// someAddress files the nodes on which a port is taken, on whichever address.
const someAddress = "*"

func portsClash(wanted, taken []cluster.Port) bool {
	for _, a := range wanted {
		for _, b := range taken {
			if a.Number == b.Number && a.Protocol == b.Protocol && (a.IP == b.IP || a.IP == "" || b.IP == "") {
				return true
			}
		}
	}
	return false
}

func onAddress(port cluster.Port, ip string) cluster.Port {
	port.IP = ip
	return port
}

func (c *Cluster) countPorts(r *resident, delta int) {
	node := r.node
	for _, port := range constraintsOf(r.pod).Ports {
		if delta > 0 {
			node.ports = append(node.ports, port)
		} else {
			node.ports = multimap.Without(node.ports, port)
		}
		c.ports.put(port, node.id, slices.Contains(node.ports, port))
		c.ports.put(onAddress(port, someAddress), node.id, portsClash([]cluster.Port{onAddress(port, "")}, node.ports))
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
