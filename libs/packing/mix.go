package packing

import (
	"math"
	"math/bits"
	"slices"
	"sort"
)

const (
	// An ask counts half as much after about 1,300 more: each review keeps seven eighths of the weights.
	reviewEvery, kept = 256, 0.875
	// maxKinds are remembered, and the heaviest typicalKinds of them are what a node is measured by.
	maxKinds, typicalKinds = 256, 32
	// turnoverSpan is about how many starts Turnover looks back on.
	turnoverSpan = 128
	// forgotten is the weight below which a share is dropped.
	forgotten = 0.01
)

// Mix is the recent asks for cards. Its size is bounded, and its answers change only with Start and End.
// The zero value knows of none, and finds nothing stranded.
type Mix struct {
	kinds []kind
	index map[kindID]int
	// shares is the weight of the asks for each part of a card.
	shares [Card + 1]float64

	starts, nextReview uint64
	started, ended     float64
	gauge              Gauge
}

// kindID joins the asks that are within a factor of about 1.4 of one another.
type kindID struct{ cpu, memory, cards, share uint8 }

// kind has the weighted sums of its asks.
type kind struct {
	id                                kindID
	weight, cpu, memory, cards, share float64
}

func halfOctave(value int64) uint8 {
	length := bits.Len64(uint64(value))
	if length < 2 {
		return uint8(length)
	}
	return uint8(2*length) + uint8(value>>(length-2)&1)
}

// Start learns from a pod that has got a node.
func (m *Mix) Start(ask Ask) {
	if !ask.wantsCards() {
		return
	}
	ask.CPU, ask.Memory = max(0, ask.CPU), max(0, ask.Memory)
	// Whole cards are a kind apart from the largest shares.
	k := m.kindOf(kindID{halfOctave(ask.CPU), halfOctave(ask.Memory), halfOctave(ask.Cards), halfOctave(ask.Share + ask.Share/Card*Card)})
	k.weight, k.cpu, k.memory = k.weight+1, k.cpu+float64(ask.CPU), k.memory+float64(ask.Memory)
	k.cards, k.share = k.cards+float64(ask.Cards), k.share+float64(ask.Share)
	m.shares[ask.Share]++
	m.started, m.ended = m.started*(1-1.0/turnoverSpan)+1, m.ended*(1-1.0/turnoverSpan)

	if m.starts++; m.starts%reviewEvery == 0 {
		m.fade()
	}
	// While few asks are known, each tells much.
	if m.starts >= m.nextReview {
		m.nextReview = m.starts + min(reviewEvery, 1+m.starts/4)
		m.gauge.calibrate(m.typical(), &m.shares)
	}
}

// End learns from a pod that has left its node.
func (m *Mix) End(ask Ask) {
	if ask.wantsCards() {
		m.ended = min(m.ended+1, 2*m.started)
	}
}

// Starts counts the asks learned so far.
func (m *Mix) Starts() uint64 { return m.starts }

// Turnover is how many pods have lately ended for each that started, up to 1.
func (m *Mix) Turnover() float64 {
	if m.started == 0 {
		return 0
	}
	return min(1, m.ended/m.started)
}

// Gauge measures by this mix, now and later.
func (m *Mix) Gauge() *Gauge { return &m.gauge }

// kindOf makes way for a new kind by forgetting the rarest.
func (m *Mix) kindOf(id kindID) *kind {
	at, known := m.index[id]
	if known {
		return &m.kinds[at]
	}
	if m.index == nil {
		m.index = map[kindID]int{}
	}
	if at = len(m.kinds); at < maxKinds {
		m.kinds = append(m.kinds, kind{})
	} else {
		at = 0
		for i := range m.kinds {
			if m.kinds[i].weight < m.kinds[at].weight {
				at = i
			}
		}
		delete(m.index, m.kinds[at].id)
	}
	m.kinds[at], m.index[id] = kind{id: id}, at
	return &m.kinds[at]
}

func (m *Mix) fade() {
	for i := range m.kinds {
		if k := &m.kinds[i]; k.weight >= forgotten {
			*k = kind{k.id, k.weight * kept, k.cpu * kept, k.memory * kept, k.cards * kept, k.share * kept}
		}
	}
	for share := range m.shares {
		if m.shares[share] *= kept; m.shares[share] < forgotten {
			m.shares[share] = 0
		}
	}
}

// typical returns the mean ask of each of the heaviest kinds. A kind weighs the number of its asks times the root of their size.
// By number alone no node would be kept whole for a large ask, and by size alone the small ones that fill gaps would hardly count.
func (m *Mix) typical() []typical {
	heaviest := make([]typical, 0, typicalKinds+1)
	for _, k := range m.kinds {
		weight := math.Sqrt(k.cards * k.share)
		if k.weight < forgotten || len(heaviest) == typicalKinds && weight <= heaviest[typicalKinds-1].weight {
			continue
		}
		at := sort.Search(len(heaviest), func(i int) bool { return heaviest[i].weight < weight })
		mean := func(sum float64) int64 { return int64(sum/k.weight + 0.5) }
		heaviest = slices.Insert(heaviest, at, typical{Ask: Ask{mean(k.cpu), mean(k.memory), mean(k.cards), mean(k.share)}, weight: weight})
		heaviest = heaviest[:min(len(heaviest), typicalKinds)]
	}
	return heaviest
}
