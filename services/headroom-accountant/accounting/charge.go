package accounting

import (
	"maps"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Only the core knows what claims and models come to. It publishes that for the pods whose requests do not say it.

// setCharges waits for the progress, so that a shared claim which passes from one pod to another is never free or counted twice.
func (a *Accountant) setCharges() {
	for _, uid := range slices.Sorted(maps.Keys(a.stagedCharges)) {
		t := a.track(uid)
		t.charge = a.stagedCharges[uid]
		a.update(t, a.sequence)
	}
	clear(a.stagedCharges)
}

// charges returns what a pod with these requests counts for.
func (t *tracked) charges(requests resources.List) resources.List {
	if t.charge == nil {
		return requests
	}
	return t.charge.Amounts
}

func (a *Accountant) setDevices(devices resources.List) {
	if !slices.Equal(devices, a.devices) {
		a.capacity.Subtract(a.devices)
		a.capacity.Add(devices)
		a.devices = devices
	}
}
