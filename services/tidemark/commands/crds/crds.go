// Package crds is `tidemark crds`, which prints the definitions of Tidemark's custom resources.
package crds

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/deploy"
)

// Command returns `tidemark crds`.
func Command() *cobra.Command {
	return &cobra.Command{
		Use:   "crds",
		Short: "Print the definitions of Queue and WarmRequest",
		Long: `Print the CustomResourceDefinitions of Queue and WarmRequest, as YAML. No cluster is needed.

They are optional, and a running Tidemark finds them within seconds. The chart installs them
with --set crds.install=true.`,
		Example: "  tidemark crds | kubectl apply -f -",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := io.WriteString(command.OutOrStdout(), deploy.Definitions)
			return err
		},
	}
}
