package scenario

import (
	"fmt"
	"math"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// usualOverhead is the millicores that the kubelet and the DaemonSets are taken to use where a pool does not say.
const usualOverhead = 500

func setNodeSize(s *Scenario, name string, cores int64) error {
	err := errNothingToSet
	for i := range s.Pools {
		if pool := &s.Pools[i]; name == "" || pool.Name == name {
			if err = pool.resize(1000 * cores); err != nil {
				break
			}
		}
	}
	return err
}

// resize scales the whole machine with its cores, but for its pod slots. Its overhead stays the same, and so do the cores
// that the pool's pods may reach. An overhead that is only assumed costs money, and takes nothing of the cores that are asked for.
func (p *Pool) resize(milliCores int64) error {
	usable := p.Allocatable.Get(resources.CPU)
	whole := usable + p.Overhead.Get(resources.CPU)
	factor := float64(milliCores) / float64(whole)
	if _, stated := p.Overhead.Lookup(resources.CPU); stated {
		p.Price *= factor
	} else {
		p.Price *= float64(milliCores+usualOverhead) / float64(whole+usualOverhead)
	}
	p.Allocatable = slices.Clone(p.Allocatable)
	for i, amount := range p.Allocatable {
		if amount.Name == resources.Pods {
			continue
		}
		overhead := resources.Amount{Name: amount.Name, Value: p.Overhead.Get(amount.Name)}
		scaled := float64(amount.RoundedDown()+overhead.RoundedDown())*factor + 1e-6
		p.Allocatable[i] = resources.Whole(amount.Name, int64(min(scaled, float64(resources.MaxValue))))
		if p.Allocatable[i].Value -= overhead.Value; overhead.Value > 0 && p.Allocatable[i].Value <= 0 {
			return fmt.Errorf("the overhead of the pool %s leaves no %s for pods", p.Name, amount.Name)
		}
	}
	growth := float64(p.Allocatable.Get(resources.CPU)) / float64(usable)
	resize := func(nodes int) int { return min(int(math.Ceil(float64(nodes)/growth)), maxNodes) }
	p.Min, p.Max, p.Nodes = resize(p.Min), resize(p.Max), resize(p.Nodes)
	return nil
}
