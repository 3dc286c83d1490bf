package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/explain"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

type gangsFlags struct {
	stateFlags
	cluster       cli.Cluster
	everywhere    bool
	queues, users []string
	limit         int
}

// Gangs returns `tidemark gangs`.
func Gangs() *cobra.Command {
	var f gangsFlags
	command := &cobra.Command{
		Use:               "gangs [NAME...]",
		Short:             "List the gangs, with their phases and members",
		Long:              "List the gangs, first those that do not run. Given names, also say what each needs, lacks and keeps.",
		ValidArgsFunction: completeFrom(&f.api, "/gangs", func(gang api.Gang) string { return gang.Name }),
		RunE:              f.run,
	}
	f.add(command)
	f.cluster.AddFlags(command)
	flags := command.Flags()
	flags.BoolVarP(&f.everywhere, "all-namespaces", "A", false, "list the gangs of every namespace")
	flags.StringSliceVar(&f.queues, "queue", nil, "only the gangs in or under this `QUEUE`")
	flags.StringArrayVar(&f.users, "user", nil, "only the gangs of this `USER`")
	flags.IntVar(&f.limit, "limit", 500, "list at most `N` gangs")
	_ = command.RegisterFlagCompletionFunc("queue", completeQueues(&f.api)) // It fails only for a flag that does not exist.
	return command
}

func (f *gangsFlags) run(command *cobra.Command, names []string) error {
	if f.limit < 1 || f.limit > api.MaxLimit {
		return fmt.Errorf("--limit is %d: want 1 to %d", f.limit, api.MaxLimit)
	}
	query := url.Values{"name": names, "user": f.users, "limit": {strconv.Itoa(f.limit)}}
	for _, queue := range f.queues {
		query.Add("queue", queuepath.Full(queue))
	}
	where := ""
	if !f.everywhere {
		namespace, err := f.cluster.NamespaceOrDefault()
		if err != nil {
			return err
		}
		query.Set("namespace", namespace)
		where = " in namespace " + namespace + ". -A looks in all"
	}
	list, err := get[api.List[api.Gang]](command.Context(), &f.api, "/gangs?"+query.Encode())
	if err := cmp.Or(err, unknowable(list, "gangs")); err != nil {
		return err
	}
	warnIfStale(command, list.View)
	whole := list.Total == len(list.Items)
	for _, name := range names {
		if whole && !slices.ContainsFunc(list.Items, func(gang api.Gang) bool { return gang.Name == name }) {
			return fmt.Errorf("there is no gang %.200q%s", name, where)
		}
	}
	err = f.output.Print(command.OutOrStdout(), list, func(p *cli.Printer) {
		printGangs(p, list.Items, f.everywhere, time.Now())
		if len(names) > 0 {
			printGangStories(p, list.Items, time.Now())
		}
	})
	if notes := cli.NewPrinter(command.ErrOrStderr()); !whole {
		notes.Line("These are the first %d of %d. --limit lists more.", len(list.Items), list.Total)
	} else if list.Total == 0 && f.output.IsText() {
		notes.Line("No gangs found%s.", where)
	}
	return err
}

func printGangs(p *cli.Printer, gangs []api.Gang, everywhere bool, now time.Time) {
	if len(gangs) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "PHASE", "FOR", "MINIMUM", "MEMBERS", "RUNNING", "WAITING", "REASON", "QUEUE", "USER", "NEEDS", "STOPS"}}
	for _, g := range gangs {
		var size string
		if g.Size > 0 {
			size = strconv.Itoa(g.Size)
		}
		rows = append(rows, []string{
			g.Namespace, g.Name, string(g.Phase), ageOf(g.Since, now), size, strconv.Itoa(g.Members), strconv.Itoa(g.Running), strconv.Itoa(g.Waiting),
			string(g.Reason), g.Queue, g.User, g.Needs.Summary(), cli.Due(g.StopsAt, now),
		})
	}
	for i := 0; i < len(rows) && !everywhere; i++ {
		rows[i] = rows[i][1:]
	}
	p.Table(rows[0], rows[1:])
}

func printGangStories(p *cli.Printer, gangs []api.Gang, now time.Time) {
	for _, g := range gangs {
		p.Line("\n%s", cli.Styled{Style: cli.Bold, Text: g.Namespace + "/" + g.Name})
		for _, sentence := range explain.Gang(&g, now) {
			p.Line("  %s", sentence)
		}
		if g.Message != "" {
			p.Line("  %s", g.Message)
		}
		if g.Pod.Name != "" {
			p.Line("  For what would help: tidemark explain %s/%s", g.Pod.Namespace, g.Pod.Name)
		}
		p.Line("  Trace: %s", g.TraceID)
	}
}

// addGang says how the gang of a pod stands, for a pod that the API does not explain. Without an answer it adds nothing.
func addGang(ctx context.Context, finder *cli.API, e *api.Explanation, id cluster.GangID) {
	list, _ := get[api.List[*api.Gang]](ctx, finder, "/gangs?"+url.Values{"namespace": {id.Namespace}, "name": {id.Name}}.Encode())
	if at := slices.IndexFunc(list.Items, func(gang *api.Gang) bool { return gang.Form == string(id.Form) }); at >= 0 {
		e.GangStatus = list.Items[at]
		e.Details = append(e.Details, explain.Gang(e.GangStatus, time.Now())...)
		if message := cmp.Or(e.GangStatus.Message, e.Message); message != e.Message {
			e.Details = append(e.Details, message)
		}
	}
}
