package queues

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

const (
	// Nobody is the user of a pod that names none.
	Nobody = "nobody"
	// Buffers is the user of Tidemark's own placeholders, whom no user or group limit holds.
	// No pod can pose as it, since the names that pods give are trimmed of spaces.
	Buffers = " buffers"
	// defaultQueue, if configured, is tried when no rule places a pod.
	defaultQueue = "root.default"
	// maxDynamicLevels bounds how far under a configured queue a dynamic one may be.
	maxDynamicLevels = 8
)

func userOf(account cluster.Account) string { return cmp.Or(account.User, Nobody) }

// request is what the rules read of a pod.
type request struct {
	cluster.Account
	namespace string
}

// Assign applies the placement rules to a pod. The answer depends on no other pod.
// The error is for the pod's owner to read: it names the cause and the remedy.
func (t *Tree) Assign(pod *cluster.Pod) (cluster.Account, error) {
	if pod.Buffer != "" {
		// The operator named a buffer's queue, so no rule or ACL applies, and it is nobody's pod.
		return cluster.Account{Queue: cmp.Or(pod.Wanted.Queue, queuepath.Root), User: Buffers}, nil
	}
	r := request{pod.Wanted, pod.Namespace}
	r.User = userOf(pod.Wanted)
	var refused refusals
	for i := range t.partition.Rules {
		path, why := t.place(i, &r)
		// A later rule would let the pod out of the quota that cannot be read.
		if problem := t.unreadable(path, why, r.namespace); problem != "" {
			return cluster.Account{}, fmt.Errorf("the namespace's %s; ask an administrator to correct it", problem)
		}
		if why.cause == accepted {
			r.Queue = path
			return r.Account, nil
		}
		refused.add(why)
	}
	if fallback := t.nodes[defaultQueue]; fallback != nil {
		why := fallback.admit(defaultQueue, &r)
		if why.cause == accepted {
			r.Queue = defaultQueue
			return r.Account, nil
		}
		refused.add(why)
	}
	return cluster.Account{}, refused.explain(r.User)
}

// unreadable returns the problem of the annotation on which a rule's outcome rests, if it has one.
func (t *Tree) unreadable(path string, why refusal, name string) string {
	switch own := t.namespaces[name]; {
	case why.cause == noParentQueue:
		return own.badParent
	case why.cause == accepted && own.badQuota != "" && t.nodes[path] == nil && t.ownerOf(path) == name:
		return own.badQuota
	default:
		return ""
	}
}

// AccountOf returns whose quota a bound pod uses: the account that its bind recorded, else the
// one that the rules give, else its user's in the root queue.
func (t *Tree) AccountOf(pod *cluster.Pod) cluster.Account {
	account := pod.Wanted
	if pod.ChargedTo != nil && pod.ChargedTo.Queue != "" {
		account = *pod.ChargedTo
	} else if assigned, err := t.Assign(pod); err == nil {
		return assigned
	} else {
		account.Queue = queuepath.Root
	}
	account.User = userOf(account)
	return account
}

// place applies the rule at an index, and checks that the pod may use the queue that it gives.
func (t *Tree) place(index int, r *request) (string, refusal) {
	path, why := t.apply(t.partition.Rules[index], r)
	if why.cause != accepted {
		return "", why
	}
	nearest := t.nearest(path)
	if why := nearest.admit(path, r); why.cause != accepted || nearest.Path == path {
		return path, why
	}
	return path, t.guardNamespaceQuotas(index, path, r)
}

// apply returns the path that a rule gives, which is configured or may be created.
func (t *Tree) apply(rule *config.Rule, r *request) (string, refusal) {
	if !rule.Filter.Passes(r.User, r.Groups) {
		return "", refusal{cause: filtered}
	}
	written, ifAbsent := t.nameFor(rule, r)
	if written == "" {
		return "", refusal{cause: ifAbsent}
	}
	path, full := rule.Levels(written)
	if !queuepath.AreNames(path) {
		if rule.Kind == config.User {
			return "", refusal{cause: badUserName}
		}
		return "", refusal{badName, written}
	}
	path = strings.ToLower(path)
	if !full {
		parent := queuepath.Root
		if rule.Parent != nil {
			var why refusal
			parent, why = t.apply(rule.Parent, r)
			if why.cause != accepted {
				return "", why
			}
		}
		path = parent + "." + path
	}
	switch nearest := t.nearest(path); {
	case nearest.Path == path:
	case !rule.Create:
		return "", refusal{missing, path}
	case nearest.Leaf:
		return "", refusal{underLeaf, nearest.Path}
	case strings.Count(path[len(nearest.Path):], ".") > maxDynamicLevels:
		return "", refusal{tooDeep, path}
	}
	return path, refusal{}
}

// nameFor returns the name that a rule reads, and why the rule fails if that is empty.
func (t *Tree) nameFor(rule *config.Rule, r *request) (string, cause) {
	switch {
	case rule.Kind == config.Provided:
		return r.Queue, noQueueNamed
	case rule.Kind == config.User:
		return r.User, filtered
	case rule.Kind == config.Fixed:
		return rule.Value, filtered
	case rule.Value == config.TagNamespace:
		return r.namespace, filtered
	case rule.Value == config.TagParentQueue:
		return t.namespaces[r.namespace].parentQueue, noParentQueue
	default:
		return "", filtered
	}
}

// admit checks that a pod may run at a path, of which n is the nearest configured queue.
func (n *node) admit(path string, r *request) refusal {
	if n.Path == path && !n.Leaf {
		return refusal{notLeaf, path}
	}
	for ; n != nil; n = n.parent {
		if n.Access.Allows(r.User, r.Groups) {
			return refusal{}
		}
	}
	return refusal{denied, path}
}
