// Package hubtest is a stand-in for a JupyterHub, its proxy and its users' servers, for tests that
// need thousands of users or a fault on demand.
package hubtest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Token is what the hub accepts at first, and Lent what it lends and its servers accept.
const (
	Token = "stand-in-token"
	Lent  = "lent-token"
)

const maxPage = 200

// Server is a user's server.
type Server struct {
	Started, LastActivity time.Time
	Pending               string
	// Kernel is the state of its one kernel, or empty for none.
	Kernel string
	// Stopped is true for a named server that does not run.
	Stopped bool
}

// User is an account.
type User struct {
	Admin        bool
	LastActivity time.Time
	Servers      map[string]*Server
}

// Hub is the stand-in. Change its fields only between passes, or from Intercept.
type Hub struct {
	*httptest.Server
	Token  string
	Scopes []string
	Users  map[string]*User
	// Intercept sees each request first, and returns true if it has answered.
	Intercept func(http.ResponseWriter, *http.Request) bool

	mu       sync.Mutex
	requests []string
	// listed is the users of the listing in progress.
	listed []string
}

// New returns a hub that has not been started, with the scopes of a culler that may read kernels.
func New(t testing.TB) *Hub {
	h := &Hub{Token: Token, Users: map[string]*User{}, Scopes: []string{"list:users", "read:servers", "delete:servers", "access:servers", "tokens"}}
	h.Server = httptest.NewUnstartedServer(http.HandlerFunc(h.serve))
	t.Cleanup(h.Close)
	return h
}

// Add gives a user a server that was started a day before it was last used.
func (h *Hub) Add(user, name string, idle time.Duration) *Server {
	if h.Users[user] == nil {
		h.Users[user] = &User{Servers: map[string]*Server{}}
	}
	used := time.Now().Add(-idle)
	server := &Server{Started: used.Add(-24 * time.Hour), LastActivity: used}
	h.Users[user].Servers[name], h.Users[user].LastActivity = server, used
	return server
}

// Running returns "user/name" of each server, in order.
func (h *Hub) Running() (running []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for user, u := range h.Users {
		for name, server := range u.Servers {
			if !server.Stopped {
				running = append(running, user+"/"+name)
			}
		}
	}
	slices.Sort(running)
	return running
}

// Count returns how many requests, written as "METHOD /path", began with a prefix.
func (h *Hub) Count(prefix string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(h.requests), func(request string) bool { return !strings.HasPrefix(request, prefix) }))
}

func (h *Hub) serve(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests = append(h.requests, r.Method+" "+r.URL.EscapedPath())
	if h.Intercept != nil && h.Intercept(w, r) {
		return
	}
	parts := append(strings.Split(r.URL.EscapedPath(), "/")[1:], "", "", "", "")
	for i, part := range parts {
		parts[i], _ = url.PathUnescape(part) // it was escaped just now
	}
	var reply any
	switch {
	case parts[0] == "user" && r.Header.Get("Authorization") == "token "+Lent:
		reply = h.jupyter(parts[1], parts[2:])
	case parts[0] == "user" || r.Header.Get("Authorization") != "token "+h.Token:
		w.WriteHeader(http.StatusForbidden)
		return
	case r.URL.Path == "/hub/api/user":
		reply = map[string]any{"scopes": h.Scopes}
	case r.URL.Path == "/hub/api/users":
		reply = h.list(r.URL.Query())
	case h.Users[parts[3]] == nil:
	case r.Method == http.MethodGet:
		reply = h.model(parts[3], r.URL.Query())
	case r.Method == http.MethodPost:
		reply = map[string]string{"token": Lent}
	case parts[4] == "":
		delete(h.Users, parts[3])
		reply = struct{}{}
	case parts[5] != "" && r.ContentLength == 0:
		h.Users[parts[3]].Servers[parts[5]].Stopped, reply = true, struct{}{}
	default:
		delete(h.Users[parts[3]].Servers, parts[5])
		reply = struct{}{}
	}
	if reply == nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	_ = json.NewEncoder(w).Encode(reply) // the client may have gone
}

// jupyter answers for a server. As on a real hub, passing the proxy counts as activity.
func (h *Hub) jupyter(user string, path []string) any {
	name := ""
	if path[0] != "api" {
		name, path = path[0], path[1:]
	}
	if h.Users[user] == nil || h.Users[user].Servers[name] == nil || path[1] != "kernels" {
		return nil
	}
	server := h.Users[user].Servers[name]
	server.LastActivity = time.Now()
	if server.Kernel == "" {
		return []any{}
	}
	return []any{map[string]any{"execution_state": server.Kernel, "last_activity": server.Started}}
}

func (h *Hub) list(query url.Values) any {
	offset, _ := strconv.Atoi(query.Get("offset"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	if offset == 0 {
		h.listed = slices.DeleteFunc(slices.Sorted(maps.Keys(h.Users)), func(name string) bool {
			return query.Get("state") == "active" && len(h.servers(name, false)) == 0
		})
	}
	end, items := min(offset+min(limit, maxPage), len(h.listed)), []any{}
	for _, name := range h.listed[min(offset, end):end] {
		items = append(items, h.model(name, query))
	}
	pagination := map[string]any{"next": nil}
	if end < len(h.listed) {
		pagination["next"] = map[string]any{"offset": end}
	}
	return map[string]any{"items": items, "_pagination": pagination}
}

func (h *Hub) model(user string, query url.Values) any {
	u := h.Users[user]
	return map[string]any{"name": user, "admin": u.Admin, "last_activity": u.LastActivity, "servers": h.servers(user, query.Has("include_stopped_servers"))}
}

func (h *Hub) servers(user string, stoppedToo bool) map[string]any {
	servers := map[string]any{}
	for name, s := range h.Users[user].Servers {
		if !s.Stopped || stoppedToo {
			servers[name] = map[string]any{
				"ready": s.Pending == "" && !s.Stopped, "pending": s.Pending, "started": s.Started, "last_activity": s.LastActivity,
				"url": strings.TrimSuffix("/user/"+url.PathEscape(user)+"/"+url.PathEscape(name), "/") + "/",
			}
		}
	}
	return servers
}
