package watcher

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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

// problems publishes what is wrong with the configuration, its calendars and its Queues, and what cannot be read of the devices. Every feed tells it what it sees.
type problems struct {
	stream stream
	synced func() bool

	mu          sync.Mutex
	verdict     config.Verdict
	ofCalendars []state.Problem
	// declared has the queues that objects add to the verdict's, and ofQueues the problems of those objects.
	declared []cluster.QueueSpec
	ofQueues []state.Problem
	// uses holds the resources of each object that has any but the universal ones, and users counts their objects.
	uses       multimap.Lists[objectKey, string]
	users      map[string]int
	namespaces map[string]*cluster.Namespace
	// revision counts the changes of namespaces.
	revision int
	// forbidden names the resources of the device API that may not be read, and oversize holds its objects that fit no record.
	forbidden []string
	oversize  map[objectKey]bool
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
		oversize: map[objectKey]bool{},
	}
}

// setVerdict publishes at once, so that a refusal is ahead of the heartbeat that follows it.
func (p *problems) setVerdict(verdict config.Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.verdict = verdict
	p.publish()
}

func (p *problems) setCalendars(found []state.Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.ofCalendars, found) {
		p.ofCalendars = found
		p.publish()
	}
}

func (p *problems) setDeclared(declared []cluster.QueueSpec) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outdated = p.outdated || len(declared)+len(p.declared) > 0
	p.declared = declared
}

func (p *problems) setOfQueues(found []state.Problem) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Equal(p.ofQueues, found) {
		p.ofQueues = found
		p.publish()
	}
}

func (p *problems) seenNamespaces() (namespaces []*cluster.Namespace, revision int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.namespaces)), p.revision
}

func (p *problems) namespacesRevision() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.revision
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
	names := specialResources(value)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count(objectKey{kind, key}, names)
	if object := (objectKey{kind, key}); p.oversize[object] {
		delete(p.oversize, object)
		p.outdated = true
	}
	if kind == state.KindNamespace {
		state.Mirror(p.namespaces, state.Record{Key: key, Value: value})
		p.outdated = true
		p.revision++
	}
}

// seeOversize follows see. Of the other kinds, the pods that suffer say so themselves.
func (p *problems) seeOversize(kind state.Kind, key string) {
	if kind == state.KindResourceSlice || kind == state.KindDeviceClass {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.oversize[objectKey{kind, key}], p.outdated = true, true
	}
}

func (p *problems) setForbidden(resources []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outdated = p.outdated || !slices.Equal(p.forbidden, resources)
	p.forbidden = resources
}

// ofDevices returns problems that do not fail, since a cluster may have no use for its devices.
func (p *problems) ofDevices() (found []state.Problem) {
	if len(p.forbidden) > 0 {
		outcome := "so no device is allocated"
		if slices.Equal(p.forbidden, []string{taintRules}) {
			outcome = "so any such rule is ignored"
		}
		found = append(found, state.Problem{
			Code: state.ProblemDevicesUnreadable, Fix: "let its role list and watch them, as the chart's does",
			Message: fmt.Sprintf("The watcher may not read %s of %s, %s", strings.Join(p.forbidden, ", "), deviceAPI, outcome),
		})
	}
	var names []string
	for object := range p.oversize {
		names = append(names, string(object.kind)+" "+object.key)
	}
	if len(names) > 0 {
		message := "The " + slices.Min(names) + " takes more than a megabyte, so it gives no device"
		if len(names) > 1 {
			message += fmt.Sprintf(", and the same holds for %d more", len(names)-1)
		}
		found = append(found, state.Problem{Code: state.ProblemDevicesUnreadable, Message: message, Fix: "have its driver publish smaller objects"})
	}
	return found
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
	verdict := p.verdict
	verdict.Config = verdict.Config.With(p.declared)
	if found := slices.Concat(review.Problems(verdict, seen), p.ofQueues, p.ofCalendars, p.ofDevices()); len(found) > 0 {
		data, _ := bus.Encode(&state.Problems{Items: found}) // Text always encodes.
		record.Value, digest = data, data.Digest()
	}
	if digest != p.published {
		p.published = digest
		p.stream.Publish(record)
	}
}
