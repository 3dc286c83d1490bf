package culling

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Removal says what may be deleted at a hub, and with it its storage. The zero value removes nothing.
type Removal struct {
	Users, Admins, NamedServers bool
	// After is how long they must have been idle. Without it, nothing is removed.
	After time.Duration
	// Stock asks for the rules of jupyterhub-idle-culler: a named server goes as it is stopped and
	// never later, and a user goes at the timeout or at maxAge.
	Stock bool
}

// RemovalOf returns what a hub's configuration asks for.
func RemovalOf(hub *config.Hub) Removal {
	return Removal{Users: hub.RemoveUsers, NamedServers: hub.RemoveNamedServers, After: hub.RemoveAfter}
}

func (r Removal) wanted() bool { return (r.Users || r.NamedServers) && (r.After > 0 || r.Stock) }

// Account is a user at a hub.
type Account struct {
	User                  string
	Admin                 bool
	Created, LastActivity time.Time
	Groups                []string
	GroupsHidden          bool
	// Running is true if it has a server that has not stopped, or if its servers are hidden.
	Running bool
	// Stopped holds the last activity of each server that has, by name.
	Stopped map[string]time.Time
}

// Leftover is something to delete: a named server, or the user if it has no name.
type Leftover struct {
	ID
	Why string
}

// lastUse is what the hub cannot know of a server that has stopped.
type lastUse struct {
	at time.Time
	// retention is that of its rule, which only its pod could show.
	retention time.Duration
}

func (u lastUse) keeps(now time.Time) bool { return now.Sub(u.at) < u.retention }

// Removes reports whether accounts are worth listing now.
func (s *Source) Removes(now time.Time) bool {
	return s.removal.wanted() && (s.removal.Users || !s.removal.Stock) && s.failure == "" && !s.catchingUp(now)
}

// Abandoned returns what may be deleted of an account. HubGroups holds each group that anyone at the hub is in.
func (s *Source) Abandoned(account Account, hubGroups map[string]bool, now time.Time) (leftovers []Leftover) {
	r := s.resolve(ID{User: account.User}, account.Groups, account.GroupsHidden, func(o *config.CullOverride) match {
		// There is no pod to show its queue, its devices, or a group that only pods have.
		switch member := o.Group == "" || slices.Contains(account.Groups, o.Group); {
		case !o.InForce(now), !member && hubGroups[o.Group] && !account.GroupsHidden:
			return no
		case member && o.Queue == "" && o.GPU == nil:
			return yes
		default:
			return perhaps
		}
	})
	if !s.Removes(now) || r.exempt || r.needsGroups {
		return nil
	}
	if why := s.abandonedUser(account, r, now); why != "" {
		return []Leftover{{ID{User: account.User}, why}}
	}
	if !s.removal.NamedServers || s.removal.Stock {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(account.Stopped)) {
		id, active := ID{account.User, name}, account.Stopped[name]
		use := s.lastUses[id.User][name]
		if idle := now.Sub(latest(active, use.at)); name != "" && !active.IsZero() && !s.runs(id) && idle >= r.retention && !use.keeps(now) {
			leftovers = append(leftovers, Leftover{id, "idle for " + brief(idle)})
		}
	}
	return leftovers
}

func (s *Source) abandonedUser(account Account, r rule, now time.Time) (why string) {
	seen := latest(account.Created, account.LastActivity)
	if !s.removal.Users || account.Admin && !s.removal.Admins || account.Running || seen.IsZero() || s.runs(ID{User: account.User}) {
		return ""
	}
	for name, active := range account.Stopped {
		if s.runs(ID{account.User, name}) {
			return ""
		}
		if !s.removal.Stock {
			seen = latest(seen, active)
		}
	}
	for _, use := range s.lastUses[account.User] {
		if !s.removal.Stock && use.keeps(now) {
			return ""
		}
		seen = latest(seen, use.at)
	}
	switch idle := now.Sub(seen); {
	case idle >= r.retention || s.removal.Stock && idle >= r.timeout:
		return "idle for " + brief(idle)
	case s.removal.Stock && r.maxAge > 0 && !account.Created.IsZero() && now.Sub(account.Created) >= r.maxAge:
		return "older than " + brief(r.maxAge)
	default:
		return ""
	}
}

// runs reports whether the last listing had a server, and no stop has followed.
func (s *Source) runs(id ID) bool {
	m := s.servers[id]
	return m != nil && m.missed == 0 && m.stoppedAt.IsZero()
}

func (s *Source) removesOnStop(m *memory, stop Stop, now time.Time) bool {
	if !s.removal.NamedServers || !s.removal.wanted() || m.Name == "" || !stop.AtRest {
		return false
	}
	return s.removal.Stock || stop.Cause == schemas.CulledIdle && now.Sub(stop.idleSince) >= m.rule.retention
}

func (s *Source) lastUseOf(m *memory, stop Stop, now time.Time) lastUse {
	if stop.AtRest && (stop.Cause != schemas.CulledMaxAge || s.removal.Stock) {
		return lastUse{stop.idleSince, m.rule.retention}
	}
	return lastUse{now, m.rule.retention}
}

func (s *Source) noteLastUse(id ID, use lastUse) {
	if s.removal.wanted() {
		s.setLastUse(id, use)
		s.effects.Records = append(s.effects.Records, state.Record{
			Kind: state.KindLastUse, Key: s.runID(&Server{ID: id}),
			Value: &state.LastUse{Source: s.name, User: id.User, Name: id.Name, At: use.at, RetentionSeconds: int64(use.retention / time.Second)},
		})
	}
}

func (s *Source) setLastUse(id ID, use lastUse) {
	if s.lastUses[id.User] == nil {
		s.lastUses[id.User] = map[string]lastUse{}
	}
	s.lastUses[id.User][id.Name] = use
}

// forgetLastUses drops those that are too old to keep anything under any override.
func (s *Source) forgetLastUses(now time.Time) {
	longest := s.resolve(ID{}, nil, false, func(*config.CullOverride) match { return perhaps }).limits
	var old []ID
	for user, uses := range s.lastUses {
		for name, use := range uses {
			if now.Sub(use.at) > longest.timeout+longest.removeAfter && (s.removal.Stock || !use.keeps(now)) {
				old = append(old, ID{user, name})
			}
		}
	}
	slices.SortFunc(old, ID.compare)
	for _, id := range old {
		delete(s.lastUses[id.User], id.Name)
		if len(s.lastUses[id.User]) == 0 {
			delete(s.lastUses, id.User)
		}
		s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindLastUse, Key: s.runID(&Server{ID: id})})
	}
}
