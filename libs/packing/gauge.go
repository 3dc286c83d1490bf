package packing

import "math"

// patience is how many asks the rest of a card may wait for one that fits it.
const patience = 50

// Gauge measures room against a mix of asks. A nil or zero one finds nothing stranded, and prefers the tightest card.
type Gauge struct {
	typical []typical
	// fill is how much of a card's free part the shares to come can be expected to use.
	fill    [Card + 1]float64
	version uint64
}

type typical struct {
	Ask
	// The weights add up to 1. perCPU and perMemory are the thousandths that it takes with one of each.
	weight, perCPU, perMemory float64
}

// Version changes whenever the answers may.
func (g *Gauge) Version() uint64 { return g.version }

func (g *Gauge) calibrate(asks []typical, shares *[Card + 1]float64) {
	g.version++
	g.typical = asks
	var total float64
	for _, t := range asks {
		total += t.weight
	}
	for i := range asks {
		t := &asks[i]
		amount := float64(t.Cards) * float64(t.Share)
		t.weight, t.perCPU, t.perMemory = t.weight/total, amount/float64(max(1, t.CPU)), amount/float64(max(1, t.Memory))
	}
	g.tabulate(shares)
}

// tabulate works out fill from the smallest part up: a part takes the next share that fits it, and what is left is a smaller part.
func (g *Gauge) tabulate(shares *[Card + 1]float64) {
	var all, fitting float64
	for _, weight := range shares {
		all += weight
	}
	var asked []int
	for free := 1; free < Card; free++ {
		if shares[free] > 0 {
			asked, fitting = append(asked, free), fitting+shares[free]
		}
		if len(asked) == 0 {
			g.fill[free] = 0
			continue
		}
		var sum float64
		for _, share := range asked {
			sum += shares[share] * (float64(share) + g.fill[free-share])
		}
		g.fill[free] = sum / (fitting + (all-fitting)/patience)
	}
	g.fill[Card] = Card
}

// Stranded is how much of the room's cards would stay unused if each typical ask in turn had the room to itself.
func (g *Gauge) Stranded(room *Room) float64 {
	if g == nil || len(g.typical) == 0 {
		return 0
	}
	free := float64(room.Whole) * Card
	fillable, largest := free, int64(0)
	for _, part := range room.Parts {
		free, fillable, largest = free+float64(part), fillable+g.fill[part], max(largest, part)
	}
	if fillable == 0 {
		return free
	}
	cpu, memory, used := float64(max(1, room.CPU)), float64(max(1, room.Memory)), 0.0
	for i := range g.typical {
		t := &g.typical[i]
		if t.CPU > room.CPU || t.Memory > room.Memory || t.Cards > room.Whole && (t.Share > largest || t.Cards > 1 && !room.hasCards(t.Cards, t.Share)) {
			continue
		}
		usable := fillable
		if limit := cpu * t.perCPU; limit < usable && t.CPU > 0 {
			usable = limit
		}
		if limit := memory * t.perMemory; limit < usable && t.Memory > 0 {
			usable = limit
		}
		used += t.weight * usable
	}
	return free - used
}

// StrandedAfter is Stranded once the room, which must hold the ask, has given it the cards that Waste prefers.
func (g *Gauge) StrandedAfter(room *Room, ask Ask) float64 {
	after := Room{CPU: room.CPU - ask.CPU, Memory: room.Memory - ask.Memory, Whole: room.Whole, Parts: room.Parts}
	switch {
	case !ask.wantsCards():
	case ask.Share == Card:
		after.Whole -= ask.Cards
	default:
		var space [16]int64
		after.Parts = append(space[:0], room.Parts...)
		// The parts before untouched have been given already.
		for untouched, left := 0, ask.Cards; left > 0; untouched, left = untouched+1, left-1 {
			best, least := -1, math.Inf(1)
			for i := untouched; i < len(after.Parts); i++ {
				if waste := g.Waste(after.Parts[i], ask.Share); waste < least {
					best, least = i, waste
				}
			}
			if after.Whole > 0 && g.Waste(Card, ask.Share) < least {
				best, after.Whole, after.Parts = len(after.Parts), after.Whole-1, append(after.Parts, Card)
			}
			after.Parts[best] -= ask.Share
			after.Parts[best], after.Parts[untouched] = after.Parts[untouched], after.Parts[best]
		}
	}
	return g.Stranded(&after)
}

// Waste orders the cards of a node for a share: the card that loses the least of its expected use comes first, and of
// equals the tightest. It is infinite for a card that is too small.
func (g *Gauge) Waste(free, share int64) float64 {
	if free = min(free, Card); share > free || share < 0 {
		return math.Inf(1)
	}
	tightness := float64(free) / Card
	if g == nil {
		return tightness
	}
	return g.fill[free] - g.fill[free-share] + tightness
}
