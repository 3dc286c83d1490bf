package pressure

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

const (
	fixedSize = "signal: {enabled: false}"
	onePool   = "pools: [{name: users, nodeSelector: {pool: users}, min: %d, max: %d}]"
	// Amounts are in cores: of root.lab, of each user in it, and of its queues a and b.
	labQueues = `partitions:
- name: default
  placementrules: [{name: provided}]
  queues:
  - name: root
    submitacl: "*"
    queues:
    - name: lab
      resources: {max: {vcore: %d}}
      limits: [{limit: each, users: ["*"], maxresources: {vcore: %d}}]
      queues: [{name: a, resources: {max: {vcore: %d}}}, {name: b, resources: {max: {vcore: %d}}}]`
)

func limits(lab, user, a, b int64) string {
	return fmt.Sprintf(labQueues, lab, min(user, lab), min(a, lab), min(b, lab))
}

var roomy = limits(1000, 1000, 1000, 1000)

// rig plays the other services. The core keeps up with every record unless it lags.
type rig struct {
	testing.TB
	*Gauge
	now      time.Time
	sequence uint64
	lags     bool
	idle     []Candidate
}

func newRig(t testing.TB, queues, settings string) *rig {
	_, problems := config.Parse([]byte(queues), []byte(settings))
	require.Empty(t, problems.Errors())
	r := &rig{TB: t, Gauge: New(), now: noon}
	r.put(state.KindConfig, state.Only, &state.Config{Version: "v1", Queues: []byte(queues), Settings: []byte(settings)})
	r.put(state.KindNamespace, "hub", &cluster.Namespace{Name: "hub"})
	return r
}

func (r *rig) put(kind state.Kind, key string, value any) {
	r.sequence++
	if r.Apply(state.Record{Kind: kind, Key: key, Value: value, Sequence: r.sequence}); !r.lags {
		r.Apply(state.Record{Kind: state.KindProgress, Key: state.Only, Value: &state.Progress{Sequence: r.sequence}})
	}
}

func size(cores, gigabytes, pods int64) resources.List {
	return resources.FromMap(map[string]int64{resources.CPU: cores * 1000, resources.Memory: gigabytes << 30, resources.Pods: pods})
}

func (r *rig) node(name string, cores int64, edits ...func(*cluster.Node)) *cluster.Node {
	node := &cluster.Node{Name: name, Labels: map[string]string{"pool": "users"}, Created: noon.Add(-24 * time.Hour), Allocatable: size(cores, 2*cores, 110)}
	for _, edit := range edits {
		edit(node)
	}
	r.put(state.KindNode, name, node)
	return node
}

type edit = func(*cluster.Pod)

func in(queue string) edit { return func(p *cluster.Pod) { p.Wanted.Queue = queue } }
func of(user string) edit  { return func(p *cluster.Pod) { p.Wanted.User = user } }
func placeholder(p *cluster.Pod) {
	p.Placeholder, p.Priority, p.Mobility = true, -10, cluster.SafeToEvict
}
func movable(p *cluster.Pod) { p.Managed, p.Mobility = false, cluster.Replaced }

func (r *rig) pod(name, node string, cores int64, edits ...edit) *cluster.Pod {
	pod := &cluster.Pod{
		UID: name, Namespace: "hub", Name: name, Node: node, Managed: true, Requests: size(cores, 1, 1),
		Created: noon.Add(time.Duration(r.sequence)*time.Millisecond - time.Minute), Wanted: cluster.Account{Queue: "root.lab.a", User: name},
	}
	for _, edit := range edits {
		edit(pod)
	}
	r.put(state.KindPod, name, pod)
	return pod
}

func (r *rig) server(name, node string, cores int64, idleMinutes int, edits ...edit) *cluster.Pod {
	r.idle = append(r.idle, Candidate{PodUID: name, IdleFor: time.Duration(idleMinutes) * time.Minute})
	return r.pod(name, node, cores, edits...)
}

func (r *rig) ask(name string, cores int64, prospect state.Prospect, decision state.Decision, edits ...edit) {
	r.judge(r.pod(name, "", cores, edits...), prospect, decision)
}

func (r *rig) judge(pod *cluster.Pod, prospect state.Prospect, decision state.Decision) {
	r.put(state.KindAttempt, pod.UID, &state.Attempt{ID: 1, Outcome: state.Waiting, Account: pod.Wanted, Prospect: prospect})
	r.put(state.KindGrant, pod.UID, &state.Grant{Decision: decision, Attempt: 1, Config: "v1"})
}

// choose also checks that asking changes nothing.
func (r *rig) choose() []Relief {
	reliefs := r.Choose(r.idle, r.now)
	require.Equal(r, reliefs, r.Choose(r.idle, r.now))
	return reliefs
}

// expect takes one list of servers for each relief.
func (r *rig) expect(cause string, want ...[]string) {
	r.Helper()
	var got [][]string
	for _, relief := range r.choose() {
		require.Equal(r, cause, relief.Cause)
		got = append(got, relief.PodUIDs)
	}
	require.Equal(r, want, got)
}

func (r *rig) expectNothing() {
	r.Helper()
	require.Empty(r, r.choose())
}
