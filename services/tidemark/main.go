// Command tidemark is the command line. The folder commands has their flags and printing, and the others what they rest on.
package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/assess"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/crds"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/cull"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/diff"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/events"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/forecast"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/forward"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/inspect"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/promote"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/report"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/serve"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/upkeep"
	"github.com/tidemark-dev/tidemark/services/tidemark/commands/warm"
)

func main() {
	if definition, found := serviceNamed(os.Args[0]); found {
		service.Main(definition)
		return
	}
	service.Execute(asInvoked(newRootCommand(), os.Args))
}

// serviceNamed lets a link stand for a service's own binary, so that the image holds their shared code once.
func serviceNamed(path string) (service.Definition, bool) {
	for _, definition := range serve.Services() {
		if string(definition.Name) == filepath.Base(path) {
			return definition, true
		}
	}
	return service.Definition{}, false
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "tidemark",
		Short:   "A Kubernetes scheduler for shared, autoscaled clusters",
		Version: service.Version(),
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Before you install:", assess.Doctor(), assess.Record(), assess.Simulate(), assess.Validate())
	group("Run:", serve.Up(), serve.Console(), cull.Command(), warm.Command(), forward.Command())
	group("Ask:", inspect.Status(), inspect.Explain(), inspect.Asks(), inspect.Gangs(), inspect.Queues(), inspect.Pools(),
		inspect.Buffers(), inspect.Nodes(), report.Command(), report.Budgets(), events.Command())
	group("Maintain:", diff.Command(), promote.Command(), crds.Command(), upkeep.Command(), forecast.Command())
	root.AddCommand(newVersionCommand())
	return root
}
