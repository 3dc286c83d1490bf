package inspect

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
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
GRANTED is promised to waiting pods whose nodes are on the way. Placeholders are not counted.
"apps" is what maxapplications counts. A queue is Full once any of its maxima is used or granted.
OBJECT names the Queue object that a queue comes from.
"by model" divides the GPUs before it among the flavors of tidemark.yaml.`,
		ValidArgsFunction: completeQueues(&f.api),
		RunE:              showList(&f, "queue", func(queue api.Queue, name string) bool { return queuepath.IsUnder(queue.Name, queuepath.Full(name)) }, printQueues),
	}
	f.add(command)
	return command
}

// printQueues takes parents before their children.
func printQueues(p *cli.Printer, queues []api.Queue, _ time.Time) {
	if len(queues) == 0 {
		p.Line("No queues have been reported. Is the headroom-accountant running?")
		return
	}
	lastChild := map[string]string{}
	for _, queue := range queues {
		lastChild[queue.Parent] = queue.Name
	}
	header := []string{"QUEUE", "RUNNING", "WAITING", "USED", "GRANTED", "GUARANTEE", "MAXIMUM"}
	anyState := slices.ContainsFunc(queues, func(queue api.Queue) bool { return stateOf(queue) != "" })
	if anyState {
		header = append(header, "STATE")
	}
	anyObject := slices.ContainsFunc(queues, func(queue api.Queue) bool { return queue.Object != "" })
	if anyObject {
		header = append(header, "OBJECT")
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
		used, maximum := queue.Used, queue.Max
		if queue.MaxApplications > 0 {
			maximum = append(slices.Clone(maximum), resources.Amount{Name: "apps", Value: queue.MaxApplications})
		}
		if queue.Applications > 0 {
			used = append(slices.Clone(used), resources.Amount{Name: "apps", Value: queue.Applications})
		}
		row := []string{
			label, strconv.Itoa(queue.Running), strconv.Itoa(queue.Waiting),
			used.Summary(), queue.Granted.Summary(), queue.Guaranteed.String(), maximum.String(),
		}
		if anyState {
			row = append(row, stateOf(queue))
		}
		if anyObject {
			row = append(row, queue.Object)
		}
		rows = append(rows, row)
	}
	p.Table(header, rows)
	told := map[string]bool{"": true}
	for _, queue := range queues {
		if !told[queue.HeldBy] {
			told[queue.HeldBy] = true
			p.Line("\n%s is held: %s", cli.Styled{Style: cli.Yellow, Text: queue.HeldBy}, queue.Hold)
		}
	}
}

func stateOf(queue api.Queue) string {
	var states []string
	if queue.HeldBy != "" {
		states = append(states, "Held")
	}
	if len(queue.Full) > 0 {
		states = append(states, "Full")
	}
	return strings.Join(states, ",")
}

func completeQueues(finder *cli.API) cobra.CompletionFunc {
	return completeFrom(finder, "/queues", func(queue api.Queue) string { return queue.Name })
}
