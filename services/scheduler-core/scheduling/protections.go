package scheduling

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/disruption"
)

// protections is what makes a pod the last choice of victim, though never an impossible one.
type protections struct {
	budgets disruption.Budgets
	// sparedClasses is the priority classes that say allow-preemption: "false".
	sparedClasses map[string]bool
}

func (p *protections) setPriorityClass(name string, class *cluster.PriorityClass) {
	if class != nil && class.AllowPreemption != nil && !*class.AllowPreemption {
		p.sparedClasses[name] = true
	} else {
		delete(p.sparedClasses, name)
	}
}

func (p *protections) asksToBeSpared(pod *cluster.Pod) bool {
	if pod.AllowPreemption != nil {
		return !*pod.AllowPreemption
	}
	return p.sparedClasses[pod.PriorityClass]
}
