package placement

import (
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/packing"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// packer is what the default policy knows of accelerators.
type packer struct {
	mix packing.Mix
	// inUse counts the nodes that have accelerators and are not idle.
	inUse int
	// recent is the nodes that pods went to, the last first. They are those that are being filled. It may name nodes that are gone.
	recent [8]*Node
	// rooms is by id, and spares a sample from touching the nodes that are full.
	rooms []fitindex.Size
	// shortlist is kept for its space.
	shortlist []rated
	// usual is the accelerator that was met last. Most clusters have one, and to look it up costs as much as to weigh a node.
	usual accelerator
}

type accelerator struct {
	name string
	// thousandths is in a value of 1.
	thousandths int64
	isClass     bool
}

// nodePacking is a node as the packer sees it. The room is read when it is first needed after a change.
type nodePacking struct {
	inUse, read bool
	room        packing.Room
	// stranded is as of that version of the gauge.
	stranded float64
	version  uint64
}

// cardsIn is the accelerators of a list, in thousandths. Devices that come through claims may be listed under several names.
func (p *packer) cardsIn(list resources.List) int64 {
	var plain, claimed int64
	for _, amount := range list {
		switch amount.Name {
		case resources.CPU, resources.Memory, resources.Pods:
			continue
		case p.usual.name:
		default:
			if !resources.IsAccelerator(amount.Name) {
				continue
			}
			p.usual = accelerator{amount.Name, packing.Card / resources.Unit(amount.Name), resources.IsClass(amount.Name)}
		}
		if thousandths := min(max(0, amount.Value), resources.MaxRequest) * p.usual.thousandths; p.usual.isClass {
			claimed = max(claimed, thousandths)
		} else {
			plain = min(resources.MaxRequest, plain+thousandths)
		}
	}
	return max(plain, claimed)
}

// askOf takes the accelerators of some requests for equal shares of as few cards as can be.
func (p *packer) askOf(requests resources.List) packing.Ask {
	ask := packing.Ask{CPU: requests.Get(resources.CPU), Memory: requests.Get(resources.Memory)}
	if total := p.cardsIn(requests); total > 0 {
		ask.Cards = (total + packing.Card - 1) / packing.Card
		ask.Share = total / ask.Cards
	}
	return ask
}

// learn takes in that a pod came to a node or left it. A pod has left once it terminates.
func (c *Cluster) learn(pod *cluster.Pod, node *Node, came bool) {
	if !c.policy.packs || c.trying || pod.Terminating || pod.PerNode || node.Object != nil && node.accelerators == 0 {
		return
	}
	p := &c.packer
	if !came {
		p.mix.End(p.askOf(pod.Requests))
		return
	}
	p.mix.Start(p.askOf(pod.Requests))
	at := slices.Index(p.recent[:len(p.recent)-1], node)
	if at < 0 {
		at = len(p.recent) - 1
	}
	copy(p.recent[1:], p.recent[:at])
	p.recent[0] = node
}

// relearn takes in a pod whose devices have become known, as they do after a restart.
func (c *Cluster) relearn(old, pod *cluster.Pod, node *Node) {
	if c.packer.cardsIn(old.Requests) != c.packer.cardsIn(pod.Requests) {
		c.learn(pod, node, true)
	}
}

func (c *Cluster) setPacks(packs bool) {
	if c.policy.packs = packs; packs {
		c.devices.PackBy(c.packer.mix.Gauge())
	} else {
		c.devices.PackBy(nil)
	}
}

// notePacking takes in a node as it is ranked, and forgetPacking undoes that.
func (c *Cluster) notePacking(node *Node, room *fitindex.Size) {
	if node.accelerators == 0 {
		return
	}
	if missing := node.id + 1 - len(c.packer.rooms); missing > 0 {
		c.packer.rooms = append(c.packer.rooms, make([]fitindex.Size, missing)...)
	}
	c.packer.rooms[node.id] = *room
	if slices.ContainsFunc(node.residents, func(r *resident) bool { return !r.pod.PerNode }) {
		node.packing.inUse = true
		c.packer.inUse++
	}
}

func (c *Cluster) forgetPacking(node *Node) {
	if node.packing.inUse {
		c.packer.inUse--
	}
	node.packing.inUse, node.packing.read = false, false
}

func (c *Cluster) roomOf(node *Node) *packing.Room {
	p := &node.packing
	if !p.read {
		size := &node.entries[plainOrder].room
		p.read, p.version, p.room = true, math.MaxUint64, packing.Room{CPU: size[0], Memory: size[1], Parts: p.room.Parts[:0]}
		cards := c.devices.Cards(node.Name)
		for _, free := range cards {
			p.room.Include(free)
		}
		if cards == nil {
			p.room.Whole = c.packer.cardsIn(node.Free()) / packing.Card
		}
	}
	return &p.room
}

func (c *Cluster) candidate(node *Node, order int) packing.Candidate {
	p, gauge, room := &node.packing, c.packer.mix.Gauge(), c.roomOf(node)
	if p.version != gauge.Version() {
		p.stranded, p.version = gauge.Stranded(room), gauge.Version()
	}
	candidate := packing.Candidate{Room: room, Stranded: p.stranded, Fullness: node.entries[order].score}
	if order == plainOrder {
		candidate.Fullness *= 2
	}
	if !p.inUse {
		candidate.Opens = node.accelerators
	}
	return candidate
}
