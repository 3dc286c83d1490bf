// Command tidemark runs Tidemark in one process, and checks its configuration.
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
	root.AddCommand(newUpCommand(), newConsoleCommand(), newValidateCommand(), newCullCommand(), newDoctorCommand(), newVersionCommand(), newEventsCommand(), newBuffersCommand(), newWarmCommand(), newNodesCommand())
	root.AddCommand(newExplainCommand(), newAsksCommand(), newQueuesCommand(), newPoolsCommand(), newStatusCommand())
	return root
}
