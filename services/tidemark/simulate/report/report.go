// Package report shows the results of a simulation, as a table or as one page.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/world"
)

// Report is the results of one scenario: one for each policy, or for each setting of a sweep.
type Report struct {
	Scenario      string         `json:"scenario"`
	Seed          int            `json:"seed"`
	From          time.Time      `json:"from"`
	Until         time.Time      `json:"until"`
	TargetSeconds float64        `json:"targetSeconds"`
	TargetShare   float64        `json:"targetShare"`
	Sweep         bool           `json:"sweep"`
	Results       []world.Result `json:"results"`
	// Cheapest names the cheapest setting of a sweep that meets the target, if any does.
	Cheapest string `json:"cheapest,omitempty"`
	// Recording is absent unless the scenario was recorded.
	Recording *Recording `json:"recording,omitempty"`
}

// New gathers results, of which there is at least one.
func New(name string, s *scenario.Scenario, results []world.Result, sweep bool) *Report {
	r := &Report{
		Scenario: name, Seed: s.Seed, From: s.Measured(), Until: s.End(), Results: results, Sweep: sweep,
		TargetSeconds: s.Target.Within.Seconds(), TargetShare: s.Target.Share,
	}
	if s.Observed != nil {
		r.Recording = newRecording(s, results)
	}
	good := slices.DeleteFunc(slices.Clone(results), func(result world.Result) bool { return !result.MeetsTarget })
	if sweep && len(good) > 0 {
		r.Cheapest = slices.MinFunc(good, func(a, b world.Result) int { return cmp.Compare(a.Cost, b.Cost) }).Name
	}
	return r
}

func seconds(count float64) string {
	return wording.Duration(time.Duration(count * float64(time.Second)).Round(time.Second))
}

// percent rounds down, so that a miss never reads like the target.
func percent(share float64) string { return fmt.Sprintf("%.1f%%", float64(int(1000*share+1e-9))/10) }

func label(result world.Result) string {
	if result.Model {
		return result.Name + " (model)"
	}
	return result.Name
}

func (r *Report) summary() string {
	const layout = "Mon 2 Jan 2006 15:04"
	summary := fmt.Sprintf("%s from %s to %s, seed %d.", wording.Count(r.Results[0].Pods, "pod"), r.From.Format(layout), r.Until.Format(layout), r.Seed)
	if running := r.Results[0].RunningAtStart; running > 0 {
		summary += fmt.Sprintf(" The waits leave out the %d that ran at the start.", running)
	}
	return summary
}

func (r *Report) table() (header []string, rows [][]string) {
	header = []string{
		"POLICY", "NODE-HOURS", "COST", "NEVER USED", "IDLE", "WAIT", "P95", "WORST", "IN " + seconds(r.TargetSeconds), "MARKS", "RESETS", "CULLS",
	}
	if r.Sweep {
		header[0] = "SETTING"
	}
	for _, x := range r.Results {
		rows = append(rows, []string{
			label(x), r.amount(x.NodeHours, 1), r.amount(x.Cost, 2), r.amount(x.NeverUsed, 1), r.amount(x.Idle, 1),
			seconds(x.WaitMedian), seconds(x.WaitP95), seconds(x.WaitWorst), percent(x.OnTime),
			strconv.Itoa(x.Marks), strconv.Itoa(x.Resets), strconv.Itoa(x.Culls),
		})
	}
	return header, rows
}

// notes is what the table would hide.
func (r *Report) notes() (notes []string) {
	for _, x := range r.Results {
		if x.Unserved > 0 {
			notes = append(notes, strings.TrimSpace(fmt.Sprintf("%s: %d still waiting at the end. %s", x.Name, x.Unserved, x.Refusal)))
		}
		if x.CulledWorking > 0 {
			notes = append(notes, fmt.Sprintf("%s: %d of the culls stopped work in progress.", x.Name, x.CulledWorking))
		}
		if x.Preempted > 0 {
			notes = append(notes, fmt.Sprintf("%s: %d preempted.", x.Name, x.Preempted))
		}
		if x.Evicted > 0 {
			notes = append(notes, fmt.Sprintf("%s: %d moved by the autoscaler.", x.Name, x.Evicted))
		}
	}
	if at := slices.IndexFunc(r.Results, func(x world.Result) bool { return x.Misplaced != "" }); at >= 0 {
		notes = append(notes, r.Results[at].Misplaced)
	}
	if r.Recording != nil {
		notes = append(notes, r.Recording.notes...)
	}
	target := fmt.Sprintf("starts %s of pods within %s", percent(r.TargetShare), seconds(r.TargetSeconds))
	if r.Cheapest != "" {
		notes = append(notes, fmt.Sprintf("The cheapest setting that %s is %s.", target, r.Cheapest))
	} else if r.Sweep {
		notes = append(notes, fmt.Sprintf("None of these settings %s.", target))
	}
	return notes
}

// Print writes the table.
func (r *Report) Print(p *cli.Printer) {
	p.Line("%s\n", r.summary())
	p.Table(r.table())
	for _, table := range []func() ([]string, [][]string){r.observedTable, r.gangTable} {
		if header, rows := table(); len(rows) > 0 {
			p.Line("")
			p.Table(header, rows)
		}
	}
	for i, note := range r.notes() {
		if i == 0 {
			p.Line("")
		}
		p.Line("%s", note)
	}
}
