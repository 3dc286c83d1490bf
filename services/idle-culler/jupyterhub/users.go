package jupyterhub

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

// RemoveUsers deletes abandoned users, and with them their storage, up to the cap on stops. Each
// is looked up again first, and only while mayAct agrees.
func (h *Hub) RemoveUsers(ctx context.Context, admins bool, mayAct func() bool) error {
	abandoned := func(u *user) string {
		if u == nil || u.Admin && !admins || !addressable(u.Name) || u.Created.unreadable || u.LastActivity.unreadable {
			return ""
		}
		account := culling.User{
			Name: u.Name, Created: u.Created.at, LastActivity: u.LastActivity.at,
			Groups: u.Groups, GroupsHidden: u.Groups == nil, HasServer: u.Servers == nil,
		}
		for _, s := range u.Servers {
			account.HasServer = account.HasServer || s.running()
		}
		return culling.Abandoned(&h.options.CullPolicy, account, time.Now())
	}
	var names []string
	err := h.eachUser(ctx, "inactive", func(u *user) {
		if why := abandoned(u); why != "" && h.options.DryRun {
			h.log.Info("would delete a user and any storage of theirs", "user", u.Name, "why", why)
		} else if why != "" && len(names) < h.options.MaxStops {
			names = append(names, u.Name)
		}
	})
	if err != nil {
		return fmt.Errorf("listing users: %w", err)
	}
	for _, name := range names {
		u, failure := h.lookUp(ctx, name)
		if why := abandoned(u); why != "" && mayAct() {
			if failure = h.call(ctx, http.MethodDelete, userPath(name), nil, nil); failure == nil {
				h.log.Info("deleted a user", "user", name, "why", why)
			}
		}
		if failure != nil {
			if err != nil {
				return err // a second failure suggests the hub, and not a user
			}
			err = fmt.Errorf("deleting user %q: %w", name, failure)
		}
	}
	return err
}
