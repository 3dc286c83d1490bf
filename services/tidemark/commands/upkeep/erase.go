package upkeep

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

func eraseCommand() *cobra.Command {
	var p place
	var also []string
	command := &cobra.Command{
		Use: "erase USER", Short: "Take a user's name out of the ledger for good, and delete the stories of their pods", Args: cobra.ExactArgs(1),
		Long: `Take a user's name out of the ledger for good, and delete the stories of their pods.

The figures stay, under the user ` + ledger.Erased + `, so that totals and costs do not change. In the user's rows,
a queue, group or namespace of the same name is erased too. Backups that were made before still have the name.`,
		RunE: p.with(func(command *cobra.Command, store *ledger.Store, user string) error {
			if user == "" || slices.Contains(also, "") {
				return errors.New("a name cannot be empty")
			}
			ctx := command.Context()
			if err := checkGone(ctx, store, user); err != nil {
				return err
			}
			tables, err := store.Erase(ctx, ledger.Erasure{User: user, Names: also})
			stories := 0
			if err == nil && p.redisURL != "" {
				stories, err = eraseStories(ctx, p.redisURL, user)
			}
			switch {
			case err != nil:
				return fmt.Errorf("%w; run this again to finish", err)
			case tables+stories == 0:
				return fmt.Errorf("the ledger in %s does not name the user %s; letter case counts", store, wording.Quote(user))
			}
			fmt.Fprintf(command.OutOrStdout(), "Erased %s from %s and the stories of %s, in %s.\n", wording.Quote(user), wording.Count(tables, "table"), wording.Count(stories, "pod"), store)
			return nil
		}),
	}
	p.addFlags(command)
	command.Flags().StringArrayVar(&also, "also", nil, "`NAME` of a namespace, a group or a level of a queue to erase from every row, such as the user's own; may be repeated")
	return command
}

// checkGone refuses while the name would come straight back.
func checkGone(ctx context.Context, store *ledger.Store, user string) error {
	if _, err := store.Head(ctx); err != nil {
		return err
	}
	runs, err := store.Runs(ctx)
	count := 0
	for _, run := range runs {
		if run.Key.User == user {
			count++
		}
	}
	if count > 0 {
		return fmt.Errorf("the ledger is still counting %s of %s: erase the user once Tidemark has seen them all end", wording.Count(count, "pod"), wording.Quote(user))
	}
	return err
}

func eraseStories(ctx context.Context, url, user string) (int, error) {
	asks, err := askstore.OpenRedis(url, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	defer asks.Close()
	return asks.EraseUser(ctx, user)
}
