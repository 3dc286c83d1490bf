package sweep

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

// Hub is what a JupyterHub has beyond a Platform.
type Hub interface {
	// Lacks returns the scopes that the token has for nobody.
	Lacks() []string
	Accounts(ctx context.Context) ([]culling.Account, error)
	// Account returns a user as they are now, and whether there is one to judge.
	Account(ctx context.Context, user string) (culling.Account, bool, error)
	Remove(ctx context.Context, id culling.ID) error
}

// removeAbandoned deletes users and named servers, up to the cap on stops.
func (s *Sweep) removeAbandoned(ctx context.Context) (err error) {
	accounts, err := s.Hub.Accounts(ctx)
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
		leftovers = append(leftovers, s.Source.Abandoned(account, groups, now())...)
	}
	if s.Policy.DryRun {
		for _, leftover := range leftovers {
			s.logRemoval("would delete", leftover)
		}
		return nil
	}
	for _, leftover := range leftovers[:min(len(leftovers), s.Policy.MaxStops)] {
		failure := s.remove(ctx, leftover.ID, groups)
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
func (s *Sweep) remove(ctx context.Context, id culling.ID, groups map[string]bool) error {
	account, exists, err := s.Hub.Account(ctx, id.User)
	if !exists {
		return err
	}
	leftovers := s.Source.Abandoned(account, groups, now())
	at := slices.IndexFunc(leftovers, func(leftover culling.Leftover) bool { return leftover.ID == id })
	if at < 0 || !s.MayAct() {
		return nil
	}
	if err = s.Hub.Remove(ctx, id); err == nil {
		s.logRemoval("deleted", leftovers[at])
	}
	return err
}

func (s *Sweep) logRemoval(verb string, leftover culling.Leftover) {
	if leftover.Name == "" {
		s.Log.Info(verb+" a user and any storage of theirs", "user", leftover.User, "why", leftover.Why)
	} else {
		s.Log.Info(verb+" a named server and any storage of its own", "user", leftover.User, "server", leftover.Name, "why", leftover.Why)
	}
}
