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
	topologyKey       string
	// demands is what the selector asks for by value, which is what can be looked up.
	demands []labelDemand
}

// labelDemand is met by a label with one of the values.
type labelDemand struct {
	key    string
	values []string
}

func newPodMatcher(term *cluster.PodTerm, ownNamespace string) podMatcher {
	m := podMatcher{selector: compile(term.Selector), namespaces: distinct(term.Namespaces), topologyKey: term.TopologyKey}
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
	return slices.Contains(m.namespaces, namespace) ||
		m.namespaceSelector != nil && m.namespaceSelector.Matches(labels.Set(c.namespaceLabels(namespace)))
}

func (c *Cluster) selects(m *podMatcher, pod *cluster.Pod) bool {
	return m.selector.Matches(pod.Labels) && c.covers(m, pod.Namespace)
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
	// maxAnchors bounds what a term with long lists of namespaces and values takes up.
	maxAnchors = 256
)

// add files an item whose pods must match all the matchers, and returns what takes it out again.
func (x *selectorIndex[T]) add(item T, matchers ...podMatcher) (remove func()) {
	if x.filed == nil {
		x.filed = multimap.Lists[anchor, T]{}
	}
	namespaces, cross := matchers[0].namespaces, 0
	if len(namespaces) > maxAnchors || slices.ContainsFunc(matchers, func(m podMatcher) bool { return m.namespaceSelector != nil }) {
		namespaces, cross = []string{anyNamespace}, 1
	}
	demand := rarestOf(matchers[0].demands, func(key, value string) (filed int) {
		for _, namespace := range namespaces {
			filed += len(x.filed[anchor{namespace, key, value}])
		}
		return filed
	})
	if len(demand.values) == 0 || len(demand.values)*len(namespaces) > maxAnchors {
		demand = labelDemand{values: []string{""}}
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
