package main

import (
	"fmt"
	"slices"
)

// ledger is what each node has free. It is kept apart from whoever chooses, and refuses a choice that does not fit.
type ledger struct {
	rooms     []room
	allocated int64
}

type room struct {
	size        node
	cpu, memory int64
	cards       []int64
}

func newLedger(nodes []node) *ledger {
	l := &ledger{}
	for _, n := range nodes {
		l.rooms = append(l.rooms, room{n, n.cpu, n.memory, slices.Repeat([]int64{whole}, int(n.gpus))})
	}
	return l
}

func (r *room) admits(p *pod) bool {
	return p.cpu <= r.cpu && p.memory <= r.memory && (len(p.models) == 0 || slices.Contains(p.models, r.size.model))
}

func (r *room) fits(p *pod) bool {
	lacking := p.gpus
	for _, free := range r.cards {
		if free >= p.share {
			lacking--
		}
	}
	return lacking <= 0 && r.admits(p)
}

// cardsFor returns the first cards that have room for the pod's share, or the tightest.
func (r *room) cardsFor(p *pod, tightest bool) (cards []int) {
	for i, free := range r.cards {
		if free >= p.share {
			cards = append(cards, i)
		}
	}
	if tightest {
		slices.SortStableFunc(cards, func(a, b int) int { return int(r.cards[a] - r.cards[b]) })
	}
	return cards[:min(len(cards), int(p.gpus))]
}

func (l *ledger) place(p *pod, at int, cards []int) error {
	r := &l.rooms[at]
	fits := r.admits(p) && len(cards) == int(p.gpus)
	for _, card := range cards {
		r.cards[card] -= p.share
		fits = fits && r.cards[card] >= 0
	}
	if !fits {
		return fmt.Errorf("the pod %+v does not fit the cards %v of node %d", *p, cards, at)
	}
	r.cpu, r.memory, l.allocated = r.cpu-p.cpu, r.memory-p.memory, l.allocated+p.thousandths()
	return nil
}

func (l *ledger) drop(p *pod) error {
	for at := range l.rooms {
		if l.rooms[at].fits(p) {
			return fmt.Errorf("the pod %+v was not placed, though it fits node %d", *p, at)
		}
	}
	return nil
}
