package inspect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

func printExplanation(p *cli.Printer, e api.Explanation, now time.Time) {
	heading := func(text string) { p.Line("\n%s", cli.Styled{Style: cli.Bold, Text: text}) }
	p.Line("%s: %s", cli.Styled{Style: cli.Bold, Text: e.Pod.Namespace + "/" + e.Pod.Name}, e.Summary)
	if len(e.Details) > 0 {
		p.Line("")
	}
	for _, detail := range e.Details {
		p.Line("  %s", detail)
	}
	if len(e.Claims) > 0 {
		heading("Resource claims")
	}
	for _, claim := range e.Claims {
		p.Line("  %s", claim.Summary)
	}
	if e.Limit != nil && len(e.Limit.Holders) > 0 {
		heading("Who holds that quota")
		printHolders(p, e.Limit, e.Short)
	}
	if len(e.Help) > 0 {
		heading("What would help")
	}
	for _, help := range e.Help {
		p.Line("  %s", help)
	}
	heading("Timeline")
	for _, moment := range e.Timeline {
		if moment.Reason != "" {
			moment.What += " (" + string(moment.Reason) + ")"
		}
		p.Line("  %s  %9s  %s", moment.Time.In(now.Location()).Format(time.TimeOnly), ageOf(moment.Time, now)+" ago", moment.What)
	}
	p.Line("")
	wanted := resources.FromMap(e.Requests).Overlaid(e.Charges)
	for _, field := range [][2]string{
		{"Reason", string(e.Reason)}, {"Queue", e.Queue}, {"User", e.User}, {"Gang", e.Gang}, {"Priority", strconv.Itoa(int(e.Priority))},
		{"Requests", wanted.Summary()}, {"Trace", cmp.Or(e.TraceURL, e.TraceID)},
	} {
		if field[1] != "" {
			p.Line("%-10s%s", field[0]+":", field[1])
		}
	}
	if e.Incomplete != "" {
		p.Line("\n%s %s.", cli.Styled{Style: cli.Yellow, Text: "Incomplete:"}, e.Incomplete)
	}
}

func printHolders(p *cli.Printer, limit *state.LimitStatus, short []string) {
	// What is short is all that matters, unless that is a count of applications.
	matters := func(list resources.List) string {
		if kept := slices.DeleteFunc(slices.Clone(list), func(a resources.Amount) bool { return !slices.Contains(short, a.Name) }); len(kept) > 0 {
			return kept.String()
		}
		return list.Summary()
	}
	for _, holder := range limit.Holders {
		var parts []string
		if len(holder.Used) > 0 {
			parts = append(parts, "uses "+cmp.Or(matters(holder.Used), "a place")+" ("+wording.Count(holder.Running, "running pod")+")")
		}
		if holder.Grants > 0 {
			parts = append(parts, "is promised "+cmp.Or(matters(holder.Granted), "a place")+" ("+wording.Count(holder.Grants, "waiting pod")+")")
		}
		p.Line("  %s %s", holder.User, strings.Join(parts, " and "))
	}
	if more := limit.Users - len(limit.Holders); more > 0 {
		p.Line("  and %s", wording.Count(more, "more user"))
	}
	for _, pod := range limit.Pods {
		p.Line("    %s/%s", pod.Namespace, pod.Name)
	}
	if more := limit.Running - len(limit.Pods); more > 0 && len(limit.Pods) > 0 {
		p.Line("    and %s", wording.Count(more, "more pod"))
	}
}

func ageOf(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return wording.Roughly(max(0, now.Sub(t)))
}
