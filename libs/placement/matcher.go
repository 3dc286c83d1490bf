package placement

import (
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	operators "k8s.io/apimachinery/pkg/selection"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/multimap"
)

// podMatcher is a compiled PodTerm.
type podMatcher struct {
	selector   labels.Selector
	namespaces []string
	// namespaceSelector is nil if only the listed namespaces count.
	namespaceSelector labels.Selector
	// demands is what the selector asks for by value, which is what can be looked up.
	demands []labelDemand
}

// labelDemand is met by a label with one of the values.
type labelDemand struct {
	key    string
	values []string
}

func newPodMatcher(term *cluster.PodTerm, ownNamespace string) podMatcher {
	m := podMatcher{selector: compile(term.Selector), namespaces: distinct(term.Namespaces)}
	if term.NamespaceSelector != nil {
		m.namespaceSelector = compile(term.NamespaceSelector)
	} else if len(m.namespaces) == 0 {
		m.namespaces = []string{ownNamespace}
	}
	requirements, selectsAny := m.selector.Requirements()
	if !selectsAny {
		m.namespaces, m.namespaceSelector = nil, nil
	}
	for _, r := range requirements {
		if r.Operator() == operators.In || r.Operator() == operators.Equals {
			m.demands = append(m.demands, labelDemand{r.Key(), distinct(r.ValuesUnsorted())})
		}
	}
	return m
}

// compile gives a selector that matches nothing for one that is nil or malformed.
func compile(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func rarestOf(demands []labelDemand, frequency func(key, value string) int) (rarest labelDemand) {
	least := math.MaxInt
	for _, demand := range demands {
		total := 0
		for _, value := range demand.values {
			total += frequency(demand.key, value)
		}
		if total < least {
			rarest, least = demand, total
		}
	}
	return rarest
}

func (c *Cluster) covers(m *podMatcher, namespace string) bool {
	_, listed := slices.BinarySearch(m.namespaces, namespace)
	return listed || m.namespaceSelector != nil && m.namespaceSelector.Matches(labels.Set(c.namespaceLabels(namespace)))
}

func (c *Cluster) selects(m *podMatcher, pod *cluster.Pod) bool {
	return c.covers(m, pod.Namespace) && m.selector.Matches(&pod.Labels)
}

// selectorIndex finds the selectors that may match a pod without trying them all.
// Each is filed under one of the labels that it demands.
type selectorIndex[T comparable] struct {
	filed multimap.Lists[anchor, T]
	// crossNamespace counts the items that select namespaces by label.
	crossNamespace int
}

// anchor has no label for a selector that demands none.
type anchor struct {
	namespace  string
	key, value string
}

const (
	// anyNamespace is not a valid name.
	anyNamespace = "*"
	// spareAnchors is how many more entries a term may take up than it lists namespaces and values.
	spareAnchors = 16
)

// scope returns the namespaces under each of which to file that many things of the matcher.
// It widens to anyNamespace where the product of the two would be far more than their sum.
func (m *podMatcher) scope(count int) []string {
	if m.namespaceSelector != nil || len(m.namespaces)*count > len(m.namespaces)+count+spareAnchors {
		return []string{anyNamespace}
	}
	return m.namespaces
}

// add files an item whose pods must match all the matchers, and returns what takes it out again.
func (x *selectorIndex[T]) add(item T, matchers ...podMatcher) (remove func()) {
	if x.filed == nil {
		x.filed = multimap.Lists[anchor, T]{}
	}
	first := &matchers[0]
	// The first few namespaces are enough to tell which label is rare.
	sample := first.scope(1)
	demand := rarestOf(first.demands, func(key, value string) (filed int) {
		for _, namespace := range sample[:min(len(sample), spareAnchors)] {
			filed += len(x.filed[anchor{namespace, key, value}])
		}
		return filed
	})
	if len(demand.values) == 0 {
		demand = labelDemand{values: []string{""}}
	}
	namespaces, cross := first.scope(len(demand.values)), 0
	if slices.Contains(namespaces, anyNamespace) || slices.ContainsFunc(matchers, func(m podMatcher) bool { return m.namespaceSelector != nil }) {
		namespaces, cross = []string{anyNamespace}, 1
	}
	each := func(change func(anchor, T)) {
		for _, namespace := range namespaces {
			for _, value := range demand.values {
				change(anchor{namespace, demand.key, value}, item)
			}
		}
	}
	each(x.filed.Add)
	x.crossNamespace += cross
	return func() {
		each(x.filed.Remove)
		x.crossNamespace -= cross
	}
}

// candidates visits, once and in no order, each item that matches the pod, and maybe others.
func (x *selectorIndex[T]) candidates(pod *cluster.Pod, visit func(T)) {
	if len(x.filed) == 0 {
		return
	}
	look := func(key, value string) {
		for _, item := range x.filed[anchor{pod.Namespace, key, value}] {
			visit(item)
		}
		if x.crossNamespace > 0 {
			for _, item := range x.filed[anchor{anyNamespace, key, value}] {
				visit(item)
			}
		}
	}
	look("", "")
	for key, value := range pod.Labels.All() {
		look(key, value)
	}
}
