package culling

import (
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
)

const groupsHidden = "the policy names groups, and the token may not read them (read:users:groups)"

// rule is the policy as it applies to one server.
type rule struct {
	timeout, pressureTimeout, maxAge, keepBusy time.Duration
	exempt                                     bool
	// doubt says why the rule may not be the right one.
	doubt string
}

func ruleFor(policy *config.CullPolicy, server *Server) rule {
	r := rule{
		timeout: policy.Timeout, pressureTimeout: policy.PressureTimeout, maxAge: policy.MaxAge, keepBusy: policy.KeepBusy,
		exempt: isExempt(&policy.Exempt, server.ID, server.Groups),
	}
	if server.GroupsHidden && len(policy.Exempt.Groups) > 0 {
		r.doubt = groupsHidden
	}
	if server.Pod == nil && !server.Started.IsZero() && policy.NeedsPods() {
		r.doubt = "the policy needs its pod, and none was found"
	}
	var charged cluster.Account
	if server.Pod != nil && server.Pod.Stamp != nil {
		charged = *server.Pod.Stamp
	}
	for _, o := range policy.Overrides {
		switch {
		case o.Queue != "" && !within(charged.Queue, o.Queue):
		case o.GPU != nil && (server.Pod == nil || *o.GPU != (server.Pod.Requests.Devices() > 0)):
		case o.Group != "" && !slices.Contains(server.Groups, o.Group) && !slices.Contains(charged.Groups, o.Group):
			if server.GroupsHidden {
				r.doubt = groupsHidden
			}
		default:
			replace(&r.timeout, o.Timeout)
			replace(&r.pressureTimeout, o.PressureTimeout)
			replace(&r.maxAge, o.MaxAge)
			replace(&r.keepBusy, o.KeepBusy)
			return r
		}
	}
	return r
}

// isExempt reads nothing from the pod, whose labels and annotations its owner may choose.
func isExempt(exempt *config.CullExemption, id ID, hubGroups []string) bool {
	namespace, _, _ := strings.Cut(id.Name, "/")
	return slices.Contains(exempt.Users, id.User) ||
		slices.ContainsFunc(hubGroups, func(group string) bool { return slices.Contains(exempt.Groups, group) }) ||
		slices.ContainsFunc(exempt.Notebooks, func(entry string) bool { return entry == id.Name || entry == namespace+"/*" })
}

func within(queue, parent string) bool {
	return strings.HasPrefix(strings.ToLower(queue)+".", strings.ToLower(parent)+".")
}

func replace(limit, with *time.Duration) {
	if with != nil {
		*limit = *with
	}
}

// User is an account at a hub.
type User struct {
	Name                  string
	HasServer             bool
	Created, LastActivity time.Time
	Groups                []string
	GroupsHidden          bool
}

// Abandoned says why a user may be deleted, or nothing if they may not.
func Abandoned(policy *config.CullPolicy, user User, now time.Time) (why string) {
	r := ruleFor(policy, &Server{ID: ID{User: user.Name}, Groups: user.Groups, GroupsHidden: user.GroupsHidden})
	seen := latest(user.Created, user.LastActivity)
	switch {
	case user.HasServer || r.exempt || r.doubt != "" || seen.IsZero():
		return ""
	case now.Sub(seen) >= r.timeout:
		return "idle for " + brief(now.Sub(seen))
	case r.maxAge > 0 && !user.Created.IsZero() && now.Sub(user.Created) >= r.maxAge:
		return "older than " + brief(r.maxAge)
	default:
		return ""
	}
}
