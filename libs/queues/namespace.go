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
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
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
	// badQuota and badParent say why an annotation cannot be read. No pod that it would govern starts.
	badQuota, badParent string
}

func (n namespace) hasQuota() bool {
	return n.max != nil || n.guaranteed != nil || n.maxApplications > 0
}

func (n namespace) equal(other namespace) bool {
	return slices.Equal(n.max, other.max) && slices.Equal(n.guaranteed, other.guaranteed) &&
		n.maxApplications == other.maxApplications && n.parentQueue == other.parentQueue &&
		n.badQuota == other.badQuota && n.badParent == other.badParent
}

// SetNamespace records a namespace's annotations, or forgets them if it is nil.
// It reports whether the tree's answers could have changed.
func (t *Tree) SetNamespace(name string, ns *cluster.Namespace) (changed bool) {
	next, _ := readNamespace(ns)
	if len(t.namespaceRules) == 0 {
		next = namespace{parentQueue: next.parentQueue, badParent: next.badParent}
	}
	if !t.readsParentQueue {
		next.parentQueue, next.badParent = "", ""
	}
	changed = !next.equal(t.namespaces[name])
	if next.equal(namespace{}) {
		delete(t.namespaces, name)
	} else {
		t.namespaces[name] = next
	}
	return changed
}

// NamespaceProblems describes each annotation of a namespace that cannot be read.
func NamespaceProblems(ns *cluster.Namespace) []string {
	_, problems := readNamespace(ns)
	return problems
}

// NamespaceResources returns the amounts that a namespace's annotations limit or guarantee.
func NamespaceResources(ns *cluster.Namespace) resources.List {
	read, _ := readNamespace(ns)
	return slices.Concat(read.max, read.guaranteed)
}

// StopsPods reports whether an annotation that cannot be read keeps pods of a namespace from starting.
func (t *Tree) StopsPods(name string) bool {
	return t.namespaces[name].badQuota != "" || t.namespaces[name].badParent != ""
}

// noPods is the limit that stands in for one that cannot be read.
var noPods = resources.List{{Name: resources.Pods}}

func readNamespace(ns *cluster.Namespace) (read namespace, problems []string) {
	if ns == nil {
		return read, nil
	}
	limits, guarantee, parent := annotationReader{all: ns.Annotations}, annotationReader{all: ns.Annotations}, annotationReader{all: ns.Annotations}
	read.max = limits.amounts(quotaAnnotation)
	if read.max == nil {
		read.max = limits.olderMax()
	}
	applications, limited := limits.count(maxAppsAnnotation)
	read.maxApplications = applications
	if limited && applications == 0 {
		read.max = noPods
	}
	limits.checkSpelling(quotaAnnotation, maxAppsAnnotation, olderMaxPrefix+resources.CPU, olderMaxPrefix+resources.Memory)
	if len(limits.problems) > 0 {
		read.max, read.badQuota = noPods, limits.problems[0]
	}
	read.guaranteed = guarantee.amounts(guaranteedAnnotation)
	if allZero(read.guaranteed) {
		read.guaranteed = nil
	}
	guarantee.checkSpelling(guaranteedAnnotation)
	read.parentQueue = parent.queue(parentQueueAnnotation)
	parent.checkSpelling(parentQueueAnnotation)
	if len(parent.problems) > 0 {
		read.parentQueue, read.badParent = "", parent.problems[0]
	}
	return read, slices.Concat(limits.problems, guarantee.problems, parent.problems)
}

func allZero(list resources.List) bool {
	return !slices.ContainsFunc(list, func(amount resources.Amount) bool { return amount.Value > 0 })
}

type annotationReader struct {
	all      map[string]string
	problems []string
}

func (r *annotationReader) text(key string) string { return strings.TrimSpace(r.all[key]) }

func (r *annotationReader) refuse(key, format string, args ...any) {
	r.problems = append(r.problems, fmt.Sprintf("annotation %s cannot be read: %s", key, fmt.Sprintf(format, args...)))
}

func (r *annotationReader) checkSpelling(known ...string) {
	for _, key := range slices.Sorted(maps.Keys(r.all)) {
		meant := slices.IndexFunc(known, func(name string) bool { return wording.Resembles(key, name) })
		if meant >= 0 && !slices.Contains(known, key) && !strings.HasPrefix(key, olderMaxPrefix) {
			r.refuse(key, "there is no such key; did you mean %s?", known[meant])
		}
	}
}

func (r *annotationReader) amounts(key string) resources.List {
	if r.text(key) == "" {
		return nil
	}
	var written map[string]json.RawMessage
	if err := json.Unmarshal([]byte(r.text(key)), &written); err != nil || written == nil {
		r.refuse(key, `it is not a JSON object; write one such as {"cpu": "8", "memory": "32Gi"}`)
		return nil
	}
	values := map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if !r.addAmount(values, key, name, strings.Trim(string(written[name]), `"`)) {
			return nil
		}
	}
	return resources.FromValues(values)
}

func (r *annotationReader) olderMax() resources.List {
	values := map[string]int64{}
	for _, key := range slices.Sorted(maps.Keys(r.all)) {
		if name, older := strings.CutPrefix(key, olderMaxPrefix); older && r.text(key) != "" {
			r.addAmount(values, key, name, r.text(key))
		}
	}
	return resources.FromValues(values)
}

// addAmount keeps the lower amount where both cpu and vcore are given.
func (r *annotationReader) addAmount(values map[string]int64, key, name, text string) bool {
	amount, err := config.ParseLimit(name, text)
	if err != nil {
		r.refuse(key, "it cannot have %s of %s; %v", wording.Quote(text), wording.Quote(name), err)
		return false
	}
	if other, both := values[amount.Name]; !both || amount.Value < other {
		values[amount.Name] = amount.Value
	}
	return true
}

func (r *annotationReader) count(key string) (count int64, given bool) {
	if r.text(key) == "" {
		return 0, false
	}
	count, err := strconv.ParseInt(r.text(key), 10, 64)
	if err != nil || count < 0 {
		r.refuse(key, "it cannot be %s; write a whole number", wording.Quote(r.text(key)))
		return 0, false
	}
	return count, true
}

func (r *annotationReader) queue(key string) string {
	path := r.text(key)
	if path != "" && !queuepath.AreNames(path) {
		r.refuse(key, "%s cannot name a queue; use %s between the dots", wording.Quote(path), queuepath.NameRule)
		return ""
	}
	return strings.ToLower(path)
}
