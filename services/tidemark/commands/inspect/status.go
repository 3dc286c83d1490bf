package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Status returns `tidemark status`.
func Status() *cobra.Command {
	var f stateFlags
	command := &cobra.Command{
		Use:   "status",
		Short: "Sum up what Tidemark sees",
		Long: `Sum up what Tidemark sees, and list its problems.

The exit status is 1 if it cannot be reached, if its view is stale, as it is while a service that
scheduling needs is down, or if a problem is failing, such as a refused configuration, a ledger
that cannot be kept, or a culler that cannot see what it must.`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			client, err := connect(command.Context(), &f.api)
			if err != nil {
				return err
			}
			status, err := api.Get[api.Status](command.Context(), client, "/status")
			if err == nil {
				err = f.output.Print(command.OutOrStdout(), status, func(p *cli.Printer) { printStatus(p, status, client.URL) })
			}
			if err == nil && (status.View.Stale || slices.ContainsFunc(status.Problems, func(p state.Problem) bool { return p.Failing })) {
				return service.Exit{Status: 1}
			}
			return err
		},
	}
	f.add(command)
	return command
}

func printStatus(p *cli.Printer, status api.Status, server string) {
	view := cli.Styled{Style: cli.Green, Text: "current"}
	if status.View.Stale {
		view = cli.Styled{Style: cli.Red, Text: "stale: " + status.View.Reason}
	}
	p.Line("Server:   %s (%s)", server, status.Version)
	p.Line("View:     %s", view)
	if !status.View.Partial() {
		printFigures(p, status)
	}
	for _, problem := range status.Problems {
		label := cli.Styled{Style: cli.Yellow, Text: "Warning:"}
		if problem.Failing {
			label = cli.Styled{Style: cli.Red, Text: "Failing:"}
		}
		p.Line("%s  %s", label, problem)
	}
}

func printFigures(p *cli.Printer, status api.Status) {
	p.Line("Config:   %s, with %s, %s and %s", cmp.Or(status.Config, "none yet"),
		wording.Count(status.Queues, "queue"), wording.Count(status.Pools, "pool"), wording.Count(status.Buffers, "buffer"))
	p.Line("Running:  %s of %s", wording.Count(status.Running, "pod"), wording.Count(status.ActiveUsers, "user"))
	p.Line("Waiting:  %s", describeReasons(status.Asks, "pod"))
	if len(status.Placeholders) > 0 {
		p.Line("Warming:  %s", describeReasons(status.Placeholders, "placeholder"))
	}
}

// describeReasons reads like "3 pods: 2 QuotaExceeded, 1 Unschedulable".
func describeReasons(counts map[string]int, noun string) string {
	total, parts := 0, []string(nil)
	for _, reason := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		total, parts = total+counts[reason], append(parts, fmt.Sprint(counts[reason], " ", reason))
	}
	return strings.TrimSuffix(wording.Count(total, noun)+": "+strings.Join(parts, ", "), ": ")
}
