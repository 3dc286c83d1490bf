// Package assess has the commands that need no running Tidemark: doctor, simulate and validate.
package assess

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/manifests"
)

// Validate returns `tidemark validate`.
func Validate() *cobra.Command {
	var lastGoodPath, objectsPath string
	command := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a queues.yaml, a tidemark.yaml, their ConfigMap or Queue objects",
		Long: `Check a queues.yaml, a tidemark.yaml or the whole ConfigMap, as Tidemark would on loading it.
The content tells which it is. FILE may be - for standard input. No cluster is needed.
The calendars that a tidemark.yaml names are read from beside it. No URL is fetched.

Every error and warning is printed with its position. The exit status is 0 if there
is no error, whatever the warnings.

Tidemark also refuses a ConfigMap that lacks a file which is in force. To check for that,
give its last good ConfigMap with --last-good.

FILE may also hold Queue and WarmRequest manifests, each of which is then checked on its own.
To check Queues against their parents too, give the configuration as FILE and them with --objects.`,
		Example: `  tidemark validate queues.yaml
  tidemark validate queues.yaml --objects teams.yaml
  kubectl -n tidemark-system get configmap tidemark-config -o yaml | tidemark validate -`,
		Args: oneFile("give one file, or - for standard input"),
		RunE: func(command *cobra.Command, args []string) error {
			command.SilenceUsage = true
			var lastGood *corev1.ConfigMap
			if command.Flags().Changed("last-good") {
				var err error
				if lastGood, err = readLastGood(lastGoodPath); err != nil {
					return err
				}
			}
			var objects *manifests.File
			if command.Flags().Changed("objects") {
				content, err := readUpTo(objectsPath, config.MaxManifestBytes)
				if err != nil {
					return err
				}
				objects = manifests.Read(objectsPath, content)
				if objects.Found == 0 && !objects.Failed() {
					objects.WarnAt(yamlfile.Position{}, "the file has no object of %s", cluster.API)
				}
			}
			return validateFile(args[0], lastGood, objects, command.InOrStdin(), command.OutOrStdout())
		},
	}
	command.Flags().StringVar(&lastGoodPath, "last-good", "", "`PATH` of the ConfigMap "+config.LastGoodName+": its manifest, or a directory at which it is mounted")
	command.Flags().StringVar(&objectsPath, "objects", "", "`PATH` of a file of Queue manifests to check along with FILE")
	return command
}

func validateFile(path string, lastGood *corev1.ConfigMap, objects *manifests.File, input io.Reader, output io.Writer) error {
	file, err := cli.ReadConfigFile(path, input)
	if err != nil {
		return err
	}
	name := file.Name
	format, problems := examine(name, file.Content, config.Circumstances{LastGood: lastGood, Now: time.Now(), Beside: file.Beside}, objects)
	for _, problem := range problems {
		fmt.Fprintln(output, problem)
	}
	if count := len(problems.Errors()); count > 0 {
		return fmt.Errorf("%s is not valid: %s", name, wording.Count(count, string(yamlfile.Error)))
	}
	verdict := fmt.Sprintf("%s is a valid %s", name, format)
	if len(problems) > 0 {
		verdict += ", with " + wording.Count(len(problems), string(yamlfile.Warning))
	}
	_, err = fmt.Fprintln(output, verdict)
	return err
}

// examine takes nil where no objects are given besides the file.
func examine(name string, content []byte, known config.Circumstances, objects *manifests.File) (format config.Format, problems yamlfile.Problems) {
	var parsed *config.Config
	if own := manifests.Read(name, content); own.Found > 0 {
		format, problems = config.Format("file of "+wording.Count(own.Found, "object")), own.Problems()
	} else {
		format, parsed, problems = config.Examine(name, content, known)
	}
	if objects == nil {
		return format, problems
	}
	// A tidemark.yaml alone says nothing of parents.
	if parsed != nil && format != config.SettingsFile {
		problems = objects.Judge(parsed).StillTrue(problems)
	}
	return format, append(problems, objects.Problems()...)
}
