package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/nodes"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

const (
	nodesTimeout = 5 * time.Minute
	// maxPinRows keeps a full node from burying the others, unless it was asked for by name.
	maxPinRows = 5
)

type nodesFlags struct {
	cluster cli.Cluster
	stateFlags
	pool string
}

// nodesReport is the command's output. Notes say what it could not take into account.
type nodesReport struct {
	FormatVersion int          `json:"formatVersion"`
	Nodes         []nodes.Node `json:"nodes"`
	Notes         []string     `json:"notes"`
}

// Nodes returns `tidemark nodes`.
func Nodes() *cobra.Command {
	var f nodesFlags
	command := &cobra.Command{
		Use:   "nodes [NAME...]",
		Short: "Show which pods keep each node from being removed, and until when",
		Long: `Show for each node which pods pin it, why, and when it can go. Karpenter's rules apply to its nodes
and Cluster Autoscaler's to the rest, each with its default settings.

It needs only a kubeconfig and read access. Where Tidemark's API answers, it adds when idle
notebooks are going to be stopped.`,
		RunE: func(command *cobra.Command, names []string) error {
			report, err := f.survey(command.Context(), names)
			if err != nil {
				return err
			}
			return f.output.Print(command.OutOrStdout(), report, func(p *cli.Printer) { printNodes(p, report, len(names) > 0, time.Now()) })
		},
	}
	command.Flags().StringVar(&f.pool, "pool", "", "show only the pool of this `NAME`")
	f.cluster.AddFlags(command)
	command.Flags().Lookup("namespace").Hidden = true
	f.add(command)
	return command
}

func (f *nodesFlags) survey(ctx context.Context, names []string) (report nodesReport, err error) {
	if f.cluster.GivenNamespace() != "" {
		return report, fmt.Errorf("a pod of any namespace can pin a node, so -n %s cannot be honoured", f.cluster.GivenNamespace())
	}
	ctx, cancel := context.WithTimeout(ctx, nodesTimeout)
	defer cancel()
	client, err := f.cluster.Connect()
	if err != nil {
		return report, err
	}
	s, err := snapshot.Read(ctx, client, snapshot.Options{Home: f.cluster.Home()})
	if err != nil {
		return report, err
	}
	for _, part := range []snapshot.Part{snapshot.Nodes, snapshot.Pods} {
		if why := s.Unread[part]; why != "" {
			return report, fmt.Errorf("cannot read the %s: %s", part, why)
		}
	}
	report = nodesReport{FormatVersion: 1, Notes: []string{}}
	for _, part := range []snapshot.Part{snapshot.Budgets, snapshot.Configuration, snapshot.AutoscalerStatus, snapshot.PoolObjects} {
		if why := s.Unread[part]; why != "" {
			report.Notes = append(report.Notes, fmt.Sprintf("This leaves out %s: %s.", part, why))
		}
	}
	notebooks, err := get[api.List[api.Notebook]](ctx, &f.api, "/servers")
	if err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("This leaves out when notebooks are stopped: %s.", err))
	} else if notebooks.View.Stale {
		report.Notes = append(report.Notes, fmt.Sprintf("When notebooks are stopped may be out of date: %s.", notebooks.View.Reason))
	}

	if f.pool != "" && !slices.ContainsFunc(s.Pools(), func(p *snapshot.Pool) bool { return p.Name == f.pool }) {
		return report, fmt.Errorf("there is no pool %q", f.pool)
	}
	report.Nodes = nodes.Survey(s, notebooks.Items)
	for _, name := range names {
		if !slices.ContainsFunc(report.Nodes, func(n nodes.Node) bool { return n.Name == name }) {
			return report, fmt.Errorf("there is no node %q", name)
		}
	}
	report.Nodes = slices.DeleteFunc(report.Nodes, func(n nodes.Node) bool {
		return f.pool != "" && n.Pool != f.pool || len(names) > 0 && !slices.Contains(names, n.Name)
	})
	return report, nil
}

func printNodes(p *cli.Printer, report nodesReport, everyPin bool, now time.Time) {
	var rows, pins [][]string
	for _, n := range report.Nodes {
		autoscaler, when := string(n.Rules), n.Why
		if !n.Managed {
			autoscaler = "none known"
		}
		if !n.Unpinned.IsZero() {
			when += " (" + describeEnd(n.Unpinned, now) + ")"
		}
		rows = append(rows, []string{n.Name, n.Pool, autoscaler, string(n.Standing), strconv.Itoa(len(n.Pins)), when})
		for i, pin := range n.Pins {
			if i == maxPinRows && !everyPin {
				pins = append(pins, []string{n.Name, fmt.Sprintf("and %d more", len(n.Pins)-i), "name the node to see them", ""})
				break
			}
			pins = append(pins, []string{n.Name, pin.Namespace + "/" + pin.Name, pin.Why, describePinEnd(pin, now)})
		}
	}
	if len(rows) == 0 {
		p.Line("No nodes.")
	} else {
		p.Table([]string{"NODE", "POOL", "AUTOSCALER", "STANDING", "PINS", "CAN GO"}, rows)
	}
	if len(pins) > 0 {
		p.Line("")
		p.Table([]string{"NODE", "PINNED BY", "BECAUSE", "ENDS"}, pins)
	}
	for _, note := range report.Notes {
		p.Line("\n%s", note)
	}
}

func describePinEnd(pin nodes.Pin, now time.Time) string {
	switch notebook := pin.Notebook; {
	case notebook == nil || !pin.Ends.IsZero() && !pin.Ends.Equal(notebook.Stops):
		return describeEnd(pin.Ends, now)
	case notebook.Stops.IsZero():
		return "no stop is due: " + cmp.Or(notebook.Why, string(notebook.Status))
	case notebook.DryRun:
		return "but for the dry run, stopped " + describeEnd(notebook.Stops, now)
	case notebook.Status == state.ServerIdle:
		return "stopped " + describeEnd(notebook.Stops, now) + " if it stays idle"
	default:
		return "stopped " + describeEnd(notebook.Stops, now) + " if nothing changes: " + cmp.Or(notebook.Why, string(notebook.Status))
	}
}

func describeEnd(end, now time.Time) string {
	if !end.IsZero() && !end.After(now) {
		return "any moment"
	}
	return cli.Due(end, now)
}
