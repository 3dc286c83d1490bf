package lab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// HubNamespace is where a Hub's servers run.
const HubNamespace = "jhub"

// Use is what a user of a Hub is doing.
type Use int

// The uses.
const (
	// Typing is activity that the hub sees.
	Typing Use = iota
	// Computing is a busy kernel with nobody at the keyboard, which the hub takes for idleness.
	Computing
	Away
)

// Hub stands in for the API of a JupyterHub and of its servers, where a real one cannot be had.
// Its servers are pods. It listens on loopback until the cluster is closed.
type Hub struct {
	cluster          *Cluster
	url              string
	token, tokenFile string
	// lent starts the token that each user's server takes.
	lent string

	mutex   sync.Mutex
	servers map[string]*hubServer
	stopped []string
}

type hubServer struct {
	pod                    *PodBuilder
	use                    Use
	started, typed, worked time.Time
}

// StartHub starts a hub with no users.
func (c *Cluster) StartHub() (*Hub, error) {
	h := &Hub{cluster: c, token: rand.Text(), lent: rand.Text(), tokenFile: filepath.Join(c.Dir, "hub-token-"+rand.Text()), servers: map[string]*hubServer{}}
	if err := os.WriteFile(h.tokenFile, []byte(h.token), 0o600); err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	h.route(routes, "GET /hub/api/user", func(*http.Request) any {
		return map[string]any{"scopes": []string{"list:users", "read:users:activity", "read:servers", "delete:servers", "access:servers", "tokens"}}
	})
	h.route(routes, "GET /hub/api/users", h.list)
	h.route(routes, "GET /hub/api/users/{user}", func(r *http.Request) any { return h.describe(r.PathValue("user")) })
	h.route(routes, "DELETE /hub/api/users/{user}/server", h.stop)
	h.route(routes, "POST /hub/api/users/{user}/tokens", func(r *http.Request) any { return map[string]string{"token": h.lent + r.PathValue("user")} })
	h.route(routes, "GET /user/{user}/api/kernels", h.kernels)
	server := httptest.NewServer(routes)
	h.url = server.URL
	c.background.Go(func() {
		<-c.lifetime.Done()
		server.Close()
	})
	return h, nil
}

// Settings is the part of tidemark.yaml that culls this hub, with the policy's keys in flow style.
func (h *Hub) Settings(policy string) string {
	return fmt.Sprintf("culling: {hubs: [{url: %q, tokenFile: %q, namespace: %s, %s}]}\n", h.url+"/hub/api", h.tokenFile, HubNamespace, policy)
}

// Server starts the pod of a user's server, as KubeSpawner would label it.
func Server(user string) *PodBuilder {
	return Pod("jupyter-"+user).In(HubNamespace).Label("component", "singleuser-server").Annotate("hub.jupyter.org/username", user)
}

// Spawn creates a pod that was made by Server. Its user is typing.
func (h *Hub) Spawn(ctx context.Context, pod *PodBuilder) error {
	return h.add(ctx, &hubServer{pod: pod, started: time.Now()})
}

// SpawnForgotten is like Spawn, for a server whose user went away some time ago.
func (h *Hub) SpawnForgotten(ctx context.Context, pod *PodBuilder, ago time.Duration) error {
	left := time.Now().Add(-ago)
	return h.add(ctx, &hubServer{pod: pod, use: Away, started: left, typed: left, worked: left})
}

func (h *Hub) add(ctx context.Context, s *hubServer) error {
	h.mutex.Lock()
	h.servers[s.pod.Annotations["hub.jupyter.org/username"]] = s
	h.mutex.Unlock()
	return h.cluster.Create(ctx, s.pod)
}

// Set says what users do from now on.
func (h *Hub) Set(use Use, users ...string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, user := range users {
		if s := h.server(user); s != nil {
			s.use = use
		}
	}
}

// Stopped returns the users whose servers were stopped, in order.
func (h *Hub) Stopped() []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.stopped)
}

// route serves what answer returns: JSON, an error, or nil for 404.
func (h *Hub) route(routes *http.ServeMux, pattern string, answer func(*http.Request) any) {
	routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		wanted := h.token
		if strings.HasPrefix(r.URL.Path, "/user/") {
			wanted = h.lent + r.PathValue("user")
		}
		if r.Header.Get("Authorization") != "token "+wanted {
			http.Error(w, "wrong token", http.StatusForbidden)
			return
		}
		h.mutex.Lock()
		defer h.mutex.Unlock()
		switch body := answer(r).(type) {
		case nil:
			http.NotFound(w, r)
		case error:
			http.Error(w, body.Error(), http.StatusInternalServerError)
		default:
			_ = json.NewEncoder(w).Encode(body) // it fails only for a client that has gone
		}
	})
}

// server returns a running server with its times brought up to date, or nil.
func (h *Hub) server(user string) *hubServer {
	s := h.servers[user]
	if s != nil && s.use != Away {
		if s.worked = time.Now(); s.use == Typing {
			s.typed = s.worked
		}
	}
	return s
}

func (h *Hub) list(*http.Request) any {
	users := []any{}
	for _, user := range slices.Sorted(maps.Keys(h.servers)) {
		users = append(users, h.describe(user))
	}
	return map[string]any{"items": users, "_pagination": map[string]any{"total": len(users)}}
}

func (h *Hub) describe(user string) any {
	servers := map[string]any{}
	if s := h.server(user); s != nil {
		model := map[string]any{"ready": true, "started": s.started, "last_activity": s.typed, "url": "/user/" + user + "/"}
		if h.cluster.State(s.pod.Name) != Bound {
			model["ready"], model["pending"] = false, "spawn"
		}
		servers[""] = model
	}
	return map[string]any{"name": user, "groups": []string{}, "servers": servers}
}

func (h *Hub) kernels(r *http.Request) any {
	s := h.server(r.PathValue("user"))
	if s == nil {
		return nil
	}
	state, active := "idle", s.worked
	if s.use == Computing {
		state, active = "busy", s.typed // the cell prints nothing
	}
	return []any{map[string]any{"execution_state": state, "last_activity": active}}
}

func (h *Hub) stop(r *http.Request) any {
	user := r.PathValue("user")
	s := h.servers[user]
	if s == nil {
		return nil
	}
	if err := h.cluster.Delete(r.Context(), s.pod); err != nil {
		return err
	}
	delete(h.servers, user)
	h.stopped = append(h.stopped, user)
	return struct{}{}
}
