// Package diff has `tidemark diff`.
package diff

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/manifests"
	"github.com/tidemark-dev/tidemark/services/tidemark/preview"
)

type options struct {
	api        cli.API
	output     cli.Output
	failOnHarm bool
}

// Command returns `tidemark diff`.
func Command() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "diff FILE",
		Short: "Say what a configuration would change, and whom it would strand, put over quota or preempt",
		Long: `Compare a queues.yaml, a tidemark.yaml, the whole ConfigMap or Queue objects with what is in force, and
rehearse both on the cluster as it stands. Nothing is changed. FILE may be - for standard input.
One file is taken together with the other one that is in force.

The exit status is 0 unless the file would be refused, or the cluster cannot be seen.`,
		Example: `  tidemark diff queues.yaml
  helm template tidemark deploy/helm/tidemark -f values.yaml -s templates/config.yaml | tidemark diff --fail-on-harm -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file, or - for standard input")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			command.SilenceUsage = true
			return o.run(command, args[0])
		},
	}
	o.api.AddFlags(command)
	o.output.AddFlags(command)
	command.Flags().BoolVar(&o.failOnHarm, "fail-on-harm", false, "also fail if a pod would be stranded or preempted, a limit newly exceeded or an object refused")
	return command
}

func (o *options) run(command *cobra.Command, path string) error {
	file, err := cli.ReadConfigFile(path, command.InOrStdin())
	if err != nil {
		return err
	}
	notes := cli.NewPrinter(command.ErrOrStderr())
	live, err := o.readCluster(command.Context(), notes)
	if err != nil {
		return err
	}
	inForce, err := live.InForce()
	if err != nil {
		return err
	}
	proposal, problems := propose(file, inForce, live.Now)
	for _, problem := range problems {
		notes.Line("%s", problem.String())
	}
	if count := len(problems.Errors()); count > 0 {
		return fmt.Errorf("%s would be refused, and change nothing: %s", file.Name, wording.Count(count, string(yamlfile.Error)))
	}
	found, err := preview.Of(live, proposal)
	if err == nil {
		err = o.output.Print(command.OutOrStdout(), found, func(p *cli.Printer) { printPreview(p, found) })
	}
	if err == nil && o.failOnHarm && found.Harms() {
		err = fmt.Errorf("%s would do harm", file.Name)
	}
	return err
}

// propose leaves out the warnings of queues that objects declare.
func propose(file cli.ConfigFile, inForce *state.Config, now time.Time) (preview.Proposal, yamlfile.Problems) {
	text := config.Text{Queues: inForce.Queues, Settings: inForce.Settings}
	if objects := manifests.Read(file.Name, file.Content); objects.Found > 0 {
		return preview.Proposal{Text: text, Queues: objects.Queues}, objects.Problems()
	}
	text, problems := config.Propose(file.Name, file.Content, text, now, file.Beside)
	if joined, _ := config.ParsePublished(&state.Config{Queues: text.Queues, Settings: text.Settings, Objects: inForce.Objects}); joined != nil && len(problems.Errors()) == 0 {
		problems = joined.StillTrue(problems)
	}
	return preview.Proposal{Text: text}, problems
}

func (o *options) readCluster(ctx context.Context, notes *cli.Printer) (live preview.Cluster, err error) {
	client, err := o.api.Client(ctx)
	if err != nil {
		return live, err
	}
	client.Timeout = api.SnapshotTimeout
	snapshot, err := api.Get[api.Snapshot](ctx, client, "/snapshot")
	if err != nil {
		return live, err
	}
	if snapshot.Release != service.Version() {
		notes.Line("Warning: this command is of release %s and decides as that does, but the cluster runs %s.", service.Version(), snapshot.Release)
	}
	records := make([]state.Record, 0, len(snapshot.Records))
	for i, sent := range snapshot.Records {
		record := state.Record{Kind: sent.Kind, Key: sent.Key, Sequence: uint64(i)}
		if value := sent.Kind.NewValue(); value != nil && sent.Value != nil {
			if err := json.Unmarshal(sent.Value, value); err != nil {
				return live, fmt.Errorf("the %s %s cannot be read by this release: %w", sent.Kind, wording.Quote(sent.Key), err)
			}
			record.Value = value
		}
		records = append(records, record)
	}
	return preview.Cluster{Records: state.StandingRecords(records), Now: snapshot.Time}, nil
}
