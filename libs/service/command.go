package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// gcPercent is twice Go's default, with which a small heap is collected all the time during a burst.
// GOMEMLIMIT, which the chart sets, keeps a large heap from growing that far.
const gcPercent = 200

// version may be set with the linker's -X.
var version string

// Version returns the release that this binary was built from.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Main is the whole of a service's own binary.
func Main(definition Definition) {
	defaults := LocalDefaults(fmt.Sprintf("127.0.0.1:%d", definition.Port))
	command := Command(string(definition.Name), definition.Summary, defaults, func(ctx context.Context, options Options) error {
		asks, err := options.OpenRedis()
		if err != nil {
			return err
		}
		defer asks.Close()
		defer options.Ledger.Close()
		return Run(ctx, options, asks, definition)
	})
	definition.AddFlags(command.Flags())
	command.Version = Version()
	Execute(command)
}

// Command builds a command with the common flags, of which defaults gives the addresses. These
// flags, and any added to it, can also be set as TIDEMARK_* variables. Run's context ends at the
// first SIGINT or SIGTERM; a second one ends the process.
func Command(name, summary string, defaults Options, run func(context.Context, Options) error) *cobra.Command {
	options := defaults
	var level, format string
	command := &cobra.Command{
		Use:   name,
		Short: summary,
		Long: summary + "\n\nEvery flag can also be set in the environment: --nats-url is TIDEMARK_NATS_URL.\n" +
			"A URL without a password takes it from TIDEMARK_NATS_PASSWORD, TIDEMARK_NATS_COPY_PASSWORD or TIDEMARK_REDIS_PASSWORD.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			settleRivals(command.Flags())
			if err = applyEnvironment(command.Flags()); err != nil {
				return err
			}
			if err = options.addPasswords(); err != nil {
				return err
			}
			if err = options.validate(defaults); err != nil {
				return err
			}
			if options.Log, err = newLogger(command.ErrOrStderr(), level, format); err != nil {
				return err
			}
			routeLibraryLogs(options.Log)
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop)
			return run(ctx, options)
		},
	}
	options.addFlags(command.Flags())
	command.Flags().StringVar(&level, "log-level", "info", "least `LEVEL` to log: debug, info, warn or error")
	command.Flags().StringVar(&format, "log-format", "text", "`FORMAT` of the log: text or json")
	return command
}

// Exit is an error that chooses the exit status. With no Err, nothing is printed.
type Exit struct {
	Status int
	Err    error
}

func (e Exit) Error() string {
	if e.Err == nil {
		return fmt.Sprint("exit status ", e.Status)
	}
	return e.Err.Error()
}

// Execute runs a root command. If that fails, it prints the error and exits with status 1, or as an Exit says.
func Execute(command *cobra.Command) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	command.SilenceUsage, command.SilenceErrors = true, true
	command.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, command.CommandPath())
	})
	if err := command.Execute(); err != nil {
		exit := Exit{Status: 1, Err: err}
		errors.As(err, &exit)
		if exit.Err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", command.Name(), err)
		}
		os.Exit(exit.Status)
	}
}
