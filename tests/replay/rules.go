package main

import (
	"math"
	"math/rand/v2"
)

// rule is a model of another scheduler: a score for each node that fits, of which the highest wins.
type rule struct {
	score func(r *room, p *pod) float64
	// tightest takes the tightest cards and the first of equal nodes. Otherwise it is the first cards and any of equal nodes.
	tightest bool
}

// bestFit is the paper's: it leaves the least of CPU and GPUs, each as a part of the trace's largest node.
var bestFit = rule{tightest: true, score: func(r *room, _ *pod) float64 {
	var cards int64
	for _, free := range r.cards {
		cards += free
	}
	return -float64(r.cpu)/128 - float64(cards)/8
}}

// kubeDefault adds up LeastAllocated and BalancedAllocation, which read only CPU and memory.
var kubeDefault = rule{score: func(r *room, p *pod) float64 {
	cpu, memory := float64(r.cpu-p.cpu)/float64(r.size.cpu), float64(r.memory-p.memory)/float64(r.size.memory)
	return math.Floor((math.Floor(100*cpu)+math.Floor(100*memory))/2) + math.Floor(100*(1-math.Abs(cpu-memory)/2))
}}

func (u rule) play(l *ledger, pods []pod, random *rand.Rand) error {
	for i := range pods {
		p, best, highest, equals := &pods[i], -1, math.Inf(-1), 0
		for at := range l.rooms {
			if !l.rooms[at].fits(p) {
				continue
			}
			if score := u.score(&l.rooms[at], p); score > highest {
				best, highest, equals = at, score, 1
			} else if score == highest && !u.tightest {
				if equals++; random.IntN(equals) == 0 {
					best = at
				}
			}
		}
		if best >= 0 {
			if err := l.place(p, best, l.rooms[best].cardsFor(p, u.tightest)); err != nil {
				return err
			}
		}
	}
	return nil
}
