package watcher

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/config/review"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// reviewInterval is how often, at most, a change in the cluster has the configuration reviewed.
const reviewInterval = time.Second

// problems publishes what is wrong with the configuration. Every feed tells it what it sees.
type problems struct {
	stream stream
	synced func() bool

	mu      sync.Mutex
	verdict config.Verdict
	// uses holds the resources of each object that has any but the universal ones, and users counts their objects.
	uses       multimap.Lists[objectKey, string]
	users      map[string]int
	namespaces map[string]*cluster.Namespace
	// whole is true once the cluster has been seen whole, and outdated if that calls for another review.
	whole, outdated bool
	// published is zero while the stream has no record.
	published bus.Digest
}

type objectKey struct {
	kind state.Kind
	key  string
}

func newProblems(stream stream, synced func() bool) *problems {
	return &problems{
		stream: stream, synced: synced,
		uses: multimap.Lists[objectKey, string]{}, users: map[string]int{}, namespaces: map[string]*cluster.Namespace{},
	}
}

// setVerdict publishes at once, so that a refusal is ahead of the heartbeat that follows it.
func (p *problems) setVerdict(verdict config.Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.verdict = verdict
	p.publish()
}

func specialResources(value any) (names []string) {
	for _, amount := range review.ResourcesOf(value) {
		if !review.Universal(amount.Name) {
			names = append(names, amount.Name)
		}
	}
	return names
}

func (p *problems) seeResources(kind state.Kind, key string, names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count(objectKey{kind, key}, names)
}

// see takes in an object's trimmed value, or nil for one that is gone.
func (p *problems) see(kind state.Kind, key string, value any) {
	p.seeResources(kind, key, specialResources(value))
	if kind == state.KindNamespace {
		p.mu.Lock()
		defer p.mu.Unlock()
		state.Mirror(p.namespaces, state.Record{Key: key, Value: value})
		p.outdated = true
	}
}

func (p *problems) count(object objectKey, names []string) {
	for _, name := range names {
		p.users[name]++
		if p.users[name] == 1 {
			p.outdated = true
		}
	}
	for _, name := range p.uses[object] {
		left := multimap.Count(p.users, name, -1)
		p.outdated = p.outdated || left == 0
	}
	p.uses.Set(object, names)
}

func (p *problems) reviewIfOutdated() {
	synced := p.synced()
	p.mu.Lock()
	defer p.mu.Unlock()
	if synced && (p.outdated || !p.whole) {
		p.whole = true
		p.publish()
	}
}

func (p *problems) publish() {
	var seen *review.Cluster
	p.outdated = false
	if p.whole {
		seen = &review.Cluster{Resources: slices.Collect(maps.Keys(p.users)), Namespaces: slices.Collect(maps.Values(p.namespaces))}
	}
	record, digest := state.Record{Kind: state.KindProblems, Key: state.Only}, bus.Digest{}
	if found := review.Problems(p.verdict, seen); len(found) > 0 {
		data, _ := bus.Encode(&state.Problems{Items: found}) // Text always encodes.
		record.Value, digest = data, data.Digest()
	}
	if digest != p.published {
		p.published = digest
		p.stream.Publish(record)
	}
}
