package inspect

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Queues returns `tidemark queues`.
func Queues() *cobra.Command {
	var f stateFlags
	command := &cobra.Command{
		Use:   "queues [QUEUE...]",
		Short: "Show the tree of queues, with what each uses and may use",
		Long: `Show the tree of queues, or the parts of it that are named. A queue's figures include those under it.
GRANTED is promised to waiting pods whose nodes are on the way. Placeholders are not counted.`,
		ValidArgsFunction: completeQueues(&f.server),
		RunE: func(command *cobra.Command, names []string) error {
			list, err := get[api.List[api.Queue]](command.Context(), &f.server, "/queues")
			if err != nil {
				return err
			}
			if err := keepNamed(&list, names, "queue", func(queue api.Queue, name string) bool { return queuepath.IsUnder(queue.Name, queuepath.Full(name)) }); err != nil {
				return err
			}
			return f.print(command, list.View, list, func(p *cli.Printer) { printQueues(p, list.Items) })
		},
	}
	f.add(command)
	return command
}

// printQueues takes parents before their children.
func printQueues(p *cli.Printer, queues []api.Queue) {
	if len(queues) == 0 {
		p.Line("No queues have been reported. Is the headroom-accountant running?")
		return
	}
	lastChild := map[string]string{}
	for _, queue := range queues {
		lastChild[queue.Parent] = queue.Name
	}
	var rows [][]string
	indents := map[string]string{}
	for _, queue := range queues {
		label := queue.Name
		indent, nested := indents[queue.Parent]
		if nested {
			branch, trunk := "├─ ", "│  "
			if lastChild[queue.Parent] == queue.Name {
				branch, trunk = "└─ ", "   "
			}
			label, indent = indent+branch+strings.TrimPrefix(queue.Name, queue.Parent+"."), indent+trunk
		}
		indents[queue.Name] = indent
		maximum := queue.Max
		if queue.MaxApplications > 0 {
			maximum = append(slices.Clone(maximum), resources.Amount{Name: "apps", Value: queue.MaxApplications})
		}
		rows = append(rows, []string{
			label, strconv.Itoa(queue.Running), strconv.Itoa(queue.Waiting),
			describeRequests(queue.Used.Map()), describeRequests(queue.Granted.Map()), queue.Guaranteed.String(), maximum.String(),
		})
	}
	p.Table([]string{"QUEUE", "RUNNING", "WAITING", "USED", "GRANTED", "GUARANTEE", "MAXIMUM"}, rows)
}

func completeQueues(server *cli.API) cobra.CompletionFunc {
	return completeFrom(server, "/queues", func(queue api.Queue) string { return queue.Name })
}

// completeFrom completes the names in one of the API's lists.
func completeFrom[T any](server *cli.API, path string, nameOf func(T) string) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		// A shell has nowhere to show an error.
		list, _ := get[api.List[T]](ctx, server, path)
		for _, item := range list.Items {
			if name := wording.Escape(nameOf(item)); strings.HasPrefix(name, prefix) && !slices.Contains(given, name) {
				names = append(names, name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
