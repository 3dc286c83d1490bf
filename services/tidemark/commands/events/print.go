package events

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

func printEvent(to io.Writer, output cli.Output, event consumer.Event) error {
	if output.IsText() {
		printer := cli.NewPrinter(to)
		name := cli.Styled{Style: cli.Bold, Text: fmt.Sprintf("%-17s", cmp.Or(string(event.Name), event.Type))}
		printer.Line("%s  %s  %s", event.Time.Local().Format(time.DateTime), name, describeEvent(event))
		return printer.Err()
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, event.Raw); err != nil {
		return err
	}
	if output == "yaml" {
		fmt.Fprintln(to, "---")
	}
	document, err := output.Render(append(compact.Bytes(), '\n'))
	if err == nil {
		_, err = to.Write(document)
	}
	return err
}

func describeEvent(event consumer.Event) string {
	switch data := event.Data.(type) {
	case schemas.AskWaiting:
		return fmt.Sprintf("%s %s%s%s", describeAsk(data.Ask), data.Reason, prefixed(", after ", string(data.PreviousReason)), prefixed(": ", data.Message))
	case schemas.AskPlaced:
		return fmt.Sprintf("%s on %s after %s", describeAsk(data.Ask), data.Node, describeWait(data.WaitedSeconds))
	case schemas.AskPreempted:
		return fmt.Sprintf("%s on %s%s: %s", describeAsk(data.Ask), data.Node, prefixed(" for ", describePod(data.By)), data.Cause)
	case schemas.AskEnded:
		return fmt.Sprintf("%s on %s", describeAsk(data.Ask), data.Node)
	case schemas.ScaleUpRequested:
		return fmt.Sprintf("%s needs a node for %s", describeAsk(data.Ask), describeRequests(data.Requests))
	case schemas.ScaleUpRetracted:
		return fmt.Sprintf("%s %s%s%s", describeAsk(data.Ask), data.Reason, prefixed(", taken by ", describePod(data.TakenBy)), prefixed(": ", data.Message))
	case schemas.ScaleUpFulfilled:
		return fmt.Sprintf("%s got %s, %s after its mark", describeAsk(data.Ask), data.Node, describeWait(data.WaitedSeconds))
	case schemas.GangChanged:
		return describeGang(data)
	case schemas.BudgetReached:
		return fmt.Sprintf("%s%s has used %d%% of its %s hours in the budget %s, until %s",
			data.Queue, prefixed(" for ", data.User), data.Percent, data.Resource, data.Budget, data.PeriodEnd.Local().Format(time.DateTime))
	case schemas.HeadroomChanged:
		return fmt.Sprintf("%s has %s left of %s", data.Limit, describeAmounts(data.Headroom), describeAmounts(data.Max))
	case schemas.PoolChanged:
		size := fmt.Sprint(data.Size)
		if data.Max != nil {
			size += fmt.Sprint(" of ", *data.Max)
		}
		return fmt.Sprintf("%s is %s (nodes %s, joining %d, marked pods %d)%s", data.Pool, data.Condition, size, data.Joining, data.Marked, prefixed(": ", data.Message))
	case schemas.BufferResized:
		return fmt.Sprintf("%s from %d to %d seats%s", data.Buffer, data.From, data.To, prefixed(": ", data.Why))
	case schemas.NotebookIdle:
		verb := "stops"
		if data.DryRun {
			verb = "would stop"
		}
		return fmt.Sprintf("%s %s at %s: %s", describeNotebook(data.Notebook), verb, data.Stops.Local().Format(time.DateTime), data.Message)
	case schemas.NotebookResumed:
		return fmt.Sprintf("%s runs on: %s", describeNotebook(data.Notebook), data.Message)
	case schemas.NotebookCulled:
		return fmt.Sprintf("%s was stopped, freeing %s: %s", describeNotebook(data.Notebook), describeRequests(data.Freed), data.Message)
	case schemas.UsageSampled:
		var cores float64
		for _, count := range data.Cores {
			cores += count
		}
		return fmt.Sprintf("active users %d, cores %.0f", data.ActiveUsers, cores)
	case schemas.EventsLost:
		return describeGap(data)
	default:
		return strings.TrimSpace(event.Subject + " (from a later release: -o json shows it)")
	}
}

func describeGap(gap schemas.EventsLost) string {
	what, from := "may have lost events", ""
	if gap.Count > 0 {
		what = fmt.Sprintf("lost %d of its events", gap.Count)
	}
	if !gap.From.IsZero() {
		from = " from " + gap.From.Local().Format(time.DateTime)
	}
	return fmt.Sprintf("%s %s%s until %s: %s", gap.Service, what, from, gap.To.Local().Format(time.DateTime), gap.Cause)
}

func describeAsk(ask schemas.Ask) string {
	pod := describePod(ask.Pod)
	if ask.Placeholder {
		pod = "placeholder " + pod
	}
	if ask.Queue == "" {
		return pod
	}
	return fmt.Sprintf("%s (%s%s)", pod, ask.Queue, prefixed(", ", ask.User)+prefixed(", gang ", ask.Gang))
}

func describeGang(gang schemas.GangChanged) string {
	text := gang.Namespace + "/" + gang.Name
	if gang.Queue != "" {
		text += " (" + gang.Queue + prefixed(", ", gang.User) + ")"
	}
	if gang.Size > 0 {
		text += fmt.Sprint(" of ", gang.Size)
	}
	return fmt.Sprintf("%s is %s%s", text, gang.Phase, prefixed(": ", gang.Message))
}

func describePod(pod schemas.Pod) string {
	if pod.Name == "" {
		return ""
	}
	return pod.Namespace + "/" + pod.Name
}

func describeNotebook(notebook schemas.Notebook) string {
	return cmp.Or(describePod(notebook.Pod), notebook.Server, "the server") + prefixed(" of ", notebook.User)
}

// describeRequests leaves out the one slot that every pod takes.
func describeRequests(requests schemas.Resources) string {
	return cmp.Or(resources.FromMap(requests).Summary(), "nothing")
}

// describeAmounts keeps zeros, since an exhausted limit is news.
func describeAmounts(amounts schemas.Resources) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		parts = append(parts, resources.Whole(name, amounts[name]).String())
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

func describeWait(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond)
}

// prefixed returns nothing for empty text.
func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
