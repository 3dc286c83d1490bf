// Package forecast has `tidemark forecast`, which gives a buffer's forecast the arrivals of a log.
package forecast

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// Command returns `tidemark forecast`.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use: "forecast", Short: "Give a buffer's forecast the arrivals of earlier weeks", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(importCommand())
	return command
}

func importCommand() *cobra.Command {
	var cluster cli.Cluster
	var i importer
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Add a log of arrivals to the history of a buffer's forecast",
		Long: `Add a log of arrivals to the history of a buffer's forecast, so that it need not learn for a week.

FILE is a CSV with a column of start times, a plain list of times, a workload of tidemark simulate, or the output of
tidemark events -o json. With - it is read from standard input. Where it tells a pod's requests, queue or pool,
only the pods that would take one of the buffer's seats are counted.

Each five minutes keep the larger of the stored count and the file's, so nothing is counted twice.
A running Tidemark takes the history up within five minutes.`,
		Example: `  tidemark forecast import starts.csv --dry-run
  tidemark forecast import last-term.csv --buffer notebooks --column "Spawned at" --as-recent
  tidemark events --since all --no-follow -o json | tidemark forecast import -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file of arrivals, or - for standard input")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			command.SilenceUsage = true
			client, err := cluster.Connect()
			if err != nil {
				return err
			}
			path := args[0]
			if path == "-" {
				path = "/dev/stdin"
			}
			file, closer, err := workload.Open(path)
			if err != nil {
				return fmt.Errorf("reading the arrivals: %w", err)
			}
			defer closer.Close()
			i.configMaps, i.now, i.out = client.CoreV1().ConfigMaps(cluster.Home()), time.Now(), cli.NewPrinter(command.OutOrStdout())
			return i.run(command.Context(), file)
		},
	}
	cluster.AddFlags(command)
	flags := command.Flags()
	flags.Lookup("namespace").Hidden = true
	flags.StringVar(&i.buffer, "buffer", "", "`NAME` of the buffer (default: the only one with a forecast)")
	flags.StringVar(&i.column, "column", "", "`HEADER` of the column of times (default: a usual one, such as arrival, start or time)")
	flags.StringVar(&i.timezone, "timezone", "", "IANA `ZONE` of the times that name none (default: the forecast's)")
	flags.StringVar(&i.start, "start", "", "`DAY` from whose midnight the times count, if they are seconds or durations")
	flags.BoolVar(&i.asRecent, "as-recent", false, "move the log by whole weeks so that it ends in the last week, as for a log of last term")
	flags.BoolVar(&i.dryRun, "dry-run", false, "say what the file holds, and store nothing")
	return command
}
