package timekeeping

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// What a GiB and a GPU weigh in a node's cost, where a core weighs 1. These are about the ratios of clouds' list prices.
const gibibyteWeight, gpuWeight = 1.0 / 8, 30

// stint is how a pod or a node is counted for a while. It is never changed once it has been.
// A node's goes to the unrequested row, and each pod's takes its part from there, so that the rows always sum to the nodes.
type stint struct {
	ledger.Run
	// host is the run of the pod's node, or nil.
	host      *ledger.Run
	guarantor *guarantor
	// use is zero unless the GPUs are measured.
	use gpuuse.Use
	// kept is true for a run that the ledger keeps: a node, or a pod of Tidemark's that has one.
	waiting, idle, kept bool
}

func (s *stint) isNode() bool { return s.Key.Kind == ledger.Unrequested }

// equal reports whether two stints, either of which may be nil, are counted alike.
func (s *stint) equal(other *stint) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.Key == other.Key && slices.Equal(s.Amounts, other.Amounts) && s.InstanceType == other.InstanceType && s.Share == other.Share &&
		s.Deadline.Equal(other.Deadline) && s.host == other.host && s.guarantor.equal(other.guarantor) && s.waiting == other.waiting && s.idle == other.idle && s.use == other.use
}

func (s *stint) placeOn(host *ledger.Run) {
	s.host, s.Key.Pool, s.InstanceType = host, host.Key.Pool, host.InstanceType
	if s.Amounts.Accelerators() > 0 || devices.ModelIn(s.Amounts) != devices.AnyModel {
		s.Key.Model = host.Key.Model
	}
	if whole := weigh(host.Amounts); whole > 0 {
		s.Share = int64(ledger.WholeNode * weigh(partOf(host, s.Amounts)) / whole)
	}
}

// ofHost is what the pod takes from its node's row.
func (s *stint) ofHost() *stint {
	return &stint{Run: ledger.Run{Amounts: partOf(s.host, s.Amounts), InstanceType: s.InstanceType, Share: s.Share}}
}

// partOf returns what a pod takes of the resources that its node has.
func partOf(host *ledger.Run, amounts resources.List) (part resources.List) {
	for _, has := range host.Amounts {
		if taken := min(has.Value, amounts.Get(has.Name)); taken > 0 {
			part = append(part, resources.Amount{Name: has.Name, Value: taken})
		}
	}
	return part
}

func weigh(amounts resources.List) float64 {
	return float64(amounts.Get(resources.CPU))/resources.Thousandths + float64(amounts.Get(resources.Memory))/(1<<30)*gibibyteWeight + amounts.AcceleratorCount()*gpuWeight
}
