package api

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// Notebook is an item of /servers: a notebook server as the idle-culler last saw it.
type Notebook struct {
	// PodUID is absent for a server that has no pod in the cluster.
	PodUID    string             `json:"podUid,omitempty"`
	Source    string             `json:"source"`
	User      string             `json:"user,omitempty"`
	Name      string             `json:"name,omitempty"`
	Status    state.ServerStatus `json:"status"`
	Why       string             `json:"why,omitempty"`
	Started   time.Time          `json:"started,omitzero"`
	IdleSince time.Time          `json:"idleSince,omitzero"`
	// Stops is when it is stopped if it stays as it is, or would be but for DryRun.
	Stops  time.Time `json:"stops,omitzero"`
	DryRun bool      `json:"dryRun,omitempty"`
}

func (s *Server) servers(w http.ResponseWriter, _ *http.Request) {
	var known map[string]*state.Server
	view := s.mirror.read(time.Now(), func(r *records) { known = maps.Clone(r.servers) })
	items := make([]Notebook, 0, len(known))
	for key, r := range known {
		// That is how the culler keys a server without a pod.
		if strings.HasPrefix(key, state.PodlessPrefix) {
			key = ""
		}
		items = append(items, Notebook{key, r.Source, r.User, r.Name, r.Status, r.Why, r.Started, r.IdleSince, r.Stops, r.DryRun})
	}
	slices.SortFunc(items, func(a, b Notebook) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.User, b.User), cmp.Compare(a.Name, b.Name), cmp.Compare(a.PodUID, b.PodUID))
	})
	answer(w, http.StatusOK, List[Notebook]{View: view, Items: items, Total: len(items)})
}
