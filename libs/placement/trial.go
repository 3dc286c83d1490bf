package placement

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
)

// Trial places pods for a moment, to see whether several fit together. It wakes nobody, or a trial
// that fails would wake itself for ever. Until End, only Lift, Restore and the trial may change the cluster.
type Trial struct {
	c              *Cluster
	placed, lifted []*resident
	revealed       []*Node
	volumes        []string
	claims         []*devices.Assumption
}

// Try begins a trial.
func (c *Cluster) Try() *Trial {
	c.trying = true
	c.devices.SetTrying(true)
	return &Trial{c: c}
}

// Place puts a pod on a node that fits its shape. Pods that are lifted must be restored before End.
//
// The existing volumes that it would get are kept from the other pods' claims. A claim that several of
// them share holds none to the first one's node, since its volume may turn out to be reachable from all.
func (t *Trial) Place(pod *cluster.Pod, shape *Shape, node *Node) {
	c := t.c
	if plan := c.planOf(shape); len(plan.unbound) > 0 {
		chosen, _ := c.chooseVolumes(plan, node)
		for i, v := range chosen {
			if v == nil {
				continue
			}
			if _, taken := c.assumptions.taken[v.Name]; !taken {
				c.assumptions.taken[v.Name], t.volumes = idOf(plan.unbound[i].Claim), append(t.volumes, v.Name)
			}
		}
	}
	c.Add(pod, node.Name)
	t.placed = append(t.placed, node.residents[len(node.residents)-1])
	if claims, _ := c.devices.Assume(pod, node.Name); claims != nil {
		t.claims = append(t.claims, claims)
	}
}

// Lift is Cluster.Lift until End, and lets Find see the room.
func (t *Trial) Lift(pod *cluster.Pod, name string) {
	r := t.c.resident(pod, name)
	t.c.setLifted(r, true)
	t.lifted = append(t.lifted, r)
	t.Reveal(name)
}

// Reveal lets Find see the room of the pods that the caller has lifted off a node.
func (t *Trial) Reveal(name string) {
	t.c.rank(t.c.nodes[name])
	t.revealed = append(t.revealed, t.c.nodes[name])
}

// End leaves the cluster as the trial found it.
func (t *Trial) End() {
	c := t.c
	for _, claims := range t.claims {
		c.devices.Forget(claims)
	}
	for _, r := range slices.Backward(t.placed) {
		c.Remove(r.pod, r.node.Name)
	}
	for _, r := range t.lifted {
		c.setLifted(r, false)
	}
	for _, node := range t.revealed {
		c.rank(node)
	}
	for _, name := range t.volumes {
		delete(c.assumptions.taken, name)
	}
	c.trying = false
	c.devices.SetTrying(false)
}
