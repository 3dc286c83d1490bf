package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/ledger"
)

func backupCommand() *cobra.Command {
	var p place
	command := &cobra.Command{
		Use: "backup FILE", Short: "Write the whole ledger to a file, or with - to standard output", Args: cobra.ExactArgs(1),
		RunE: p.with(func(command *cobra.Command, store *ledger.Store, file string) (err error) {
			var covered ledger.Period
			if file == "-" {
				covered, err = store.Backup(command.Context(), command.OutOrStdout())
			} else {
				covered, err = backUpTo(command.Context(), store, file)
			}
			if err == nil {
				fmt.Fprintf(command.ErrOrStderr(), "Backed up the usage %s, from %s.\n", describe(covered), store)
			}
			return err
		}),
	}
	p.addFlags(command)
	return command
}

// backUpTo leaves an earlier backup as it is unless the new one is whole. Only its owner may read it, since it names users.
func backUpTo(ctx context.Context, store *ledger.Store, path string) (ledger.Period, error) {
	partial, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return ledger.Period{}, err
	}
	defer os.Remove(partial.Name())
	covered, err := store.Backup(ctx, partial)
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return covered, err
	}
	return covered, os.Rename(partial.Name(), path)
}

func restoreCommand() *cobra.Command {
	var p place
	command := &cobra.Command{
		Use: "restore FILE", Short: "Put a backup, or with - standard input, into a ledger that is empty or began after it", Args: cobra.ExactArgs(1),
		RunE: p.with(func(command *cobra.Command, store *ledger.Store, file string) error {
			from := io.NopCloser(command.InOrStdin())
			if file != "-" {
				opened, err := os.Open(file)
				if err != nil {
					return err
				}
				from = opened
			}
			defer from.Close()
			covered, err := store.Restore(command.Context(), from)
			if err != nil {
				return fmt.Errorf("nothing was restored: %w", err)
			}
			fmt.Fprintf(command.OutOrStdout(), "Restored the usage %s, to %s.\n", describe(covered), store)
			return nil
		}),
	}
	p.addFlags(command)
	return command
}

func describe(period ledger.Period) string {
	return "of " + period.Start.Format(time.RFC3339) + " to " + period.End.Format(time.RFC3339)
}
