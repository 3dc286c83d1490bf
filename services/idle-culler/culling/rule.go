package culling

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/schemas"
)

// forever is a limit that is never reached.
const forever = time.Duration(math.MaxInt64)

// limits are the times of a policy, after its overrides.
type limits struct {
	timeout, pressureTimeout, gpuTimeout, maxAge, keepBusy, removeAfter time.Duration
	// retention is how long storage outlives its last use. That is never just until its server times out.
	retention time.Duration
}

// retaining works out the retention.
func (l limits) retaining() limits {
	l.retention = l.removeAfter
	if l.removeAfter == 0 {
		l.retention = forever
	} else if l.removeAfter <= l.timeout {
		l.retention += l.timeout
	}
	return l
}

// of returns the limit that a stop enforces.
func (l limits) of(cause schemas.CullCause) time.Duration {
	switch cause {
	case schemas.CulledPressure:
		return l.pressureTimeout
	case schemas.CulledIdleGPU:
		return l.gpuTimeout
	case schemas.CulledMaxAge:
		return l.maxAge
	case schemas.CulledBusyTooLong:
		return max(l.keepBusy, l.timeout)
	default:
		return l.timeout
	}
}

// rule is the policy as it applies to one server or account.
type rule struct {
	limits
	exempt bool
	// doubt says why the rule may not be the right one. The limits are then the most lenient that could be.
	doubt string
	// mayBeExempt is true if an exemption cannot be checked, and needsGroups if the groups would help.
	mayBeExempt, needsGroups bool
}

// match says whether an override applies.
type match int

const (
	no match = iota
	perhaps
	yes
)

func (s *Source) ruleFor(server *Server, now time.Time) rule {
	podUnknown := server.Pod == nil && (server.Contested || !server.Started.IsZero() && s.policy.NeedsPods())
	r := s.resolve(server.ID, server.Groups, server.GroupsHidden, func(o *config.CullOverride) match {
		var charged cluster.Account
		if server.Pod != nil && server.Pod.ChargedTo != nil {
			charged = *server.Pod.ChargedTo
		}
		member := o.Group == "" || slices.Contains(server.Groups, o.Group) || slices.Contains(charged.Groups, o.Group)
		gpu := yes
		if o.GPU != nil {
			gpu = server.hasGPU(*o.GPU)
		}
		switch {
		case !o.InForce(now):
		case podUnknown && (!member || o.Queue != "" || o.GPU != nil):
			return perhaps
		case o.Queue != "" && !queuepath.IsUnder(charged.Queue, o.Queue):
		case gpu == no:
		case member:
			return gpu
		case server.GroupsHidden:
			return perhaps
		}
		return no
	})
	switch {
	case r.needsGroups:
		r.doubt = "the policy names groups, and the token lacks the scope " + scopeGroups
	case server.Contested:
		r.doubt = "several pods claim to run it"
	case podUnknown:
		r.doubt = "the policy needs its pod, and none was found"
	}
	return r
}

// resolve applies the first override that matches, softened by each before it that perhaps does.
func (s *Source) resolve(id ID, groups []string, groupsHidden bool, matches func(*config.CullOverride) match) rule {
	p := &s.policy
	base := limits{
		timeout: p.Timeout, pressureTimeout: p.PressureTimeout, gpuTimeout: p.GPUTimeout, maxAge: p.MaxAge,
		keepBusy: *cmp.Or(p.KeepBusy, new(forever)), removeAfter: s.removal.After,
	}.retaining()
	r := rule{limits: base, exempt: isExempt(&p.Exempt, id, groups), mayBeExempt: groupsHidden && len(p.Exempt.Groups) > 0}
	r.needsGroups = r.mayBeExempt
	var possible []limits
	for i := range p.Overrides {
		o := &p.Overrides[i]
		verdict := matches(o)
		if verdict == yes {
			r.limits = base.replaced(o)
			break
		}
		if verdict == perhaps {
			possible, r.needsGroups = append(possible, base.replaced(o)), r.needsGroups || groupsHidden && o.Group != ""
		}
	}
	for _, other := range possible {
		r.limits = r.lenient(other)
	}
	return r
}

func (l limits) replaced(o *config.CullOverride) limits {
	return limits{
		timeout: *cmp.Or(o.Timeout, &l.timeout), pressureTimeout: *cmp.Or(o.PressureTimeout, &l.pressureTimeout),
		gpuTimeout: *cmp.Or(o.GPUTimeout, &l.gpuTimeout), maxAge: *cmp.Or(o.MaxAge, &l.maxAge),
		keepBusy: *cmp.Or(o.KeepBusy, &l.keepBusy), removeAfter: *cmp.Or(o.RemoveAfter, &l.removeAfter),
	}.retaining()
}

func (l limits) lenient(other limits) limits {
	// Where 0 means never, it is the longer.
	longer := func(a, b time.Duration) time.Duration {
		if min(a, b) == 0 {
			return 0
		}
		return max(a, b)
	}
	return limits{
		max(l.timeout, other.timeout), longer(l.pressureTimeout, other.pressureTimeout), longer(l.gpuTimeout, other.gpuTimeout), longer(l.maxAge, other.maxAge),
		max(l.keepBusy, other.keepBusy), longer(l.removeAfter, other.removeAfter), max(l.retention, other.retention),
	}
}

// isExempt reads nothing from the pod, whose labels and annotations its owner may choose.
func isExempt(exempt *config.CullExemption, id ID, hubGroups []string) bool {
	namespace, _, _ := strings.Cut(id.Name, "/")
	return slices.Contains(exempt.Users, id.User) ||
		slices.ContainsFunc(hubGroups, func(group string) bool { return slices.Contains(exempt.Groups, group) }) ||
		slices.ContainsFunc(exempt.Notebooks, func(entry string) bool { return entry == id.Name || entry == namespace+"/*" })
}
