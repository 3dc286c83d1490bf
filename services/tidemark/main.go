// Command tidemark is the command line. A file here holds a command's flags and printing, and a folder what it rests on.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/service"
)

func main() { service.Execute(asInvoked(newRootCommand(), os.Args)) }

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
	group("Before you install:", newDoctorCommand(), newSimulateCommand(), newValidateCommand())
	group("Run:", newUpCommand(), newConsoleCommand(), newCullCommand(), newWarmCommand())
	group("Ask:", newStatusCommand(), newExplainCommand(), newAsksCommand(), newQueuesCommand(), newPoolsCommand(),
		newBuffersCommand(), newNodesCommand(), newEventsCommand())
	root.AddCommand(newVersionCommand())
	return root
}
