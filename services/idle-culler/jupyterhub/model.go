package jupyterhub

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

type userModel struct {
	Name         string
	Admin        bool
	Groups       []string
	Created      timestamp
	LastActivity timestamp `json:"last_activity"`
	Servers      map[string]serverModel
}

type serverModel struct {
	Ready        bool
	Pending      string
	Started      timestamp
	LastActivity timestamp `json:"last_activity"`
	URL          string
}

func (s serverModel) running() bool { return s.Ready || s.Pending != "" }

// timestamp never fails to decode, so that one bad time costs one server and not a page.
type timestamp struct {
	at         time.Time
	unreadable bool
}

func (t *timestamp) UnmarshalJSON(raw []byte) error {
	if string(raw) == "null" {
		return nil
	}
	var text string
	_ = json.Unmarshal(raw, &text) // what is no text matches no layout
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, text); err == nil {
			t.at = at.UTC()
			return nil
		}
	}
	t.unreadable = true
	return nil
}

// identity is what the token may do. Scopes is nil until the hub has said.
type identity struct{ Scopes []string }

// has reports whether the token has a scope for everyone.
func (i identity) has(scope string) bool { return slices.Contains(i.Scopes, scope) }

// hasAny reports whether the token has a scope for anyone.
func (i identity) hasAny(scope string) bool {
	return i.has(scope) || slices.ContainsFunc(i.Scopes, func(held string) bool { return strings.HasPrefix(held, scope+"!") })
}

// lacksFor returns the scopes that the token would need to ask a server. Where the groups are hidden, the hub will say.
func (i identity) lacksFor(u *userModel, name string) []string {
	return slices.DeleteFunc([]string{culling.ScopeAccess, culling.ScopeTokens}, func(scope string) bool {
		return i.has(scope) || slices.ContainsFunc(i.Scopes, func(held string) bool {
			group, byGroup := strings.CutPrefix(held, scope+"!group=")
			return held == scope+"!user="+u.Name || held == scope+"!server="+u.Name+"/"+name ||
				byGroup && (u.Groups == nil || slices.Contains(u.Groups, group))
		})
	})
}

// addressable is false for a name that, however it is escaped, a proxy could read as another path.
func addressable(name string) bool {
	return !slices.ContainsFunc(strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' }), func(part string) bool {
		return part == "." || part == ".."
	})
}

func userPath(name string) string { return "/users/" + url.PathEscape(name) }
