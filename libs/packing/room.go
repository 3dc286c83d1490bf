// Package packing says what a placement would strand: the free GPU that the asks to come could no longer use, because
// too little CPU or memory is left beside it, or because it lies in parts too small or cards too few.
//
// The idea is that of Weng and others, "Beware of Fragmentation", USENIX ATC 2023. docs/packing.md says where this differs.
package packing

// Card is one whole accelerator. All amounts of them are in thousandths.
const Card = 1000

// Ask is what a pod takes of a node: CPU, memory, and a Share of each of so many Cards. Only a Share of 1 to Card counts.
type Ask struct {
	CPU, Memory  int64
	Cards, Share int64
}

// Room is what a node has free.
type Room struct {
	CPU, Memory int64
	// Whole counts the unused cards, and Parts has what is left of each that is partly used.
	Whole int64
	Parts []int64
}

func (a Ask) wantsCards() bool { return a.Cards > 0 && a.Share > 0 && a.Share <= Card }

// Include adds a card of which so much is free.
func (r *Room) Include(free int64) {
	if free >= Card {
		r.Whole++
	} else if free > 0 {
		r.Parts = append(r.Parts, free)
	}
}

// Holds reports whether the ask fits.
func (r *Room) Holds(ask Ask) bool {
	return ask.CPU <= r.CPU && ask.Memory <= r.Memory && (!ask.wantsCards() || r.hasCards(ask.Cards, ask.Share))
}

func (r *Room) hasCards(cards, share int64) bool {
	cards -= r.Whole
	if cards > 0 && share < Card {
		for _, free := range r.Parts {
			if free >= share {
				cards--
			}
		}
	}
	return cards <= 0
}
