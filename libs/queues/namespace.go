package queues

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	quotaAnnotation       = "yunikorn.apache.org/namespace.quota"
	guaranteedAnnotation  = "yunikorn.apache.org/namespace.guaranteed"
	maxAppsAnnotation     = "yunikorn.apache.org/namespace.maxApps"
	olderMaxPrefix        = "yunikorn.apache.org/namespace.max."
	parentQueueAnnotation = "yunikorn.apache.org/parentqueue"
)

// namespace is what a namespace's annotations say. What they do not set is nil, 0 or "".
type namespace struct {
	max, guaranteed resources.List
	maxApplications int64
	parentQueue     string
}

func (n namespace) hasQuota() bool {
	return n.max != nil || n.guaranteed != nil || n.maxApplications > 0
}

func (n namespace) equal(other namespace) bool {
	return slices.Equal(n.max, other.max) && slices.Equal(n.guaranteed, other.guaranteed) &&
		n.maxApplications == other.maxApplications && n.parentQueue == other.parentQueue
}

// SetNamespace records a namespace's annotations, or forgets them if it is nil.
// It reports whether the tree's answers could have changed.
func (t *Tree) SetNamespace(name string, ns *cluster.Namespace) (changed bool) {
	next, _ := readNamespace(ns)
	if len(t.homeRules) == 0 {
		next = namespace{parentQueue: next.parentQueue}
	}
	if !t.readsParentQueue {
		next.parentQueue = ""
	}
	changed = !next.equal(t.namespaces[name])
	if next.equal(namespace{}) {
		delete(t.namespaces, name)
	} else {
		t.namespaces[name] = next
	}
	return changed
}

// NamespaceProblems describes each annotation of a namespace that is malformed, and so ignored.
func NamespaceProblems(ns *cluster.Namespace) []string {
	_, problems := readNamespace(ns)
	return problems
}

func readNamespace(ns *cluster.Namespace) (namespace, []string) {
	if ns == nil {
		return namespace{}, nil
	}
	r := annotationReader{annotations: ns.Annotations}
	read := namespace{
		max:             r.amounts(quotaAnnotation),
		guaranteed:      r.amounts(guaranteedAnnotation),
		maxApplications: r.count(maxAppsAnnotation),
		parentQueue:     r.queue(parentQueueAnnotation),
	}
	if read.max == nil {
		read.max = r.olderMax()
	}
	return read, r.problems
}

type annotationReader struct {
	annotations map[string]string
	problems    []string
}

func (r *annotationReader) text(key string) string { return strings.TrimSpace(r.annotations[key]) }

func (r *annotationReader) ignore(key, format string, args ...any) {
	r.problems = append(r.problems, fmt.Sprintf("annotation %s is ignored: %s", key, fmt.Sprintf(format, args...)))
}

func (r *annotationReader) amounts(key string) resources.List {
	if r.text(key) == "" {
		return nil
	}
	var written map[string]json.RawMessage
	if err := json.Unmarshal([]byte(r.text(key)), &written); err != nil {
		r.ignore(key, `it is not a JSON object; write one such as {"cpu": "8", "memory": "32Gi"}`)
		return nil
	}
	values := map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if !r.addAmount(values, key, name, strings.Trim(string(written[name]), `"`)) {
			return nil
		}
	}
	return r.unlessAllZero(key, values)
}

func (r *annotationReader) olderMax() resources.List {
	values := map[string]int64{}
	for _, name := range []string{resources.CPU, resources.Memory} {
		if key := olderMaxPrefix + name; r.text(key) != "" {
			r.addAmount(values, key, name, r.text(key))
		}
	}
	return r.unlessAllZero(olderMaxPrefix+"*", values)
}

func (r *annotationReader) addAmount(values map[string]int64, key, name, text string) bool {
	amount, err := config.ParseAmount(name, text)
	if err != nil {
		r.ignore(key, "it cannot have %s of %s; %v", config.Quote(text), config.Quote(name), err)
		return false
	}
	values[name] = amount.Value
	return true
}

func (r *annotationReader) unlessAllZero(key string, values map[string]int64) resources.List {
	list := resources.FromMap(values)
	if len(list) > 0 && !slices.ContainsFunc(list, func(amount resources.Amount) bool { return amount.Value > 0 }) {
		r.ignore(key, "it has only zeros; add an amount that is not zero")
		return nil
	}
	return list
}

func (r *annotationReader) count(key string) int64 {
	if r.text(key) == "" {
		return 0
	}
	count, err := strconv.ParseInt(r.text(key), 10, 64)
	if err != nil || count < 0 {
		r.ignore(key, "it cannot be %s; write a whole number", config.Quote(r.text(key)))
		return 0
	}
	return count
}

func (r *annotationReader) queue(key string) string {
	path := r.text(key)
	if path != "" && !config.AreQueueNames(path) {
		r.ignore(key, "%s cannot name a queue; use %s between the dots", config.Quote(path), config.QueueNameRule)
		return ""
	}
	return strings.ToLower(path)
}
