package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// stateFlags is what the commands that show the API's answers share.
type stateFlags struct {
	server cli.Server
	output cli.Output
}

func (f *stateFlags) add(command *cobra.Command) {
	f.server.AddFlags(command)
	f.output.AddFlags(command)
}

func (f *stateFlags) print(command *cobra.Command, view api.View, value any, text func(*cli.Printer)) error {
	if view.Stale {
		cli.NewPrinter(command.ErrOrStderr()).Line("Warning: this may be out of date: %s.", view.Reason)
	}
	return f.output.Print(command.OutOrStdout(), value, text)
}

func newStatusCommand() *cobra.Command {
	var f stateFlags
	command := &cobra.Command{
		Use:   "status",
		Short: "Sum up what Tidemark sees",
		Long:  "Sum up what Tidemark sees. The exit status is 1 if it cannot be reached, or if its view is stale,\nas it is while a service that scheduling needs is down.",
		Args:  cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			status, err := api.Get[api.Status](command.Context(), f.server.URL(), "/status")
			if err == nil {
				err = f.output.Print(command.OutOrStdout(), status, func(p *cli.Printer) { printStatus(p, status, f.server.URL()) })
			}
			if err == nil && status.View.Stale {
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
	p.Line("Config:   %s, with %s, %s and %s", cmp.Or(status.Config, "none yet"),
		api.Counted(status.Queues, "queue"), api.Counted(status.Pools, "pool"), api.Counted(status.Buffers, "buffer"))
	p.Line("Running:  %s of %s", api.Counted(status.Running, "pod"), api.Counted(status.ActiveUsers, "user"))
	p.Line("Waiting:  %s", describeReasons(status.Asks))
}

// describeReasons reads like "3 pods: 2 QuotaExceeded, 1 Unschedulable".
func describeReasons(counts map[string]int) string {
	total, parts := 0, []string(nil)
	for _, reason := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		total, parts = total+counts[reason], append(parts, fmt.Sprint(counts[reason], " ", reason))
	}
	return strings.TrimSuffix(api.Counted(total, "pod")+": "+strings.Join(parts, ", "), ": ")
}

func newPoolsCommand() *cobra.Command {
	var f stateFlags
	command := &cobra.Command{
		Use:   "pools [NAME...]",
		Short: "Show the node pools, their sizes and when their next nodes are due",
		RunE: func(command *cobra.Command, names []string) error {
			list, err := api.Get[api.List[state.PoolStatus]](command.Context(), f.server.URL(), "/pools")
			if err != nil {
				return err
			}
			if err := keepNamed(&list, names, "pool", func(pool state.PoolStatus, name string) bool { return pool.Pool == name }); err != nil {
				return err
			}
			return f.print(command, list.View, list, func(p *cli.Printer) { printPools(p, list.Items, time.Now()) })
		},
		ValidArgsFunction: completeFrom(&f.server, "/pools", func(pool state.PoolStatus) string { return pool.Pool }),
	}
	f.add(command)
	return command
}

// keepNamed narrows a list to what the names match, if there are any.
func keepNamed[T any](list *api.List[T], names []string, noun string, matches func(T, string) bool) error {
	for _, name := range names {
		if !slices.ContainsFunc(list.Items, func(item T) bool { return matches(item, name) }) {
			return fmt.Errorf("there is no %s %.200q", noun, name)
		}
	}
	list.Items = slices.DeleteFunc(list.Items, func(item T) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return matches(item, name) })
	})
	list.Total = len(list.Items)
	return nil
}

func printPools(p *cli.Printer, pools []state.PoolStatus, now time.Time) {
	if len(pools) == 0 {
		p.Line("No pools are declared or discovered. Without them, Tidemark cannot say when a node is due.")
		return
	}
	var rows [][]string
	for _, pool := range pools {
		var most, boot string
		if pool.Max != nil {
			most = strconv.Itoa(*pool.Max)
		}
		if pool.BootMedianSeconds > 0 {
			boot = duration.HumanDuration(time.Duration(pool.BootMedianSeconds * float64(time.Second)))
		}
		rows = append(rows, []string{
			pool.Pool, string(pool.Condition), strconv.Itoa(pool.Size), strconv.Itoa(pool.Min), most, strconv.Itoa(pool.Joining), strconv.Itoa(pool.Standby),
			strconv.FormatFloat(pool.Cores, 'f', -1, 64), strconv.Itoa(pool.Marked), boot, describeDue(pool.NextNodeDue, now), pool.Source,
		})
	}
	p.Table([]string{"NAME", "CONDITION", "NODES", "MIN", "MAX", "JOINING", "STANDBY", "CORES", "MARKED", "BOOT", "DUE", "SOURCE"}, rows)
	for _, pool := range pools {
		if pool.Message != "" {
			p.Line("\n%s: %s", cli.Styled{Style: cli.Yellow, Text: pool.Pool}, pool.Message)
		}
	}
}

type asksFlags struct {
	stateFlags
	cluster                cli.Cluster
	everywhere             bool
	queues, users, reasons []string
	limit                  int
}

var askReasons = []string{
	string(schemas.ReasonUnschedulable), string(schemas.ReasonQuotaExceeded), string(schemas.ReasonWaitingForPreemption),
	string(schemas.ReasonWaitingForVolume), string(schemas.ReasonWaitingForNode), string(schemas.ReasonNoMatchingPool),
	string(schemas.ReasonPoolAtMaximum), string(schemas.ReasonAutoscalingDisabled), string(schemas.ReasonBlocked),
}

func newAsksCommand() *cobra.Command {
	var f asksFlags
	command := &cobra.Command{
		Use:   "asks",
		Short: "List the pods that wait, oldest first, with their reasons",
		Args:  cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	f.add(command)
	f.cluster.AddFlags(command)
	flags := command.Flags()
	flags.BoolVarP(&f.everywhere, "all-namespaces", "A", false, "list the pods of every namespace")
	flags.StringSliceVar(&f.queues, "queue", nil, "only the pods in or under this `QUEUE`")
	flags.StringArrayVar(&f.users, "user", nil, "only the pods of this `USER`")
	flags.StringSliceVar(&f.reasons, "reason", nil, "only the pods with this `REASON`")
	flags.IntVar(&f.limit, "limit", 500, "list at most `N` pods, or all for 0")
	// These fail only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(askReasons, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("queue", completeQueues(&f.server))
	return command
}

func (f *asksFlags) run(command *cobra.Command) (err error) {
	if f.limit < 0 {
		return fmt.Errorf("--limit is %d: want 0 or more", f.limit)
	}
	query := url.Values{"user": f.users}
	for _, queue := range f.queues {
		query.Add("queue", fullQueuePath(queue))
	}
	for _, reason := range f.reasons {
		at := slices.IndexFunc(askReasons, func(known string) bool { return strings.EqualFold(known, reason) })
		if at < 0 {
			return fmt.Errorf("--reason is %.40q: want %s", reason, strings.Join(askReasons, ", "))
		}
		query.Add("reason", askReasons[at])
	}
	var namespace string
	if !f.everywhere {
		if namespace, err = f.cluster.NamespaceOrDefault(); err != nil {
			return err
		}
		query.Set("namespace", namespace)
	}
	asks, err := api.GetAsks(command.Context(), f.server.URL(), query, f.limit)
	if err != nil {
		return err
	}
	notes := cli.NewPrinter(command.ErrOrStderr())
	err = f.print(command, asks.View, asks, func(p *cli.Printer) { printAsks(p, asks.Items, f.everywhere, time.Now()) })
	switch {
	case asks.Next > 0:
		notes.Line("These are the oldest %d of %d. --limit 0 lists all.", len(asks.Items), asks.Total)
	case asks.Total > 0 || !f.output.IsText():
	case f.everywhere:
		notes.Line("No waiting pods found.")
	default:
		notes.Line("No waiting pods found in namespace %s. -A looks in all.", namespace)
	}
	return err
}

func printAsks(p *cli.Printer, signals []*state.Signal, everywhere bool, now time.Time) {
	if len(signals) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "REASON", "FOR", "AGE", "QUEUE", "USER", "PRIORITY", "REQUESTS"}}
	for _, s := range signals {
		rows = append(rows, []string{
			s.Ask.Pod.Namespace, s.Ask.Pod.Name, string(s.Reason), ageOf(s.Since, now), ageOf(s.Created, now),
			s.Ask.Queue, s.Ask.User, strconv.Itoa(int(s.Ask.Priority)), describeRequests(s.Ask.Requests),
		})
	}
	for i := 0; i < len(rows) && !everywhere; i++ {
		rows[i] = rows[i][1:]
	}
	p.Table(rows[0], rows[1:])
}
