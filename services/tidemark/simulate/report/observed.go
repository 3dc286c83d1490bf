package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/world"
)

// Recording sets what really happened beside the model of the present scheduler.
type Recording struct {
	Observed Figures `json:"observed"`
	// Modelled is absent if the policy present was not played, or not on the recorded time and pods.
	Modelled *Figures `json:"modelled,omitempty"`

	BlindSeconds   float64 `json:"blindSeconds"`
	AssumedPods    int     `json:"assumedPods"`
	AssumedNodes   int     `json:"assumedNodes"`
	SimplifiedPods int     `json:"simplifiedPods"`

	notes []string
}

// Figures are those of a Result that a recording has too.
type Figures struct {
	NodeHours float64 `json:"nodeHours"`
	// Cost is absent if the scenario no longer has one of the recorded pools.
	Cost        *float64       `json:"cost,omitempty"`
	NodesBought map[string]int `json:"nodesBought"`
	Pods        int            `json:"pods"`
	WaitMedian  float64        `json:"waitMedianSeconds"`
	WaitP95     float64        `json:"waitP95Seconds"`
	WaitWorst   float64        `json:"waitWorstSeconds"`
	Unserved    int            `json:"unserved"`
}

func newRecording(s *scenario.Scenario, results []world.Result) *Recording {
	o := s.Observed
	r := &Recording{
		Observed: observedFigures(s), BlindSeconds: o.BlindFor.Seconds(), AssumedPods: o.AssumedPods, AssumedNodes: o.AssumedNodes, SimplifiedPods: o.SimplifiedPods,
	}
	named := func(name string) *world.Result {
		if at := slices.IndexFunc(results, func(x world.Result) bool { return x.Name == name }); at >= 0 {
			return &results[at]
		}
		return nil
	}
	switch x := named(world.Present.Name); {
	case x == nil:
	case s.WarmUp > 0 || s.Duration != o.Duration || x.Pods != o.Pods:
		r.notes = append(r.notes, "The model is not compared with what was observed, since the scenario's time or pods are not the recorded ones.")
	default:
		r.Modelled = &Figures{x.NodeHours, &x.Cost, x.NodesBought, x.Pods, x.WaitMedian, x.WaitP95, x.WaitWorst, x.Unserved}
		r.judge(named(world.Tidemark.Name))
	}
	if !slices.ContainsFunc(s.Pools, func(pool scenario.Pool) bool { return pool.Price != 1 }) {
		r.notes = append(r.notes, "Every node costs 1 an hour, so COST is node-hours. Set each pool's pricePerHour in the scenario.")
	}
	r.notes = append(r.notes, Doubts(o)...)
	return r
}

func observedFigures(s *scenario.Scenario) Figures {
	o := s.Observed
	f := Figures{
		NodesBought: map[string]int{}, Pods: o.Pods, Unserved: o.Unserved,
		WaitMedian: o.WaitMedian.Seconds(), WaitP95: o.WaitP95.Seconds(), WaitWorst: o.WaitWorst.Seconds(),
	}
	cost, priced := 0.0, true
	for _, pool := range o.Pools {
		if f.NodeHours += pool.NodeHours; pool.NodesBought > 0 {
			f.NodesBought[pool.Name] += pool.NodesBought
		}
		if at := slices.Index(s.PoolNames(), pool.Name); at >= 0 {
			cost += pool.NodeHours * s.Pools[at].Price
		} else {
			priced = false
		}
	}
	if f.NodeHours = world.Rounded(f.NodeHours); priced {
		f.Cost = new(world.Rounded(cost))
	}
	return f
}

// judge compares Tidemark with the model and not with what was observed, since the two plays share their errors.
func (r *Recording) judge(tidemark *world.Result) {
	modelled, observed := *r.Modelled.Cost, r.Observed.Cost
	if tidemark == nil || observed == nil || modelled == 0 || *observed == 0 {
		return
	}
	change, miss := tidemark.Cost/modelled-1, modelled / *observed - 1
	note := fmt.Sprintf("Tidemark costs %s the model of the present scheduler, which costs %s was observed.", relative(change), relative(miss))
	if math.Abs(change) >= leastChange && math.Abs(change) <= math.Abs(miss) {
		note += " So the difference is within the model's error."
	}
	r.notes = append(r.notes, note)
}

// leastChange is the least that shows in a percentage with one decimal.
const leastChange = 0.0005

func relative(change float64) string {
	switch {
	case change >= leastChange:
		return fmt.Sprintf("%.1f%% more than", 100*change)
	case change <= -leastChange:
		return fmt.Sprintf("%.1f%% less than", -100*change)
	default:
		return "the same as"
	}
}

// Doubts says where a recording was blind, and what it assumed or simplified.
func Doubts(o *scenario.Observed) (doubts []string) {
	const shown = 3
	var gaps []string
	for _, gap := range o.Blind[:min(len(o.Blind), shown)] {
		gaps = append(gaps, fmt.Sprintf("%s from %s", seconds(gap.For.Seconds()), gap.From))
	}
	if len(o.Blind) > shown {
		gaps = append(gaps, "and more under observed.blind")
	}
	if len(gaps) > 0 {
		doubt := fmt.Sprintf("The recording was blind for %s: %s.", wording.Duration(o.BlindFor.Round(time.Second)), strings.Join(gaps, ", "))
		if slices.ContainsFunc(o.Blind, func(gap scenario.Gap) bool { return !gap.CaughtUp }) {
			doubt += " Pods and nodes that both came and went meanwhile may be missing."
		}
		doubts = append(doubts, doubt)
	}
	var went []string
	if o.AssumedPods > 0 {
		went = append(went, wording.Count(o.AssumedPods, "pod"))
	}
	if o.AssumedNodes > 0 {
		went = append(went, wording.Count(o.AssumedNodes, "node"))
	}
	if len(went) > 0 {
		doubts = append(doubts, strings.Join(went, " and ")+" went while it was blind. Each is taken to have gone in the middle of its gap.")
	}
	if o.SimplifiedPods > 0 {
		doubts = append(doubts, fmt.Sprintf("%s had a constraint that is not played, such as a host port, anti-affinity or a claim. Those that ran keep to their pools.",
			wording.Count(o.SimplifiedPods, "pod")))
	}
	return doubts
}

// observedTable has no rows for a scenario that was not recorded.
func (r *Report) observedTable() (header []string, rows [][]string) {
	if r.Recording == nil {
		return nil, nil
	}
	add := func(name string, f *Figures) {
		cost := ""
		if f.Cost != nil {
			cost = r.amount(*f.Cost, 2)
		}
		rows = append(rows, []string{
			name, r.amount(f.NodeHours, 1), cost, strconv.Itoa(total(f.NodesBought)), seconds(f.WaitMedian), seconds(f.WaitP95), seconds(f.WaitWorst), strconv.Itoa(f.Unserved),
		})
	}
	if add("observed", &r.Recording.Observed); r.Recording.Modelled != nil {
		add("modelled", r.Recording.Modelled)
	}
	return []string{"PRESENT SCHEDULER", "NODE-HOURS", "COST", "NODES BOUGHT", "WAIT", "P95", "WORST", "UNSERVED"}, rows
}

// amount gives a short recording's hours and costs more decimals, or they would all read 0.0.
func (r *Report) amount(value float64, decimals int) string {
	if r.Recording != nil && r.Recording.Observed.NodeHours < 10 {
		decimals = 3
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func total(byPool map[string]int) (sum int) {
	for _, count := range byPool {
		sum += count
	}
	return sum
}
