package inspect

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

type asksFlags struct {
	stateFlags
	cluster                       cli.Cluster
	everywhere, placeholders      bool
	queues, users, gangs, reasons []string
	limit                         int
}

var askReasons = []string{
	string(schemas.ReasonUnschedulable), string(schemas.ReasonQuotaExceeded), string(schemas.ReasonWaitingForPreemption),
	string(schemas.ReasonWaitingForVolume), string(schemas.ReasonWaitingForDevice), string(schemas.ReasonWaitingForNode), string(schemas.ReasonNoMatchingPool),
	string(schemas.ReasonPoolAtMaximum), string(schemas.ReasonAutoscalingDisabled), string(schemas.ReasonBlocked), string(schemas.ReasonWaitingForGang),
	string(schemas.ReasonBudgetExhausted), string(schemas.ReasonQueueHeld),
}

// Asks returns `tidemark asks`.
func Asks() *cobra.Command {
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
	flags.StringArrayVar(&f.gangs, "gang", nil, "only the members of this `GANG`, each in a row of its own")
	flags.StringSliceVar(&f.reasons, "reason", nil, "only the pods with this `REASON`")
	flags.BoolVar(&f.placeholders, "placeholders", false, "also list the pending pods that only keep seats warm")
	flags.IntVar(&f.limit, "limit", 500, "list at most `N` pods, or all for 0")
	// These fail only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc("reason", cobra.FixedCompletions(askReasons, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("queue", completeQueues(&f.api))
	return command
}

func (f *asksFlags) run(command *cobra.Command) (err error) {
	if f.limit < 0 {
		return fmt.Errorf("--limit is %d: want 0 or more", f.limit)
	}
	query := url.Values{"user": f.users, "gang": f.gangs}
	for _, queue := range f.queues {
		query.Add("queue", queuepath.Full(queue))
	}
	for _, reason := range f.reasons {
		at := slices.IndexFunc(askReasons, func(known string) bool { return strings.EqualFold(known, reason) })
		if at < 0 {
			return fmt.Errorf("--reason is %.40q: want %s", reason, strings.Join(askReasons, ", "))
		}
		query.Add("reason", askReasons[at])
	}
	if f.placeholders {
		query.Set("placeholders", "true")
	}
	var namespace string
	if !f.everywhere {
		if namespace, err = f.cluster.NamespaceOrDefault(); err != nil {
			return err
		}
		query.Set("namespace", namespace)
	}
	client, err := connect(command.Context(), &f.api)
	if err != nil {
		return err
	}
	// A script gets every pod.
	if f.output.IsText() && len(f.gangs) == 0 {
		query.Set("fold", "gangs")
	}
	asks, err := api.GetAsks(command.Context(), client, query, f.limit)
	if err != nil && strings.Contains(err.Error(), `unknown parameter "fold"`) { // a server that knows no gangs
		query.Del("fold")
		asks, err = api.GetAsks(command.Context(), client, query, f.limit)
	}
	if err := cmp.Or(err, unknowable(asks.List, "waiting pods")); err != nil {
		return err
	}
	notes := cli.NewPrinter(command.ErrOrStderr())
	err = f.print(command, asks.View, asks, func(p *cli.Printer) { printAsks(p, asks.Items, asks.Folded, f.everywhere, time.Now()) })
	if len(asks.Folded) > 0 {
		notes.Line("A gang's members share a row for each reason. --gang NAME lists them, and `%s gangs` the gangs.", command.Root().DisplayName())
	}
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

func printAsks(p *cli.Printer, signals []api.Waiting, folded map[string]int, everywhere bool, now time.Time) {
	if len(signals) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "REASON", "FOR", "AGE", "QUEUE", "USER", "PRIORITY", "REQUESTS"}}
	anyGang := slices.ContainsFunc(signals, func(s api.Waiting) bool { return s.Ask.Gang != "" })
	if anyGang {
		rows[0] = append(rows[0], "GANG")
	}
	for _, s := range signals {
		row := []string{
			s.Ask.Pod.Namespace, s.Ask.Pod.Name, string(s.Reason), ageOf(s.Since, now), ageOf(s.Created, now),
			s.Ask.Queue, s.Ask.User, strconv.Itoa(int(s.Ask.Priority)), s.Wanted().Summary(),
		}
		if more := folded[s.Ask.Pod.UID]; more > 0 {
			row[1] += fmt.Sprintf(" (+%d)", more)
		}
		if !s.Promoted.IsZero() {
			row[7] += " (promoted)"
		}
		if anyGang {
			row = append(row, s.Ask.Gang)
		}
		rows = append(rows, row)
	}
	for i := 0; i < len(rows) && !everywhere; i++ {
		rows[i] = rows[i][1:]
	}
	p.Table(rows[0], rows[1:])
}
