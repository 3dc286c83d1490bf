package devices

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// View says which of a node's devices count as free.
type View int

// The views, the most hopeful first.
const (
	// Drafted is for a node that does not exist yet. What its Slices do not tell counts in the pod's favour.
	Drafted View = iota
	// Empty is for a node as if no claim were allocated.
	Empty
	// PastPlaceholders counts the devices of placeholders as free, and BesidePlaceholders does not.
	PastPlaceholders
	BesidePlaceholders
	// freeNow does not count on claims that are being released either.
	freeNow
	// pastLeaving counts on the pods that are terminating. pastKeeps is BesidePlaceholders without what is kept for pods that wait for those.
	pastLeaving
	pastKeeps
)

// keeps reports whether a device that is held so firmly counts as taken.
func (v View) keeps(g grip) bool {
	switch v {
	case PastPlaceholders:
		return g > yielding
	case freeNow:
		return g > letGo
	case pastLeaving:
		return g > leaving
	default:
		return g > releasing && (g != kept || v != pastKeeps)
	}
}

// offer is a node's devices, laid out for some claims.
type offer struct {
	stock *stock
	specs []*spec
	// uses has what holds each of the pools' devices, and free is by the index in the stock.
	uses []use
	free []int64
	// matches is by alternative, counting through all the specs, and then by the index in the stock.
	matches [][]answer
	// hopeful is for a sample of devices, which lacks the attributes that differ from node to node.
	hopeful bool
	// rank adds up how far down its list each request has to go, at the least.
	rank int
	// order has the indexes of the devices in the order in which they are to be tried, or is nil.
	order []int
}

// Fits reports whether the demand's claims are allocated within reach of the node, or could be. A costly one may be put off: see Undecided.
func (r *Registry) Fits(d *Demand, node *cluster.Node, view View) bool {
	o, possible := r.offerFor(d, node, view)
	return possible && (o == nil || r.satisfies(d, o)) || view <= Empty && r.Undecided(d)
}

// Rank is 0 for a node that looks able to give each request its first alternative, and higher for one that gives later ones.
func (r *Registry) Rank(d *Demand, node *cluster.Node) (rank int, possible bool) {
	o, possible := r.offerFor(d, node, PastPlaceholders)
	if o == nil {
		return 0, possible
	}
	return o.rank, possible
}

// offerFor rules a node out where a count can. It returns no offer if there is nothing to allocate.
func (r *Registry) offerFor(d *Demand, node *cluster.Node, view View) (_ *offer, possible bool) {
	var specs []*spec
	pins := d.pins
	for _, w := range d.wants {
		if c := r.claims[w.shared]; c == nil || r.inForce(c) == nil {
			specs = append(specs, w.spec)
		} else if pin := r.inForce(c).NodeSelector; pin != nil {
			pins = append(slices.Clip(pins), pin)
		}
	}
	if extended, _ := r.extendedSpec(d, node); extended != nil {
		specs = append(specs, extended)
	}
	if len(specs)+len(pins) == 0 {
		return nil, true
	}
	var s *stock
	if n := r.nodes[node.Name]; n != nil && view != Drafted {
		s = n.stock
	} else {
		s = r.inventory.draftStock(node)
	}
	for _, pin := range pins {
		if !s.reaches(nil, nil, pin) {
			return nil, false
		}
	}
	if len(specs) == 0 || view == Drafted && !s.showsClassesOf(specs) {
		return nil, true
	}
	o := &offer{stock: s, specs: specs, hopeful: view == Drafted}
	r.noteUses(o, view)
	return o, r.match(d, o)
}

func (s *stock) showsClassesOf(specs []*spec) bool {
	for _, wanted := range specs {
		for _, a := range slices.Concat(wanted.requests...) {
			if !slices.ContainsFunc(s.devices, func(d *device) bool { return d.isIn(a.class) }) {
				return false
			}
		}
	}
	return true
}

func (r *Registry) noteUses(o *offer, view View) {
	o.free = make([]int64, len(o.stock.devices))
	at := 0
	for _, p := range o.stock.pools {
		for _, listing := range p.slices {
			// A device that the node cannot reach may still draw on the same counters.
			for _, d := range listing.devices {
				free := int64(whole)
				for _, u := range r.holds[d.id] {
					if view > Empty && !ptr.Deref(u.result.AdminAccess, false) && view.keeps(r.gripFrom(u.hold, o.stock.node.Name)) {
						o.uses, free = append(o.uses, u), free-d.partOf(u.result).least
					}
				}
				if at < len(o.free) && o.stock.devices[at] == d {
					o.free[at], at = max(0, free), at+1
				}
			}
		}
	}
}

// match finds the devices that each alternative selects, and reports whether each request has enough.
func (r *Registry) match(d *Demand, o *offer) bool {
	for _, wanted := range o.specs {
		for _, alternatives := range wanted.requests {
			first := -1
			for i := range alternatives {
				a, row, available := &alternatives[i], make([]answer, len(o.stock.devices)), int64(0)
				for j, candidate := range o.stock.devices {
					if !candidate.isIn(a.class) || o.free[j] == 0 && !a.admin && !a.all && !candidate.shareable() {
						continue
					}
					var decided bool
					if row[j], decided = r.selects(d, a, candidate); !decided {
						return false
					}
					if o.hopeful && row[j].err != nil {
						row[j] = answer{matches: true}
					}
					if row[j].matches || row[j].err != nil {
						available++
					}
				}
				if o.matches = append(o.matches, row); first < 0 && available >= a.count {
					first = i
				}
			}
			if first < 0 {
				return false
			}
			o.rank += first
		}
	}
	return true
}

func (r *Registry) selects(d *Demand, a *alternative, candidate *device) (found answer, decided bool) {
	for _, s := range a.selectors {
		if found, decided = s.recall(candidate); !decided {
			if !r.pacing.allows(d, s.mostWork(), r.now) {
				return found, false
			}
			var work int
			found, work = s.evaluate(candidate)
			r.pacing.spend(d.Key, work)
		}
		if !found.matches {
			return found, true
		}
	}
	return answer{matches: true}, true
}
