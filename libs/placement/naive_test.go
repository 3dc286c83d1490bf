package placement

import (
	"maps"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// world is a cluster as plain lists, from which each answer is worked out anew.
type world struct {
	records map[state.Kind]map[string]any
	// pods is those on nodes and those nominated to one.
	pods []*cluster.Pod
}

func (w *world) node(name string) *cluster.Node {
	node, _ := w.records[state.KindNode][name].(*cluster.Node)
	return node
}

func (w *world) nodeNames() []string { return slices.Sorted(maps.Keys(w.records[state.KindNode])) }

func (w *world) build() *Cluster {
	c := New()
	for _, kind := range Reads {
		for key, value := range w.records[kind] {
			c.Apply(state.Record{Kind: kind, Key: key, Value: value})
		}
	}
	for _, pod := range w.pods {
		enter(c, pod)
	}
	return c
}

func enter(c *Cluster, pod *cluster.Pod) {
	if pod.Node != "" {
		c.Add(pod, pod.Node)
	} else {
		c.Nominate(pod)
	}
}

// matches knows only matchLabels and DoesNotExist, which is all that is generated.
func matches(selector *metav1.LabelSelector, have map[string]string) bool {
	return selector != nil && labels.SelectorFromValidatedSet(selector.MatchLabels).Matches(labels.Set(have)) &&
		!slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return labels.Set(have).Has(e.Key) })
}

func (w *world) selects(owner *cluster.Pod, term cluster.PodTerm, pod *cluster.Pod) bool {
	var namespaceLabels map[string]string
	if namespace, exists := w.records[state.KindNamespace][pod.Namespace].(*cluster.Namespace); exists {
		namespaceLabels = namespace.Labels
	}
	own := term.Namespaces == nil && term.NamespaceSelector == nil && owner.Namespace == pod.Namespace
	return (own || slices.Contains(term.Namespaces, pod.Namespace) || matches(term.NamespaceSelector, namespaceLabels)) && matches(term.Selector, pod.Labels.Map())
}

type placed struct {
	*cluster.Pod
	on *cluster.Node
}

func (p placed) beside(node *cluster.Node, key string) bool {
	return node.Labels[key] != "" && node.Labels[key] == p.on.Labels[key]
}

func (w *world) placed() (all []placed) {
	for _, pod := range w.pods {
		if node := w.node(pod.Node); node != nil {
			all = append(all, placed{pod, node})
		}
	}
	return all
}

// fits judges all but volumes, with the node's nominees and without, as kube-scheduler does.
func (w *world) fits(pod *cluster.Pod, node *cluster.Node) bool {
	others := w.placed()
	without := w.fitsAmong(pod, node, others)
	for _, other := range w.pods {
		if other.Nominated == node.Name && other.Priority >= pod.Priority {
			others = append(others, placed{other, node})
		}
	}
	return without && w.fitsAmong(pod, node, others)
}

func selected(c *cluster.Constraints, node *cluster.Node) bool {
	return matches(&metav1.LabelSelector{MatchLabels: c.NodeSelector}, node.Labels)
}

func tolerated(c *cluster.Constraints, node *cluster.Node) bool {
	return node.Taints == nil || c.Tolerations != nil
}

func portsClash(wanted, taken []cluster.Port) bool {
	for _, a := range wanted {
		for _, b := range taken {
			if a.Number == b.Number && a.Protocol == b.Protocol && (a.IP == b.IP || a.IP == "" || b.IP == "") {
				return true
			}
		}
	}
	return false
}

func (w *world) fitsAmong(pod *cluster.Pod, node *cluster.Node, others []placed) bool {
	c, free := pod.Constraints, node.Allocatable
	for _, other := range others {
		if other.on == node {
			free = free.Minus(other.Requests)
			if portsClash(c.Ports, other.Constraints.Ports) {
				return false
			}
		}
		for _, pair := range [][2]*cluster.Pod{{pod, other.Pod}, {other.Pod, pod}} {
			for _, term := range pair[0].Constraints.AntiAffinity {
				if term.Weight == 0 && w.selects(pair[0], term, pair[1]) && other.beside(node, term.TopologyKey) {
					return false
				}
			}
		}
	}
	for _, spread := range c.Spread {
		counts, floor := w.spreadCounts(pod, spread, others), 0
		if len(counts) >= max(1, int(spread.MinDomains)) {
			floor = slices.Min(slices.Collect(maps.Values(counts)))
		}
		skew := counts[node.Labels[spread.TopologyKey]] - floor
		if matches(spread.Selector, pod.Labels.Map()) {
			skew++
		}
		if !spread.Preferred && (node.Labels[spread.TopologyKey] == "" || skew > int(spread.MaxSkew)) {
			return false
		}
	}
	return selected(c, node) && tolerated(c, node) && pod.Requests.FitsIn(free) && w.hasCompany(pod, node, others)
}

func (w *world) hasCompany(pod *cluster.Pod, node *cluster.Node, others []placed) bool {
	terms := slices.DeleteFunc(slices.Clone(pod.Constraints.Affinity), func(term cluster.PodTerm) bool { return term.Weight > 0 })
	wanted := func(other *cluster.Pod) bool {
		return !slices.ContainsFunc(terms, func(term cluster.PodTerm) bool { return !w.selects(pod, term, other) })
	}
	met, first := true, wanted(pod)
	for _, term := range terms {
		if node.Labels[term.TopologyKey] == "" {
			return false
		}
		met = met && slices.ContainsFunc(others, func(other placed) bool { return wanted(other.Pod) && other.beside(node, term.TopologyKey) })
		first = first && !slices.ContainsFunc(others, func(other placed) bool { return wanted(other.Pod) && other.on.Labels[term.TopologyKey] != "" })
	}
	return met || first
}

func (w *world) spreadCounts(pod *cluster.Pod, spread cluster.Spread, others []placed) map[string]int {
	counts, c := map[string]int{}, pod.Constraints
	for name := range w.records[state.KindNode] {
		node := w.node(name)
		lacks := func(s cluster.Spread) bool {
			return s.Preferred == spread.Preferred && node.Labels[s.TopologyKey] == ""
		}
		if slices.ContainsFunc(c.Spread, lacks) || !spread.IgnoreAffinity && !selected(c, node) || spread.HonorTaints && !tolerated(c, node) {
			continue
		}
		counts[node.Labels[spread.TopologyKey]] += 0
		for _, other := range others {
			if other.on == node && other.Namespace == pod.Namespace && !other.Terminating && matches(spread.Selector, other.Labels.Map()) {
				counts[node.Labels[spread.TopologyKey]]++
			}
		}
	}
	return counts
}

// score is higher for a better node, by the first element that differs.
func (w *world) score(pod *cluster.Pod, node *cluster.Node) []float64 {
	others, c := w.placed(), pod.Constraints
	var peers, spreading, used float64
	weigh := func(owner, target *cluster.Pod, other placed, terms []cluster.PodTerm, sign, least float64) {
		for _, term := range terms {
			if w.selects(owner, term, target) && other.beside(node, term.TopologyKey) {
				peers += sign * math.Max(least, float64(term.Weight))
			}
		}
	}
	for _, other := range others {
		weigh(pod, other.Pod, other, c.Affinity, 1, 0)
		weigh(pod, other.Pod, other, c.AntiAffinity, -1, 0)
		weigh(other.Pod, pod, other, other.Constraints.Affinity, 1, 1)
		weigh(other.Pod, pod, other, other.Constraints.AntiAffinity, -1, 0)
		if other.on == node {
			used += float64(other.Requests.Get("cpu"))
		}
	}
	one := map[bool]float64{true: 1}
	score := []float64{peers}
	for _, spread := range c.Spread {
		if spread.Preferred {
			counts := w.spreadCounts(pod, spread, others)
			score = append(score, one[node.Labels[spread.TopologyKey] != ""])
			spreading -= float64(spreadWeight(len(counts)) * counts[node.Labels[spread.TopologyKey]])
		}
	}
	score = append(score, spreading)
	for _, image := range c.Images {
		score = append(score, one[slices.Contains(node.Images, image)])
	}
	return append(score, used/float64(node.Allocatable.Get("cpu")))
}
