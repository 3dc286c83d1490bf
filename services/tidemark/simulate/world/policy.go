package world

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// marking is which pods the autoscaler is shown as unschedulable.
type marking int

const (
	byTheRule marking = iota
	everyWaiting
	neverTakenBack
)

// Policy is one way of running a scenario. All of them place pods with Tidemark's core, within the same quotas.
type Policy struct {
	Name, About string
	// Model is true for what stands for another way of working. No other product is run.
	Model bool

	marking marking
	// warms is true if warm requests are served, and foresees if no node or notebook is ever idle.
	warms, foresees bool
	// splitsGangs is true if the scheduler is not told which pods belong together.
	splitsGangs bool
	// recorded is true if it can play only a scenario that was recorded.
	recorded bool
	adjust   func(s *scenario.Scenario)
}

// Tidemark is the scenario's own configuration.
var Tidemark = Policy{Name: "tidemark", About: "Tidemark, as the scenario configures it", warms: true, adjust: func(*scenario.Scenario) {}}

// Policies can play any scenario. They are in the order of a report, after Present.
var Policies = []Policy{
	{Name: "mark-all", About: "every waiting pod is marked; a plain one-hour culler", Model: true, marking: everyWaiting, adjust: plain},
	{Name: "sticky-marks", About: "quota-aware marks that are never taken back; a plain one-hour culler", Model: true, marking: neverTakenBack, adjust: plain},
	{Name: "placeholders", About: "mark-all with a fixed number of placeholders", Model: true, marking: everyWaiting, adjust: fixedPlaceholders},
	{Name: "one-by-one", About: "Tidemark, placing the members of a gang as single pods", Model: true, warms: true, splitsGangs: true, adjust: Tidemark.adjust},
	Tidemark,
	{Name: "held-grants", About: "Tidemark with signal.holdHeadroom as long as a node takes", warms: true, adjust: holdGrants},
	{Name: "foresight", About: "nodes come at once, and only the parts that work uses are paid for", Model: true, foresees: true, adjust: foresee},
}

// AllPolicies is Present and Policies.
var AllPolicies = append([]Policy{Present}, Policies...)

// CanPlay reports whether the scenario has what the policy needs.
func (p Policy) CanPlay(s *scenario.Scenario) bool { return !p.recorded || s.Observed != nil }

// Suits reports whether the policy is worth playing unasked. For a recording, Present takes the place of the other schedulers' models.
func (p Policy) Suits(s *scenario.Scenario, jobs []workload.Job) bool {
	if s.Observed != nil || p.recorded {
		return p.CanPlay(s) && (p.recorded || p.foresees || p.Name == Tidemark.Name)
	}
	return !p.splitsGangs || slices.ContainsFunc(jobs, func(job workload.Job) bool { return job.Gang != nil })
}

// plain leaves no buffers, and a culler that goes by the hub's clock alone.
func plain(s *scenario.Scenario) {
	s.Settings()["buffers"] = nil
	s.Settings().At("signal")["holdHeadroom"] = nil
	s.Settings()["culling"] = map[string]any{"hubs": []any{map[string]any{"url": "http://hub/hub/api", "timeout": "1h", "keepBusy": "0s", "maxStops": 100_000}}}
}

func fixedPlaceholders(s *scenario.Scenario) {
	for _, buffer := range s.Settings().Each("buffers") {
		buffer["schedule"], buffer["forecast"] = nil, nil
		if seats, given := s.Placeholders[buffer["name"].(string)]; given {
			buffer.Fix(seats)
		}
	}
	buffers := s.Settings()["buffers"]
	plain(s)
	s.Settings()["buffers"] = buffers
}

func holdGrants(s *scenario.Scenario) {
	var boot time.Duration
	for _, pool := range s.Pools {
		boot = max(boot, pool.BootTime)
	}
	s.Settings().At("signal")["holdHeadroom"] = (boot + 3*s.Autoscaler.ScanInterval).String()
}

func foresee(s *scenario.Scenario) {
	plain(s)
	s.Settings()["culling"] = nil
	// Karpenter's rules would keep an empty node for some seconds, and choose a pool by its place in the list.
	s.Autoscaler.Kind, s.Autoscaler.ScanInterval, s.Autoscaler.ScaleDownDelay = cloudmodel.ClusterAutoscaler, 0, 0
	for i := range s.Pools {
		pool := &s.Pools[i]
		pool.Min, pool.BootTime, pool.PullTime, pool.RestartTime = 0, 0, 0, 0
	}
}
