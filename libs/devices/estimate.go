package devices

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// estimateWork is the most that one estimate spends on a tenant's selectors. Past it, they rule nothing out.
const estimateWork = 2000

// estimate is what can be said of a claim before it has devices.
type estimate struct {
	// room is the least that it takes of a node, and charges the most that it could count for.
	room, charges resources.List
	// cards is how many GPUs it would rather have, and share the thousandths of each.
	cards, share int64
}

func (e *estimate) equal(other *estimate) bool {
	return slices.Equal(e.room, other.room) && slices.Equal(e.charges, other.charges) && e.cards == other.cards && e.share == other.share
}

// survey is what the devices of the whole cluster come to.
type survey struct {
	// kinds sorts each class's devices by all that bears on what a claim takes of them, and most is how many one node could reach.
	kinds map[string][]*kind
	most  map[string]int64
	// capacity is what all the devices would be charged.
	capacity resources.List
}

type kind struct {
	rate    rate
	devices []*device
}

func (r *Registry) takeSurvey() survey {
	s := survey{kinds: map[string][]*kind{}, most: map[string]int64{}}
	var capacity resources.Tally
	type kindID struct{ class, kind string }
	byID := map[kindID]*kind{}
	type place struct{ class, node string }
	counts := map[place]int64{}
	for _, p := range r.inventory.sortedPools() {
		for _, listing := range p.slices {
			for _, d := range listing.devices {
				known := r.ratedOf(d)
				if len(d.classes) > 0 {
					capacity.Add(known.rate.times(whole, d.classes[0].Name))
				}
				for _, c := range d.classes {
					id := kindID{c.Name, known.kind}
					if byID[id] == nil {
						byID[id] = &kind{rate: known.rate}
						s.kinds[c.Name] = append(s.kinds[c.Name], byID[id])
					}
					byID[id].devices = append(byID[id].devices, d)
					counts[place{c.Name, d.node}]++
				}
			}
		}
	}
	for at, count := range counts {
		if at.node != "" {
			count += counts[place{class: at.class}]
		}
		s.most[at.class] = max(s.most[at.class], count)
	}
	s.capacity = capacity.View()
	return s
}

// rated is a device's rate and the key of its kind, under one version of the rates.
type rated struct {
	version int
	rate    rate
	kind    string
}

func (r *Registry) ratedOf(d *device) *rated {
	if d.rated.version != r.ratesVersion {
		found := r.rates.of(d)
		if d.rated = (rated{r.ratesVersion, found, fmt.Sprint(found)}); d.shareable() {
			d.rated.kind += digestOf(d.Capacity)
		}
	}
	return &d.rated
}

func (r *Registry) estimateOf(s *spec) (sum estimate) {
	if s.problem != "" {
		return sum
	}
	work := estimateWork
	for _, alternatives := range s.requests {
		var one estimate
		for i := range alternatives {
			other := r.estimateAlternative(&alternatives[i], &work)
			if i == 0 {
				one = other
			} else if alternatives[i].count <= resourcev1.AllocationResultsMaxSize {
				one.room, one.charges = one.room.CappedBy(other.room), one.charges.Covering(other.charges)
			}
		}
		sum = estimate{sum.room.Plus(one.room), sum.charges.Plus(one.charges), sum.cards + one.cards, max(sum.share, one.share)}
	}
	return sum
}

func (r *Registry) estimateAlternative(a *alternative, work *int) (e estimate) {
	c := r.inventory.class(a.class)
	if c == nil || a.admin {
		return e
	}
	kinds, least := r.survey.kinds[a.class], int64(whole)
	if len(kinds) > 1 {
		if selected := slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool { return !a.maySelect(k, work) }); len(selected) > 0 {
			kinds = selected
		}
	}
	count := min(a.count, resourcev1.AllocationResultsMaxSize)
	most := count
	if a.all {
		most = max(1, min(r.survey.most[a.class], resourcev1.AllocationResultsMaxSize))
	}
	for _, k := range kinds {
		if p, possible := r.partFor(a, k.devices[0]); possible {
			least, e.charges = min(least, p.least), e.charges.Covering(k.rate.times(p.most, a.class).Times(most))
		}
	}
	if e.charges == nil {
		if e.charges = r.rates.ofClass(c).times(whole, a.class).Times(most); a.capacity != nil {
			// The devices that come may be large enough to share.
			least = 1
		}
	}
	if e.room = amountOf(c.room, least*count); len(kinds) > 0 && kinds[0].devices[0].accelerator {
		e.cards, e.share = count, least
	}
	return e
}

// maySelect reports whether the selectors could pick a device of the kind, as far as the work that is left can tell.
func (a *alternative) maySelect(k *kind, work *int) bool {
	return slices.ContainsFunc(k.devices, func(d *device) bool {
		return !slices.ContainsFunc(a.selectors, func(s *selector) bool {
			found, known := s.recall(d)
			if !known && s.mostWork() <= *work {
				var spent int
				found, spent = s.evaluate(d)
				*work, known = *work-spent, true
			}
			return known && !found.matches
		})
	})
}

// partFor asks the allocator how much of an unused device an alternative would get, since the device's policy rounds that.
func (r *Registry) partFor(a *alternative, like *device) (p part, possible bool) {
	if !like.shareable() {
		return part{whole, whole}, true
	}
	const name = "sample"
	sample := &cluster.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{
		Driver: like.id.driver, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1},
		Devices: []resourcev1.Device{{Name: name, AllowMultipleAllocations: like.AllowMultipleAllocations, Capacity: like.Capacity}},
	}}
	s := r.inventory.draftStock(&cluster.Node{Name: name, Slices: []*cluster.ResourceSlice{sample}})
	at := slices.IndexFunc(s.pools, func(p *pool) bool { return p.id.pool == name })
	s.pools, s.devices = s.pools[at:at+1], s.pools[at].slices[0].devices
	wanted := r.inventory.newSpec("", resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: name, Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: a.class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1, Capacity: a.capacity,
	}}}})
	o := offer{stock: s, specs: []*spec{wanted}, matches: [][]answer{{{matches: true}}}}
	results, _, _ := r.allocate(&o, quickSteps)
	if results == nil {
		return part{}, false
	}
	return like.partOf(&results[0].Devices.Results[0]), true
}
