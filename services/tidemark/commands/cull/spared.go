package cull

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
)

const sparedFormat = 1

// sparedFile is what --state-file holds.
type sparedFile struct {
	FormatVersion int `json:"formatVersion"`
	// Runs holds, by hub, the runs that were stopped while they were, or may have been, at work.
	Runs map[string][]run `json:"runs"`
}

type run struct {
	User    string    `json:"user"`
	Server  string    `json:"server,omitempty"`
	Started time.Time `json:"started"`
}

// sparing is a hub that hides from --cull-users anyone whose work was cut short, until that server
// runs again. The hub cannot tell them from idle users, and the culler restarts with the hub, hence the file.
type sparing struct {
	*jupyterhub.Hub
	url, path string

	mu   sync.Mutex
	file sparedFile
}

func newSparing(hub *jupyterhub.Hub, url, path string) (*sparing, error) {
	s := &sparing{Hub: hub, url: url, path: path}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.file.FormatVersion = sparedFormat
	} else if err != nil {
		return nil, fmt.Errorf("--state-file: %w", err)
	} else if json.Unmarshal(text, &s.file) != nil || s.file.FormatVersion != sparedFormat {
		return nil, fmt.Errorf("--state-file: %s is not a state file of format %d", path, sparedFormat)
	}
	return s, nil
}

func (s *sparing) List(ctx context.Context) ([]culling.Server, error) {
	servers, err := s.Hub.List(ctx)
	if err != nil {
		return nil, err
	}
	started := map[culling.ID]time.Time{}
	for _, server := range servers {
		if !server.Starting && !server.Stopping {
			started[server.ID] = server.Started
		}
	}
	// If this cannot be saved, the user is only kept for longer.
	_ = s.update(func(runs []run) []run {
		return slices.DeleteFunc(runs, func(r run) bool {
			again, runsNow := started[culling.ID{User: r.User, Name: r.Server}]
			return runsNow && !again.Equal(r.Started)
		})
	})
	return servers, nil
}

func (s *sparing) Stop(ctx context.Context, stop culling.Stop) (state.Result, error) {
	err := s.update(func(runs []run) []run {
		runs = slices.DeleteFunc(runs, func(r run) bool { return r.User == stop.User && r.Server == stop.Name })
		if stop.AtRest {
			return runs
		}
		return append(runs, run{stop.User, stop.Name, stop.Started})
	})
	if err != nil && !stop.AtRest {
		return state.Refused, fmt.Errorf("it may be at work, and --state-file cannot note that its user is to be kept: %w", err)
	}
	return s.Hub.Stop(ctx, stop)
}

func (s *sparing) Accounts(ctx context.Context) ([]culling.Account, error) {
	accounts, err := s.Hub.Accounts(ctx)
	spared := map[string]bool{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.file.Runs[s.url] {
		spared[r.User] = true
	}
	return slices.DeleteFunc(accounts, func(account culling.Account) bool { return spared[account.User] }), err
}

// update changes this hub's runs once the change is on disk.
func (s *sparing) update(change func([]run) []run) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	runs := change(slices.Clone(s.file.Runs[s.url]))
	if slices.Equal(runs, s.file.Runs[s.url]) {
		return nil
	}
	next := sparedFile{sparedFormat, map[string][]run{}}
	maps.Copy(next.Runs, s.file.Runs)
	next.Runs[s.url] = runs
	text, err := json.Marshal(next)
	if err == nil {
		err = os.WriteFile(s.path+".new", text, 0o600)
	}
	if err == nil {
		err = os.Rename(s.path+".new", s.path)
	}
	if err == nil {
		s.file = next
	}
	return err
}
