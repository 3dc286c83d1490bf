// Package assess has the commands that need no running Tidemark: doctor, simulate and validate.
package assess

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/services/tidemark/api"
)

// Validate returns `tidemark validate`.
func Validate() *cobra.Command {
	return &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a queues.yaml, a tidemark.yaml or their ConfigMap",
		Long: `Check a queues.yaml, a tidemark.yaml or the whole ConfigMap, as Tidemark would on loading it.
The content tells which it is. FILE may be - for standard input. No cluster is needed.

Every error and warning is printed with its position. The exit status is 0 if there
is no error, whatever the warnings.`,
		Example: `  tidemark validate queues.yaml
  kubectl -n tidemark-system get configmap tidemark-config -o yaml | tidemark validate -`,
		Args: oneFile("give one file, or - for standard input"),
		RunE: func(command *cobra.Command, args []string) error {
			command.SilenceUsage = true
			return validateFile(args[0], command.InOrStdin(), command.OutOrStdout())
		},
	}
}

func validateFile(name string, input io.Reader, output io.Writer) (err error) {
	var content []byte
	if name == "-" {
		name = "stdin"
		content, err = io.ReadAll(io.LimitReader(input, config.MaxManifestBytes+1))
	} else {
		content, err = readUpTo(name, config.MaxManifestBytes)
	}
	if err != nil {
		return err
	}

	format, problems := config.Validate(name, content)
	for _, problem := range problems {
		fmt.Fprintln(output, problem)
	}
	if count := len(problems.Errors()); count > 0 {
		return fmt.Errorf("%s is not valid: %s", name, api.Counted(count, string(config.Error)))
	}
	verdict := fmt.Sprintf("%s is a valid %s", name, format)
	if len(problems) > 0 {
		verdict += ", with " + api.Counted(len(problems), string(config.Warning))
	}
	_, err = fmt.Fprintln(output, verdict)
	return err
}
