package assess

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/record"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/report"
)

type recordFlags struct {
	cluster           cli.Cluster
	dir, keyFile      string
	duration          time.Duration
	anonymize, finish bool
}

// Record returns `tidemark record`.
func Record() *cobra.Command {
	var f recordFlags
	command := &cobra.Command{
		Use:   "record --out DIR",
		Short: "Record a cluster under any scheduler, to price it with simulate",
		Long: `Watch a cluster's pods and nodes, and leave DIR/scenario.yaml for tidemark simulate when stopped.

It only reads, and Tidemark need not be installed. What it sees is on disk at once. It outlasts lost
connections, and another run into the same DIR goes on with the recording. It needs these rights:

  kubectl create clusterrole tidemark-record --verb=list,watch --resource=pods,nodes
  kubectl create clusterrolebinding tidemark-record --clusterrole=tidemark-record --user=USER`,
		Example: `  tidemark record --out week --duration 168h
  tidemark simulate week/scenario.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			command.SilenceUsage = true
			return f.run(command)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.dir, "out", "", "the `DIR` of the recording, which is made if need be")
	flags.DurationVar(&f.duration, "duration", 0, "stop after this `DURATION`, such as 168h (default: at SIGINT or SIGTERM)")
	flags.BoolVar(&f.anonymize, "anonymize", false, "replace every name and private label before it is written")
	flags.StringVar(&f.keyFile, "key-file", "", "the `FILE` with the secret key for --anonymize, which is made if need be (default record.key in "+cli.DefaultDataDirs+")")
	flags.BoolVar(&f.finish, "finish", false, "only write the scenario from what DIR holds, as after a crash; needs no cluster")
	f.cluster.AddFlags(command)
	flags.Lookup("namespace").Hidden = true
	command.MarkFlagsMutuallyExclusive("finish", "duration")
	return command
}

func (f *recordFlags) check(given func(flag string) bool) error {
	switch {
	case f.dir == "":
		return errors.New("give a folder for the recording, such as --out week")
	case given("duration") && f.duration < time.Second:
		return fmt.Errorf("--duration is %s: want 1s or more", f.duration)
	case given("namespace"):
		return errors.New("a recording is of all namespaces, since all of them fill the nodes: leave out --namespace")
	case f.keyFile != "" && !f.anonymize:
		return errors.New("--key-file is for --anonymize: add that")
	case f.finish && f.anonymize:
		return errors.New("names are replaced only as they are recorded: leave out --anonymize, and --finish keeps them as they are")
	}
	return nil
}

func (f *recordFlags) run(command *cobra.Command) error {
	if err := f.check(command.Flags().Changed); err != nil {
		return err
	}
	var failure error
	if !f.finish {
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		recorder, err := f.open(ctx, command)
		if err != nil {
			return err
		}
		if f.duration > 0 {
			defer time.AfterFunc(f.duration, stop).Stop()
		}
		if failure = recorder.Run(ctx); failure != nil {
			failure = fmt.Errorf("the recording has stopped: %w", failure)
		}
	}
	outcome, err := record.Finish(f.dir)
	if err == nil {
		err = f.print(cli.NewPrinter(command.OutOrStdout()), outcome)
	}
	return errors.Join(failure, err)
}

func (f *recordFlags) open(ctx context.Context, command *cobra.Command) (*record.Recorder, error) {
	client, err := f.cluster.Connect()
	if err != nil {
		return nil, err
	}
	log := cli.NewPrinter(command.ErrOrStderr())
	options := record.Options{Dir: f.dir, Home: f.cluster.Home(), Say: func(format string, arguments ...any) {
		log.Line(time.Now().Format(time.DateTime)+" "+format, arguments...)
	}}
	if f.anonymize {
		options.KeyFile = cmp.Or(f.keyFile, cli.DataDir("record.key"))
	}
	return record.Open(ctx, client, options)
}

func (f *recordFlags) print(p *cli.Printer, outcome record.Outcome) error {
	observed, path := &outcome.Observed, filepath.Join(f.dir, record.ScenarioName)
	p.Line("Recorded %s in %s, over %s.", wording.Count(observed.Pods, "pod"), wording.Count(len(outcome.Pools), "pool"), wording.Duration(observed.Duration))
	for _, doubt := range report.Doubts(observed) {
		p.Line("%s", doubt)
	}
	if outcome.Gated > 0 {
		p.Line("Left out: %s whose scheduling gates were never lifted.", wording.Count(outcome.Gated, "pod"))
	}
	if outcome.Stuck > 0 {
		p.Line("Left out: %s that stayed unschedulable with a constraint that is not played, such as a missing volume.", wording.Count(outcome.Stuck, "pod"))
	}
	if outcome.Damaged > 0 {
		p.Line("Left out: %s of the journal that cannot be read.", wording.Count(outcome.Damaged, "line"))
	}
	if outcome.Edited != "" {
		p.Line("The scenario that you had edited is now %s. Copy your prices and settings from there.", outcome.Edited)
	}
	if observed.Pods == 0 || len(outcome.Pools) == 0 {
		p.Line("There is nothing to simulate yet. Run the same command again to record more.")
	} else {
		p.Line("Put your prices and queues into %s, where its comments say, and then run:\n\n  tidemark simulate %s", path, path)
	}
	return p.Err()
}
