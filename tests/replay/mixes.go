package main

import (
	"math/rand/v2"
	"slices"
)

// mix makes another trace of one, to see whether a way of packing holds up.
type mix struct {
	name string
	of   func(t trace, random *rand.Rand) trace
}

var mixes = []mix{
	{"trace", func(t trace, _ *rand.Rand) trace { return t }},
	{"multi-gpu", repeating(10, func(p pod) bool { return p.gpus > 1 })},
	{"shares", repeating(4, func(p pod) bool { return p.gpus > 0 && p.share < whole })},
	{"cpu-heavy", repeating(3, func(p pod) bool { return p.gpus == 0 })},
	{"memory-bound", func(t trace, _ *rand.Rand) trace {
		return t.withPods(func(p *pod) { p.memory = p.memory * 17 / 10 })
	}},
	{"models", func(t trace, random *rand.Rand) trace {
		return t.withPods(func(p *pod) {
			if model := t.nodes[random.IntN(len(t.nodes))].model; p.gpus > 0 && model != "" && random.IntN(3) == 0 {
				p.models = []string{model}
			}
		})
	}},
	{"one-size", func(t trace, _ *rand.Rand) trace {
		return trace{slices.Repeat([]node{{96_000, 768 << 10, 8, ""}}, max(1, int(t.thousandths()/whole/8))), t.pods}
	}},
	{"small", func(t trace, random *rand.Rand) trace {
		nodes := make([]node, 40)
		for i := range nodes {
			nodes[i] = t.nodes[random.IntN(len(t.nodes))]
		}
		return trace{nodes, t.pods}
	}},
	{"invented", func(t trace, random *rand.Rand) trace { return invent(len(t.nodes), random) }},
}

func repeating(times int, picks func(pod) bool) func(trace, *rand.Rand) trace {
	return func(t trace, _ *rand.Rand) trace {
		picked := slices.DeleteFunc(slices.Clone(t.pods), func(p pod) bool { return !picks(p) })
		return trace{t.nodes, slices.Concat(t.pods, slices.Repeat(picked, times-1))}
	}
}

func (t trace) withPods(change func(*pod)) trace {
	t.pods = slices.Clone(t.pods)
	for i := range t.pods {
		change(&t.pods[i])
	}
	return t
}

// invent draws nodes of five sizes, and pods of forty, some of them much commoner than others.
func invent(nodes int, random *rand.Rand) (t trace) {
	sizes := []node{{64_000, 256 << 10, 4, ""}, {192_000, 2048 << 10, 8, ""}, {48_000, 192 << 10, 4, ""}, {16_000, 64 << 10, 1, ""}, {96_000, 680 << 10, 8, ""}}
	for range nodes {
		t.nodes = append(t.nodes, sizes[random.IntN(len(sizes))])
	}
	for i := range 40 {
		p := pod{gpus: 1, share: whole}
		switch kind := random.IntN(10); {
		case kind == 0 && i > 0:
			p.gpus = 0
		case kind == 1:
			p.gpus = 2 << random.IntN(3)
		case kind < 7:
			p.share = 50 * (1 + random.Int64N(16))
		}
		size := max(1, p.gpus) * p.share
		p.cpu, p.memory = size*(2+random.Int64N(19)), size*(8+random.Int64N(101))
		t.pods = append(t.pods, slices.Repeat([]pod{p}, 1+40/(i+1))...)
	}
	return t
}

func (t trace) roundedUp() trace { return t.withPods(func(p *pod) { p.share = whole }) }

// arrivals shuffles the pods, and then draws more of them, for as long as they ask for at most so many times the GPUs that there are.
func (t trace) arrivals(load float64, random *rand.Rand) (pods []pod) {
	shuffled := slices.Clone(t.pods)
	random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for left := int64(load * float64(t.thousandths())); ; {
		next := shuffled[random.IntN(len(shuffled))]
		if len(pods) < len(shuffled) {
			next = shuffled[len(pods)]
		}
		if left -= next.thousandths(); left < 0 {
			return pods
		}
		pods = append(pods, next)
	}
}
