package queues

import (
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
)

// YuniKorn gives a namespace's quota to whichever queue one of its pods happens to create.
// Here nothing depends on history, so the quota goes to the dynamic leaf that bears the
// namespace's name and lies where the rules would put that name.

func isTagRule(rule *config.Rule, tag string) bool {
	return rule.Kind == config.Tag && rule.Value == tag
}

// namespaceRules returns the rules that create a queue for each namespace or, if there are none,
// those with which a pod can ask for such a queue.
func namespaceRules(rules []*config.Rule) []*config.Rule {
	var byNamespace, provided []*config.Rule
	for _, rule := range rules {
		if rule.Create && isTagRule(rule, config.TagNamespace) {
			byNamespace = append(byNamespace, rule)
		} else if rule.Create && rule.Kind == config.Provided {
			provided = append(provided, rule)
		}
	}
	if len(byNamespace) > 0 {
		return byNamespace
	}
	return provided
}

// ownerOf returns the namespace whose quota applies to a dynamic leaf, or "".
func (t *Tree) ownerOf(path string) string {
	name := path[strings.LastIndexByte(path, '.')+1:]
	if t.namespaces[name].hasQuota() && slices.ContainsFunc(t.namespaceRules, func(rule *config.Rule) bool {
		return t.mayGive(rule.Parent, queuepath.Parent(path), name)
	}) {
		return name
	}
	return ""
}

// mayGive reports whether a parent rule gives a path for some pod of a namespace.
func (t *Tree) mayGive(rule *config.Rule, path, namespace string) bool {
	switch {
	case rule == nil:
		return path == queuepath.Root
	case rule.Kind == config.Provided:
		return path != queuepath.Root
	case rule.Kind == config.User:
		return t.mayGive(rule.Parent, queuepath.Parent(path), namespace)
	}
	name, _ := t.nameFor(rule, &request{namespace: namespace})
	levels, full := rule.Levels(name)
	if full {
		return path == levels
	}
	parent, under := strings.CutSuffix(path, "."+levels)
	return under && t.mayGive(rule.Parent, parent, namespace)
}

// guardNamespaceQuotas stops a pod from using a name of its own choice, given by the rule at
// an index, to spend another namespace's quota or to escape that of its own.
func (t *Tree) guardNamespaceQuotas(index int, path string, r *request) refusal {
	kind := t.partition.Rules[index].Kind
	if kind != config.Provided && kind != config.User {
		return refusal{}
	}
	switch owner := t.ownerOf(path); {
	case owner != "" && owner != r.namespace:
		return refusal{otherNamespace, path}
	case owner == "" && kind == config.Provided && t.namespaces[r.namespace].hasQuota() && t.reachesOwnQueue(index+1, r):
		return refusal{cause: filtered}
	}
	return refusal{}
}

// reachesOwnQueue reports whether a rule from an index on would put the pod under its namespace's quota.
func (t *Tree) reachesOwnQueue(from int, r *request) bool {
	for i := from; i < len(t.partition.Rules); i++ {
		if isTagRule(t.partition.Rules[i], config.TagNamespace) {
			if path, why := t.place(i, r); why.cause == accepted {
				return t.nodes[path] == nil
			}
		}
	}
	return false
}
