// Command tidemark runs Tidemark in one process, and checks its configuration.
package main

import (
	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/service"
)

func main() { service.Execute(newRootCommand()) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "tidemark",
		Short:   "A Kubernetes scheduler for shared, autoscaled clusters",
		Version: service.Version(),
	}
	root.AddCommand(newUpCommand(), newValidateCommand(), newDoctorCommand(), newVersionCommand(), newBuffersCommand(), newWarmCommand(), newNodesCommand())
	return root
}
