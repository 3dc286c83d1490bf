package placement

import (
	"container/list"
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

// maxIdleRefs is how many values are kept up to date though no shape uses them. The next pod of a
// workload often arrives after the last was placed, and building its class costs a pass over the nodes.
const maxIdleRefs = 512

// sharedValues keeps the classes, regions, counters and omissions, each shared by the shapes that use it.
type sharedValues struct {
	refs map[string]*ref
	idle list.List
}

// ref counts the users of a shared value.
type ref struct {
	key   string
	value any
	users int
	idle  *list.Element
	// needs is the values that this one was built on, and ends undoes the rest of its building.
	needs []*ref
	ends  []func()
}

// share returns the value under a key, built if need be, and adds its ref to acquired.
func share[T any](s *sharedValues, acquired *[]*ref, k key, build func(*ref) T) T {
	r := s.refs[string(k)]
	if r == nil {
		r = &ref{key: string(k)}
		r.value = build(r)
		s.refs[r.key] = r
	} else if r.users == 0 {
		s.idle.Remove(r.idle)
	}
	r.users++
	*acquired = append(*acquired, r)
	return r.value.(T)
}

func (s *sharedValues) release(acquired []*ref) {
	for _, r := range acquired {
		r.users--
		if r.users == 0 {
			r.idle = s.idle.PushBack(r)
		}
	}
	for s.idle.Len() > maxIdleRefs {
		oldest := s.idle.Remove(s.idle.Front()).(*ref)
		delete(s.refs, oldest.key)
		for _, end := range oldest.ends {
			end()
		}
		s.release(oldest.needs)
	}
}

// key spells out a value such that different values differ: every part comes with its length.
type key []byte

// newKey starts a key in the cluster's one buffer, which ends the use of the last.
func (c *Cluster) newKey(kind string) key {
	if c.key == nil {
		c.key = make(key, 0, 4096)
	}
	return c.key.text(kind)
}

func (k key) number(n int64) key { return binary.AppendVarint(k, n) }

func (k key) length(n int) key { return k.number(int64(n)) }

func (k key) text(s string) key { return append(k.length(len(s)), s...) }

func (k key) bytes(b []byte) key { return append(k.length(len(b)), b...) }

func (k key) flag(b bool) key {
	if b {
		return append(k, 1)
	}
	return append(k, 0)
}

func (k key) texts(list []string) key {
	k = k.length(len(list))
	for _, s := range list {
		k = k.text(s)
	}
	return k
}

func (k key) labels(labels map[string]string) key {
	names := make([]string, 0, 16)
	for name := range labels {
		names = append(names, name)
	}
	slices.Sort(names)
	k = k.length(len(names))
	for _, name := range names {
		k = k.text(name).text(labels[name])
	}
	return k
}

func (k key) selector(s *metav1.LabelSelector) key {
	k = k.flag(s != nil)
	if s == nil {
		return k
	}
	k = k.labels(s.MatchLabels).length(len(s.MatchExpressions))
	for _, e := range s.MatchExpressions {
		k = k.text(e.Key).text(string(e.Operator)).texts(e.Values)
	}
	return k
}

func (k key) nodeTerm(term corev1.NodeSelectorTerm) key {
	for _, requirements := range [][]corev1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
		k = k.length(len(requirements))
		for _, r := range requirements {
			k = k.text(r.Key).text(string(r.Operator)).texts(r.Values)
		}
	}
	return k
}

// podTerm spells out which pods a term of a pod in that namespace selects, and its topology.
func (k key) podTerm(term *cluster.PodTerm, namespace string) key {
	if len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
		namespace = ""
	}
	return k.text(namespace).texts(term.Namespaces).selector(term.NamespaceSelector).selector(term.Selector).text(term.TopologyKey)
}
