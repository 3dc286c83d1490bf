// Package jupyterhub lists, asks and stops the servers of a JupyterHub.
package jupyterhub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyter"
)

const (
	defaultPageSize       = 200
	defaultRequestTimeout = time.Minute
)

// Options describe a hub. Beyond its configuration, all are optional.
type Options struct {
	config.Hub
	PageSize       int
	RequestTimeout time.Duration
	// SpareDefault and SpareNamed take a kind of server out of the idle rule.
	SpareDefault, SpareNamed bool
	// Join gives a server its pod.
	Join func(*culling.Server)
}

// Hub is a JupyterHub. List runs alone; after it, the other methods may run at once.
type Hub struct {
	options  Options
	log      *slog.Logger
	patience patience
	// client is nil until a listing has loaded the certificates, and again after one has failed.
	client   *http.Client
	identity identity
	// targets is where the proxy sends each server's traffic.
	targets map[culling.ID]string
}

// New returns a hub without using the network.
func New(options Options, log *slog.Logger) *Hub {
	options.PageSize = cmp.Or(options.PageSize, defaultPageSize)
	options.RequestTimeout = cmp.Or(options.RequestTimeout, defaultRequestTimeout)
	return &Hub{options: options, log: log, patience: defaultPatience}
}

// Close drops the connections. The next List reads the certificates again.
func (h *Hub) Close() {
	if h.client != nil {
		h.client.CloseIdleConnections()
		h.client = nil
	}
}

// List returns every server that is running, starting or stopping, or else an error.
func (h *Hub) List(ctx context.Context) (servers []culling.Server, err error) {
	if err = h.prepare(ctx); err == nil {
		err = h.eachUser(ctx, url.Values{"state": {"active"}}, func(u *userModel) {
			for name, s := range u.Servers {
				if s.running() {
					servers = append(servers, h.describe(u, name))
				}
			}
		})
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	return servers, nil
}

func (h *Hub) prepare(ctx context.Context) error {
	if h.client == nil {
		config, err := h.loadTLS()
		if err != nil {
			return err
		}
		h.client = jupyter.NewClient(config, h.options.Concurrency)
	}
	h.identity = identity{}
	if err := h.call(ctx, http.MethodGet, "/user", nil, &h.identity); err != nil {
		return fmt.Errorf("asking what the token may do: %w", err)
	}
	if h.identity.Scopes == nil {
		return errNotAHub
	}
	if !h.identity.hasAny("read:servers") {
		return errors.New("the token lacks the scope read:servers")
	}
	h.targets = nil
	if h.identity.hasAny(culling.ScopeAccess) && h.options.Join == nil && h.identity.has("proxy") {
		h.targets = h.readTargets(ctx)
	}
	return nil
}

// Lacks returns the scopes that the token had for nobody at the last List.
func (h *Hub) Lacks() []string {
	if h.identity.Scopes == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(culling.Scopes), h.identity.hasAny)
}

// ListsAll reports whether the token could see everyone's servers at the last List.
func (h *Hub) ListsAll() bool { return h.identity.has("list:users") && h.identity.has("read:servers") }

func (h *Hub) eachUser(ctx context.Context, query url.Values, visit func(*userModel)) error {
	seen := map[string]bool{}
	return eachPage(ctx, h, "/users", query, func(items []json.RawMessage) {
		for _, item := range items {
			var u userModel
			if json.Unmarshal(item, &u) != nil || u.Name == "" {
				h.log.Debug("skipping a user whose entry cannot be read", "user", u.Name)
			} else if !seen[u.Name] {
				seen[u.Name] = true
				visit(&u)
			}
		}
	})
}

func (h *Hub) describe(u *userModel, name string) culling.Server {
	listed := u.Servers[name]
	s := culling.Server{
		ID: culling.ID{User: u.Name, Name: name}, Started: listed.Started.at, LastActivity: listed.LastActivity.at,
		Stopping: listed.Pending == "stop", Starting: listed.Pending != "" && listed.Pending != "stop",
		Groups: u.Groups, GroupsHidden: u.Groups == nil, Handle: listed.URL,
		AgeOnly: name == "" && h.options.SpareDefault || name != "" && h.options.SpareNamed,
		Lacks:   h.identity.lacksFor(u, name),
	}
	if h.options.Join != nil {
		h.options.Join(&s)
	}
	if listed.Started.unreadable || listed.LastActivity.unreadable {
		s.Doubt = "the hub gives a time that cannot be read"
	}
	if !addressable(u.Name) || !addressable(name) {
		s.Doubt = "its name cannot be put in a URL"
	}
	if len(s.Lacks) == 0 {
		s.Reach = culling.ReachProxy
		if h.directOrigin(&s) != "" {
			s.Reach = culling.ReachDirect
		}
	}
	return s
}

// Look returns a server as it is now, and whether it still runs.
func (h *Hub) Look(ctx context.Context, id culling.ID) (culling.Server, bool, error) {
	u, err := h.lookUp(ctx, id.User, "")
	if u == nil || !u.Servers[id.Name].running() {
		return culling.Server{}, false, err
	}
	return h.describe(u, id.Name), true, nil
}

// lookUp returns nil for a user who is gone.
func (h *Hub) lookUp(ctx context.Context, name, query string) (*userModel, error) {
	var u userModel
	var status *statusError
	switch err := h.call(ctx, http.MethodGet, userPath(name)+query, nil, &u); {
	case errors.As(err, &status) && status.code == http.StatusNotFound:
		return nil, nil
	case err != nil:
		return nil, err
	case u.Name != name:
		return nil, errors.New("the hub answered about another user")
	}
	return &u, nil
}

// Stop stops a server. A stop that the hub has accepted but not finished is done.
func (h *Hub) Stop(ctx context.Context, s culling.Stop) (state.Result, error) {
	path := userPath(s.User) + "/server"
	if s.Name != "" {
		path += "s/" + url.PathEscape(s.Name)
	}
	var body any
	if s.Removes {
		body = map[string]bool{"remove": true}
	}
	err := h.call(ctx, http.MethodDelete, path, body, nil)
	if err == nil && !s.Removes {
		h.explain(ctx, s)
	}
	return resultOf(err), err
}

// explain tells the hub why a server was stopped. Only a hub that has the package in deploy/jupyter takes that in.
func (h *Hub) explain(ctx context.Context, s culling.Stop) {
	ctx, cancel := context.WithTimeout(ctx, h.patience.quiet)
	defer cancel()
	stop := map[string]any{"user": s.User, "server": s.Name, "started": s.Started, "at": time.Now().UTC(), "cause": s.Cause, "reason": s.Rule}
	if err := h.call(ctx, http.MethodPut, "/tidemark/stops", stop, nil); err != nil {
		h.log.Debug("the hub did not take the reason for a stop", "error", err)
	}
}
