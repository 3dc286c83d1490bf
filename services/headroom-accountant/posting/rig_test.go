package posting

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/timekeeping"
)

const gpu = "nvidia.com/gpu"

// rig is STATE, a ledger, and an accountant that comes and goes.
type rig struct {
	t     *testing.T
	redis *miniredis.Miniredis
	store *ledger.Store
	now   time.Time

	records      map[string]state.Record
	endingsSince time.Time
	// keeper is nil while no accountant runs.
	policy *quota.Policy
	keeper *timekeeping.Timekeeper
	clerk  *Clerk
}

func newRig(t *testing.T, queues, settings string) *rig {
	r := &rig{t: t, redis: miniredis.RunT(t), now: time.Date(2026, 11, 30, 23, 55, 0, 0, time.UTC), records: map[string]state.Record{}}
	var err error
	r.store, err = ledger.OpenRedis("redis://" + r.redis.Addr())
	require.NoError(t, err)
	t.Cleanup(r.store.Close)
	r.endingsSince = r.now
	r.configure(queues, settings)
	r.put(state.KindProgress, state.Only, &state.Progress{})
	return r
}

func (r *rig) configure(queues, settings string) {
	r.put(state.KindConfig, state.Only, &state.Config{Version: "v" + queues + settings, Queues: []byte(queues), Settings: []byte(settings)})
}

func (r *rig) put(kind state.Kind, key string, value any) {
	record := state.Record{Kind: kind, Key: key, Value: value}
	if r.records[string(kind)+key] = record; value == nil {
		delete(r.records, string(kind)+key)
	}
	if r.keeper != nil {
		r.feed(record)
	}
}

func (r *rig) feed(record state.Record) {
	if record.Kind == state.KindConfig {
		require.NoError(r.t, r.policy.SetConfig(record.Value.(*state.Config)))
		r.policy.Reopen()
	}
	r.keeper.Apply(record)
}

// start begins a term, which counts from now.
func (r *rig) start() {
	r.policy = &quota.Policy{}
	r.keeper, r.clerk = timekeeping.New(r.policy), NewClerk(r.store)
	for _, key := range slices.Sorted(maps.Keys(r.records)) {
		r.feed(r.records[key])
	}
	r.keeper.Lead()
	r.pass(0)
}

func (r *rig) stop() {
	r.clerk.Take(r.keeper.Take(true))
	_, err := r.clerk.Post(r.t.Context(), time.UTC, true)
	require.NoError(r.t, err)
	r.crash()
}

func (r *rig) crash() { r.keeper = nil }

// pass lets time go by, with a heartbeat at the end and at least every few seconds.
func (r *rig) pass(duration time.Duration) {
	for end := r.now.Add(duration); ; {
		r.now = r.now.Add(min(end.Sub(r.now), 4*time.Second))
		if r.keeper != nil {
			r.keeper.Apply(state.Record{Kind: state.KindWatcherHeartbeat, Value: &state.WatcherHeartbeat{Synced: true, At: r.now, EndingsSince: r.endingsSince}})
		}
		if r.now.Equal(end) {
			return
		}
	}
}

func (r *rig) post(ctx context.Context) (ledger.Head, error) {
	r.clerk.Take(r.keeper.Take(true))
	return r.clerk.Post(ctx, time.UTC, false)
}

func (r *rig) mustPost() ledger.Head {
	head, err := r.post(r.t.Context())
	require.NoError(r.t, err)
	return head
}

func (r *rig) failToPost() {
	away, cancel := context.WithCancel(r.t.Context())
	cancel()
	_, err := r.post(away)
	require.Error(r.t, err)
}

func (r *rig) node(name string, gpus int64, labels map[string]string) {
	r.put(state.KindNode, name, &cluster.Node{Name: name, Labels: labels, Created: r.now.Truncate(time.Second), Allocatable: resources.FromMap(map[string]int64{
		"cpu": 64_000, "memory": 128 << 30, "pods": 110, gpu: gpus,
	}).Positive()})
}

// pod is bound now, unless it is given no node.
func (r *rig) pod(name, node, queue, user string, gpus int64, edits ...func(*cluster.Pod)) *cluster.Pod {
	account, second := cluster.Account{Queue: queue, User: user}, r.now.Truncate(time.Second)
	pod := &cluster.Pod{
		UID: name, Name: name, Namespace: "default", Managed: true, Node: node, Wanted: account, Created: second,
		Requests: resources.FromMap(map[string]int64{"cpu": 1000, "pods": 1, gpu: gpus}).Positive(),
	}
	if before := state.ValueOf[cluster.Pod](r.records[string(state.KindPod)+name]); before != nil {
		pod.Created, pod.Scheduled = before.Created, before.Scheduled
	}
	if node != "" && pod.Scheduled.IsZero() {
		pod.Scheduled = second
	}
	if node != "" {
		pod.ChargedTo = &account
	}
	for _, edit := range edits {
		edit(pod)
	}
	r.put(state.KindPod, name, pod)
	return pod
}

func (r *rig) end(pod *cluster.Pod, preempted bool) {
	r.put(state.KindEnding, pod.UID, &cluster.Ending{Pod: pod, Ended: r.now, Preempted: preempted})
	r.put(state.KindPod, pod.UID, nil)
	r.put(state.KindCharge, pod.UID, nil)
}

// sums returns a column of the whole ledger by some part of the keys, and the gaps after its start.
func (r *rig) sums(measure ledger.Measure, name string, by func(ledger.Key) string) (map[string]float64, []ledger.Gap) {
	head, err := r.store.Head(r.t.Context())
	require.NoError(r.t, err)
	sums := map[string]float64{}
	coverage, err := r.store.Read(r.t.Context(), ledger.Query{Period: ledger.Period{Start: head.Since, End: head.Through}}, func(_ ledger.Period, table *ledger.Table) {
		for key, row := range table.All() {
			if value := row.Get(ledger.Column{Measure: measure, Name: name}); value != 0 {
				sums[by(key)] += value
			}
		}
	})
	require.NoError(r.t, err)
	return sums, coverage.Gaps
}

func byUser(key ledger.Key) string { return cmp.Or(key.User, string(key.Kind)) }

func (r *rig) expect(want map[string]float64, measure ledger.Measure, name string) {
	r.t.Helper()
	sums, _ := r.sums(measure, name, byUser)
	assert.InDeltaMapValues(r.t, want, sums, 0.01, "measure %d is %v", measure, sums)
}
