// Package events is `tidemark events`, which prints the public capacity events.
package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/embedded"
)

const defaultAddress = "127.0.0.1:4222"

type flags struct {
	url, since string
	namespaces []string
	filter     filter
	noFollow   bool
	output     cli.Output
}

// Command returns `tidemark events`.
func Command() *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   "events [NAME...]",
		Short: "Follow the public capacity events",
		Long: `Show the capacity events of the last hour, and follow new ones. A NAME is one of these, or its first word:

  ` + strings.Join(cli.EventNames(), "\n  ") + `

The events are read from NATS, which ` + "`tidemark up`" + ` opens only with --nats-listen.
If $` + embedded.ConsumerPasswordVariable + ` is set, it is the password of the user "` + embedded.ConsumerUser + `".`,
		Example: `  tidemark events scaleup --queue root.students
  tidemark events --pod jhub/jupyter-ada --since all --no-follow
  tidemark events notebook.culled -o json`,
		ValidArgs: cli.EventNames(),
		RunE:      f.run,
	}
	set := command.Flags()
	set.StringVar(&f.url, "nats-url", "", "`URL` of NATS (default $TIDEMARK_NATS_URL, then nats://"+defaultAddress+")")
	set.StringSliceVarP(&f.namespaces, "namespace", "n", nil, "only events about pods and gangs in this `NAMESPACE`; separate several with commas")
	set.StringVar(&f.filter.queue, "queue", "", "only events of this `QUEUE` and those below it")
	set.StringVar(&f.filter.user, "user", "", "only events of this `USER`")
	set.StringVar(&f.filter.pod, "pod", "", "only events that name this `POD`, given as NAME or NAMESPACE/NAME")
	set.StringVar(&f.filter.gang, "gang", "", "only events of this `GANG` and its members, given as NAME or NAMESPACE/NAME")
	set.StringVar(&f.since, "since", "1h", "`WHEN` to start: a duration such as 10m or 2d, a time such as 2026-01-02T15:04:05Z, or all")
	set.BoolVar(&f.noFollow, "no-follow", false, "stop at the end of the history")
	f.output.AddFlags(command)
	return command
}

func (f *flags) run(command *cobra.Command, words []string) (err error) {
	warnings := cli.NewPrinter(command.ErrOrStderr())
	options := consumer.Options{
		Namespaces: f.namespaces, Filter: f.filter.keeps,
		OnError: func(err error) {
			if lost, isGap := errors.AsType[*consumer.GapError](err); isGap {
				warnings.Line("Warning: %s", describeGap(lost.Gap))
			} else {
				warnings.Line("Warning: %s", err)
			}
		},
	}
	if options.Names, err = cli.ExpandEventNames(words); err != nil {
		return err
	}
	if options.Since, err = cli.ParseSince(f.since, time.Now()); err != nil {
		return err
	}
	if password := os.Getenv(embedded.ConsumerPasswordVariable); password != "" {
		options.NATS = []nats.Option{nats.UserInfo(embedded.ConsumerUser, password)}
	}
	interrupted, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(interrupted, stop)
	ctx, cancel := context.WithCancel(interrupted)
	defer cancel()

	read := consumer.Subscribe
	if f.noFollow {
		read = consumer.Replay
	}
	url := cmp.Or(f.url, strings.TrimSpace(os.Getenv("TIDEMARK_NATS_URL")))
	if url == "" {
		url = defaultAddress
		if err := checkOrigin(url); err != nil {
			return err
		}
	}
	var shown bool
	var writeErr error
	err = read(ctx, url, options, func(_ context.Context, event consumer.Event) error {
		shown = true
		writeErr = printEvent(command.OutOrStdout(), f.output, event)
		if writeErr != nil {
			cancel()
		}
		return nil
	})
	switch {
	case ctx.Err() != nil:
		return writeErr
	case err != nil:
		return adviseOnNATS(err, url)
	case !shown && options.Since.IsZero():
		warnings.Line("No events match.")
	case !shown:
		warnings.Line("No events match since %s. Try --since all.", options.Since.Local().Format(time.DateTime))
	}
	return nil
}

func adviseOnNATS(err error, url string) error {
	var network net.Error
	switch address := (bus.Server{URL: url}).String(); {
	case errors.Is(err, nats.ErrAuthorization):
		return fmt.Errorf("NATS at %s refuses these credentials: set %s, or put them in TIDEMARK_NATS_URL", address, embedded.ConsumerPasswordVariable)
	case errors.Is(err, nats.ErrNoServers):
		return fmt.Errorf("nothing answers at %s: `tidemark up` opens its NATS only when started with --nats-listen %s; for another address, give --nats-url",
			address, defaultAddress)
	case errors.As(err, &network):
		return fmt.Errorf("%w: check that %s is the address of NATS, and not that of Tidemark's API", err, address)
	}
	return err
}
