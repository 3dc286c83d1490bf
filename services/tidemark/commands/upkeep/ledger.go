// Package upkeep has `tidemark ledger`, which backs the ledger up, restores it and erases a user from it.
package upkeep

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Command returns `tidemark ledger`.
func Command() *cobra.Command {
	command := &cobra.Command{
		Use:   "ledger",
		Short: "Back up or restore the ledger of usage, or erase a user from it",
		Long: `Back up or restore the ledger of usage, or erase a user from it. Tidemark may be at work meanwhile.

These commands go to where the ledger is kept, and not to the API. With the chart, run them in the
headroom-accountant's pod, which knows Redis:

  kubectl -n tidemark-system exec deploy/tidemark-headroom-accountant -- tidemark ledger backup - > ledger.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(backupCommand(), restoreCommand(), eraseCommand())
	return command
}

// place is the flags that find a ledger, as those of `tidemark up` do.
type place struct {
	cluster           cli.Cluster
	redisURL, dataDir string
}

func (p *place) addFlags(command *cobra.Command) {
	p.cluster.AddFlags(command)
	flags := command.Flags()
	flags.Lookup("namespace").Hidden, flags.Lookup("tidemark-namespace").Hidden = true, true
	flags.StringVar(&p.redisURL, "redis-url", "", "`URL` of Redis (default $TIDEMARK_REDIS_URL, with $TIDEMARK_REDIS_PASSWORD)")
	flags.StringVar(&p.dataDir, "data-dir", "", "`DIRECTORY` of the ledger of tidemark up (default $TIDEMARK_DATA_DIR, then the cluster's under "+cli.DefaultDataDirs+")")
}

// open lets a flag of either kind win over a variable of the other.
func (p *place) open() (*ledger.Store, error) {
	if p.redisURL != "" && p.dataDir != "" {
		return nil, errors.New("a ledger is in one place: give only one of --redis-url and --data-dir")
	}
	if p.dataDir == "" {
		p.redisURL = service.WithRedisPassword(cmp.Or(p.redisURL, strings.TrimSpace(os.Getenv("TIDEMARK_REDIS_URL"))))
	}
	if p.redisURL != "" {
		return ledger.OpenRedis(p.redisURL)
	}
	if dir := cmp.Or(p.dataDir, strings.TrimSpace(os.Getenv("TIDEMARK_DATA_DIR"))); dir != "" {
		return ledger.OpenDir(dir), nil
	}
	client, err := p.cluster.Connect()
	if err != nil {
		return nil, fmt.Errorf("give --redis-url or --data-dir, or name the cluster of a `tidemark up`: %w", err)
	}
	return ledger.OpenDir(cli.DataDir(cli.Fingerprint(client))), nil
}

// with makes a command's RunE of what it does with the ledger and its one argument.
func (p *place) with(run func(command *cobra.Command, store *ledger.Store, argument string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		store, err := p.open()
		if err != nil {
			return err
		}
		defer store.Close()
		return run(command, store, arguments[0])
	}
}
