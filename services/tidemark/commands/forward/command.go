// Package forward is `tidemark forward`, which posts the public events to a URL.
package forward

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/embedded"
)

// positionPrefix keeps the forwarders' positions apart from those of other consumers.
const positionPrefix = "forward-"

var namePattern = regexp.MustCompile(`^[\w-]{1,100}$`)

type flags struct {
	to, name, since, caFile string
	credentials             credentials
	structured              bool
	timeout                 time.Duration
	skip                    []string
}

// Command returns `tidemark forward`.
func Command() *cobra.Command {
	var f flags
	var command *cobra.Command
	command = service.Command("forward [NAME...]", "Post the public events to a URL, as CloudEvents", service.Options{}, func(ctx context.Context, options service.Options) error {
		forwarder, err := f.forwarder(options, command.Flags().Args())
		switch {
		case err != nil:
			return err
		case options.Listen != "":
			return options.Serve(ctx, forwarder.metrics.handler(), forwarder.run)
		}
		forwarder.run(ctx)
		return nil
	})
	command.Long = `Post the public events to a URL as CloudEvents, one at a time and in order, each until it is answered with 2xx.
NATS keeps the position, so a restart goes on where it stopped. A NAME is one of these, or its first word:

  ` + strings.Join(cli.EventNames(), "\n  ") + `

Every flag can also be set in the environment: a URL that holds a secret belongs in TIDEMARK_TO.
A bearer token is taken from $` + tokenVariable + ` or --token-file, and other headers from $` + headersVariable + ` or --headers-file.
If $` + embedded.ConsumerPasswordVariable + ` is set, it is the password of the NATS user "` + embedded.ConsumerUser + `".`
	command.Example = `  tidemark forward --nats-url nats://127.0.0.1:4222 --to https://events.example/tidemark
  tidemark forward --nats-url nats://127.0.0.1:4222 --to https://chat.example/hook --since 0s --token-file token notebook`
	command.Args, command.ValidArgs = cobra.ArbitraryArgs, cli.EventNames()

	set := command.Flags()
	// It reads only NATS.
	for _, unused := range []string{"kubeconfig", "context", "kube-qps", "namespace", "nats-replicas", "nats-copy-url", "redis-url", "otlp-endpoint", "profiling"} {
		set.Lookup(unused).Hidden = true
	}
	set.Lookup("listen").Usage = "`HOST:PORT` for /healthz, /readyz and /metrics (default none)"
	set.StringVar(&f.to, "to", "", "`URL` to post to")
	set.StringVar(&f.name, "name", "", "`NAME` of the position in NATS, which replicas share (default a digest of the URL and the events' names)")
	set.StringVar(&f.since, "since", "all", "`WHEN` to start if there is no position yet: a duration such as 0s or 2d, a time such as 2026-01-02T15:04:05Z, or all")
	set.BoolVar(&f.structured, "structured", false, "post the whole event as JSON, rather than its data with the attributes in ce- headers")
	set.DurationVar(&f.timeout, "timeout", 30*time.Second, "`DURATION` after which a call is given up, and made again")
	set.StringSliceVar(&f.skip, "skip", nil, "`ID` of an event to pass over; separate several with commas")
	set.StringVar(&f.credentials.tokenFile, "token-file", "", "`FILE` with a bearer token, which is read for each call")
	set.StringVar(&f.credentials.headersFile, "headers-file", "", "`FILE` with a header on each line, as \"Name: value\", which is read for each call")
	set.StringVar(&f.caFile, "ca-file", "", "`FILE` with CA certificates to trust for the URL, besides the system's")
	return command
}

func (f *flags) forwarder(options service.Options, words []string) (*forwarder, error) {
	switch {
	case slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "/") }):
		return nil, errors.New("an argument is the name of an event: give the URL with --to")
	case options.NATS.URL == "":
		return nil, errors.New("--nats-url is missing: `tidemark up` opens its NATS when started with --nats-listen")
	case f.name != "" && !namePattern.MatchString(f.name):
		return nil, errors.New("--name: want at most 100 letters, digits, - and _")
	}
	to, err := f.receiver()
	if err != nil {
		return nil, err
	}
	name := cmp.Or(f.name, defaultName(to.url.String(), words))
	reading := consumer.Options{Durable: positionPrefix + name, NATS: options.NATS.Options("tidemark-forward")}
	if reading.Names, err = cli.ExpandEventNames(words); err != nil {
		return nil, err
	}
	if reading.Since, err = cli.ParseSince(f.since, time.Now()); err != nil {
		return nil, err
	}
	if password := os.Getenv(embedded.ConsumerPasswordVariable); password != "" {
		reading.NATS = append(reading.NATS, nats.UserInfo(embedded.ConsumerUser, password))
	}
	return &forwarder{
		server: options.NATS, reading: reading, to: to, skip: f.skip,
		log: options.Log.With("forwarder", name, "to", to.String()), metrics: newMetrics(name),
	}, nil
}

// defaultName includes the events, since those who share a position need the same filter.
// It goes by the words as they were given, which a release with more events does not change.
func defaultName(url string, words []string) string {
	digest := sha256.Sum256([]byte(url + " " + strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), " ")))
	return fmt.Sprintf("%x", digest[:8])
}
