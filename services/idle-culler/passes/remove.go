package passes

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

// Accounts is what a JupyterHub has beyond a Platform.
type Accounts interface {
	// Lacks returns the scopes that the token has for nobody.
	Lacks() []string
	Accounts(ctx context.Context) ([]culling.Account, error)
	// Account returns a user as they are now, and whether there is one to judge.
	Account(ctx context.Context, user string) (culling.Account, bool, error)
	Remove(ctx context.Context, id culling.ID) error
}

// removeAbandoned deletes users and named servers, up to the cap on stops.
func (r *Runner) removeAbandoned(ctx context.Context) (err error) {
	accounts, err := r.Accounts.Accounts(ctx)
	if err != nil {
		return fmt.Errorf("listing users: %w", err)
	}
	groups := map[string]bool{}
	for _, account := range accounts {
		for _, group := range account.Groups {
			groups[group] = true
		}
	}
	var leftovers []culling.Leftover
	for _, account := range accounts {
		leftovers = append(leftovers, r.Source.Abandoned(account, groups, r.Now())...)
	}
	if r.Policy.DryRun {
		for _, leftover := range leftovers {
			r.logRemoval("would delete", leftover)
		}
		return nil
	}
	for _, leftover := range leftovers[:min(len(leftovers), r.Policy.MaxStops)] {
		failure := r.remove(ctx, leftover.ID, groups)
		if failure != nil && err != nil {
			break // a second failure suggests the hub, and not a user
		}
		if failure != nil {
			err = fmt.Errorf("user %q: %w", leftover.User, failure)
		}
	}
	return err
}

// remove looks the user up again first.
func (r *Runner) remove(ctx context.Context, id culling.ID, groups map[string]bool) error {
	account, exists, err := r.Accounts.Account(ctx, id.User)
	if !exists {
		return err
	}
	leftovers := r.Source.Abandoned(account, groups, r.Now())
	at := slices.IndexFunc(leftovers, func(leftover culling.Leftover) bool { return leftover.ID == id })
	if at < 0 || !r.MayAct() {
		return nil
	}
	if err = r.Accounts.Remove(ctx, id); err == nil {
		r.logRemoval("deleted", leftovers[at])
	}
	return err
}

func (r *Runner) logRemoval(verb string, leftover culling.Leftover) {
	if leftover.Name == "" {
		r.Log.Info(verb+" a user and any storage of theirs", "user", leftover.User, "why", leftover.Why)
	} else {
		r.Log.Info(verb+" a named server and any storage of its own", "user", leftover.User, "server", leftover.Name, "why", leftover.Why)
	}
}
