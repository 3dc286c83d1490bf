package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	// usualLag is well above the time between two writes of the ledger.
	usualLag = 2 * time.Minute
	// maxListed bounds the gaps, and the kinds of node, that the notes name.
	maxListed = 10
)

// pastGaps leaves out the future, of which a ledger that has not begun has nothing either.
func pastGaps(coverage ledger.Coverage, now time.Time) []ledger.Gap {
	gaps := []ledger.Gap{}
	for _, gap := range coverage.Gaps {
		if gap.Period = inUTC(gap.Within(ledger.Period{Start: gap.Start, End: now})); !gap.IsEmpty() {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// counted returns how much of a period the ledger has figures for.
func counted(coverage ledger.Coverage) (total time.Duration) {
	rest := coverage.Within(ledger.Period{End: coverage.Through})
	for _, gap := range coverage.Gaps {
		if gap.Cause != ledger.Vanished && gap.Overlaps(rest) {
			total += ledger.Period{Start: rest.Start, End: gap.Start}.Duration()
			rest.Start = alarms.Latest(rest.Start, gap.End)
		}
	}
	return total + rest.Duration()
}

// shortfalls says why the figures of a period may be too low.
func shortfalls(coverage ledger.Coverage, zone *time.Location, now time.Time) (notes []string) {
	gaps := pastGaps(coverage, now)
	var unlisted time.Duration
	for at, gap := range gaps {
		if at < maxListed {
			notes = append(notes, describeGap(gap, zone))
		} else {
			unlisted += gap.Duration()
		}
	}
	if len(gaps) > maxListed {
		notes = append(notes, fmt.Sprintf("The figures also lack some or all of %s, %s in all.", wording.Count(len(gaps)-maxListed, "later gap"), wording.Roughly(unlisted)))
	}
	// Once a period is over, even its last seconds are missed.
	if through := coverage.Through; !through.IsZero() && through.Before(coverage.End) && (now.Sub(through) > usualLag || now.After(coverage.End)) {
		notes = append(notes, fmt.Sprintf("Usage since %s is not counted yet: the ledger is %s behind.", clockIn(through, zone), wording.Roughly(now.Sub(through))))
	}
	return notes
}

func describeGap(gap ledger.Gap, zone *time.Location) string {
	when := fmt.Sprintf("from %s to %s", clockIn(gap.Start, zone), clockIn(gap.End, zone))
	switch {
	case gap.Cause == ledger.NotKept:
		return fmt.Sprintf("There are no figures %s: the ledger had not begun, or no longer keeps that time.", when)
	case gap.Cause != ledger.Vanished:
		return fmt.Sprintf("There are no figures %s (%s): they were never stored, or were lost.", when, wording.Roughly(gap.Duration()))
	case gap.Pods+gap.Nodes == 0:
		return fmt.Sprintf("The figures %s may be too low: pods or nodes may have come and gone unseen.", when)
	}
	return fmt.Sprintf("The figures %s are too low: %s and %s went away unseen, and count only up to its start.", when, wording.Count(gap.Pods, "pod"), wording.Count(gap.Nodes, "node"))
}

func (b *Builder) writeNotes(now time.Time) {
	r, zone := &b.report, b.query.zone
	r.Notes = []string{}
	if r.Unknown() {
		r.Notes = append(r.Notes, "The ledger has no figures for this period. That does not mean that nothing was used.")
	}
	r.Notes = append(r.Notes, shortfalls(ledger.Coverage{Period: r.Period, Through: r.Through, Gaps: r.Gaps}, zone, now)...)
	if b.settings == nil {
		r.Notes = append(r.Notes, "The configuration has not been read, so its prices and its time zone are not applied.")
	}
	if r.Bill != nil && len(r.Bill.Unpriced) > 0 {
		r.Notes = append(r.Notes, describeUnpriced(r.Bill.Unpriced))
	}
	r.Complete = len(r.Notes) == 0

	kept := fmt.Sprintf("The ledger keeps whole hours for %d days, and then whole days", ledger.HoursKeptDays)
	switch {
	case r.IsEmpty():
		r.Notes = append(r.Notes, kept+". This period is too short to hold one.")
	case !r.Equal(r.Asked):
		r.Notes = append(r.Notes, fmt.Sprintf("%s. So the figures are from %s to %s, and not quite of the period asked for.", kept, clockIn(r.Start, zone), clockIn(r.End, zone)))
	}
	if b.overhang > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%s, in its own time zone. So the days or months of some rows begin up to %s early or late.", kept, wording.Duration(b.overhang.Round(time.Second))))
	}
	if b.settings != nil && b.settings.GPUUse != nil && lacksGPUUse(r) {
		r.Notes = append(r.Notes, "The use of GPUs was not measured for these rows in this period, so it is not known how long they were idle.")
	}
	if len(r.Filters) > 0 && !r.Unknown() && len(r.Items)+len(r.Overhead) == 0 {
		r.Notes = append(r.Notes, "Nothing in this period matches the filters.")
	}
	if slices.ContainsFunc(r.Items, func(row api.ReportRow) bool { return nameOf(&row, "user") == ledger.Overflow }) {
		r.Notes = append(r.Notes, fmt.Sprintf("The user %s stands for those that a full table of the ledger had no room for.", ledger.Overflow))
	}
}

func describeUnpriced(all []api.Unpriced) string {
	var named []string
	for _, nodes := range all[:min(len(all), maxListed)] {
		name := "nodes in no pool"
		if nodes.Pool != "" {
			name = "pool " + nodes.Pool
		}
		if nodes.InstanceType != "" {
			name += ", type " + nodes.InstanceType
		}
		hours := nodes.NodeSeconds / secondsPerHour
		named = append(named, fmt.Sprintf("%s (%s node-hours)", name, rounded(hours, decimalsFor(hours))))
	}
	if len(all) > maxListed {
		named = append(named, fmt.Sprintf("and %d more", len(all)-maxListed))
	}
	return "The cost leaves out nodes that have no price: " + strings.Join(named, "; ") + ". Add them to prices in tidemark.yaml."
}
