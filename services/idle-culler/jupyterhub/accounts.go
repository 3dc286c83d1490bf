package jupyterhub

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

const includeStopped = "include_stopped_servers"

// Accounts returns every user about whom there is no doubt.
func (h *Hub) Accounts(ctx context.Context) (accounts []culling.Account, err error) {
	err = h.eachUser(ctx, url.Values{includeStopped: {"1"}}, func(u *userModel) {
		if account, sound := accountOf(u); sound {
			accounts = append(accounts, account)
		}
	})
	return accounts, err
}

// Account returns a user as they are now, and whether they exist and there is no doubt about them.
func (h *Hub) Account(ctx context.Context, name string) (culling.Account, bool, error) {
	u, err := h.lookUp(ctx, name, "?"+includeStopped+"=1")
	if u == nil {
		return culling.Account{}, false, err
	}
	account, sound := accountOf(u)
	return account, sound, nil
}

func accountOf(u *userModel) (account culling.Account, sound bool) {
	account = culling.Account{
		User: u.Name, Admin: u.Admin, Created: u.Created.at, LastActivity: u.LastActivity.at,
		Groups: u.Groups, GroupsHidden: u.Groups == nil, Running: u.Servers == nil, Stopped: map[string]time.Time{},
	}
	sound = addressable(u.Name) && !u.Created.unreadable && !u.LastActivity.unreadable
	for name, s := range u.Servers {
		sound = sound && addressable(name) && !s.LastActivity.unreadable
		if s.running() {
			account.Running = true
		} else {
			account.Stopped[name] = s.LastActivity.at
		}
	}
	return account, sound
}

// Remove deletes a named server or a user, and with that any storage of theirs.
func (h *Hub) Remove(ctx context.Context, id culling.ID) error {
	if id.Name == "" {
		return h.call(ctx, http.MethodDelete, userPath(id.User), nil, nil)
	}
	_, err := h.Stop(ctx, culling.Stop{Server: culling.Server{ID: id}, Removes: true})
	return err
}
