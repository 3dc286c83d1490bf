package queues

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// groupLimit is a group's limit in one queue, with its rank in the order written.
type groupLimit struct {
	*config.Limit
	rank int
}

func (n *node) indexLimits() {
	if len(n.Limits) == 0 {
		return
	}
	n.users, n.groups = map[string]*config.Limit{}, map[string]groupLimit{}
	for i := range n.Limits {
		limit := &n.Limits[i]
		for _, user := range limit.Users {
			n.users[user] = limit
		}
		for _, group := range limit.Groups {
			n.groups[group] = groupLimit{limit, len(n.groups)}
		}
	}
}

// Limits returns every limit that holds for an account, or nil if there is none. They go from
// leaf to root, and at each level from user to group to queue. A scope always has the same
// amounts, whichever account it is returned for.
func (t *Tree) Limits(account cluster.Account) []Limit {
	var limits []Limit
	add := func(scope schemas.Limit, maximum resources.List, applications int64) {
		if len(maximum) == 0 && applications == 0 {
			return
		}
		if limits == nil {
			limits = make([]Limit, 0, 4)
		}
		limits = append(limits, Limit{scope, maximum, applications})
	}

	path, nearest := t.locate(account.Queue)
	if nearest.Path != path {
		allowance := t.dynamicAllowance(path, nearest)
		add(schemas.Limit{Queue: path}, allowance.Max, allowance.MaxApplications)
	}
	user, group := userOf(account), nearest.chargedGroup(account.Groups)
	for n := nearest; n != nil; n = n.parent {
		if limit := n.userLimit(user); limit != nil && user != Buffers {
			add(schemas.Limit{Queue: n.Path, User: user}, limit.Max, limit.MaxApplications)
		}
		if limit, limited := n.groups[group]; limited && user != Buffers {
			add(schemas.Limit{Queue: n.Path, Group: group}, limit.Max, limit.MaxApplications)
		}
		add(schemas.Limit{Queue: n.Path}, n.Max, n.MaxApplications)
	}
	return limits
}

func (n *node) userLimit(user string) *config.Limit {
	if limit := n.users[user]; limit != nil {
		return limit
	}
	return n.users[config.Wildcard]
}

// chargedGroup returns the one group whose limits apply, or "". Going up, it is the first that a
// queue names of those given, else that queue's wildcard, which validation has ranked last.
func (n *node) chargedGroup(groups []string) string {
	for ; n != nil; n = n.parent {
		charged, rank := "", len(n.groups)
		if rank == 0 {
			continue
		}
		if limit, limited := n.groups[config.Wildcard]; limited {
			charged, rank = config.Wildcard, limit.rank
		}
		for _, group := range groups {
			if limit, limited := n.groups[group]; limited && limit.rank < rank {
				charged, rank = group, limit.rank
			}
		}
		if charged != "" {
			return charged
		}
	}
	return ""
}

// Max returns the queue's own maximum.
func (t *Tree) Max(path string) resources.List {
	path, nearest := t.locate(path)
	if nearest.Path != path {
		return t.dynamicAllowance(path, nearest).Max
	}
	return nearest.Max
}
