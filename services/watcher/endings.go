package watcher

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// endingsKept is how many pods may end while the headroom-accountant is away, and still be counted to the second.
const endingsKept = 10_000

// endings publishes when and how each pod ended, and keeps the latest on the stream. A tombstone tells neither,
// and a reader that was away may not even have seen the pod.
type endings struct {
	stream stream
	home   string
	now    func() time.Time

	// version is that of the last change to a pod that was seen, or nil. It outlasts the term, and so a loss of the stream.
	version *atomic.Pointer[string]
	// readHead is set until the first replay, if the stream does not say where the last watcher stopped. The ledger may.
	readHead func(context.Context) (ledger.Head, error)
	replays  atomic.Int32
	// recovered is set once all endings since the ledger's last write have been published.
	recovered atomic.Pointer[time.Time]

	mu sync.Mutex
	// kept is in the order of publication.
	kept  []keptEnding
	known map[string]bool
	// forgotten is the time of the latest ending that was pushed out. The heartbeat reads it.
	forgotten atomic.Pointer[time.Time]
}

type keptEnding struct {
	uid   string
	ended time.Time
	// ending is kept only by a standby, which has no stream to leave it on.
	ending *cluster.Ending
}

func newEndings(stream stream, home string, now func() time.Time, version *atomic.Pointer[string]) *endings {
	e := &endings{stream: stream, home: home, now: now, version: cmp.Or(version, new(atomic.Pointer[string])), known: map[string]bool{}}
	e.forgotten.Store(new(time.Time))
	return e
}

func noteEnding(data bus.Encoded) any {
	var ending struct {
		Ended time.Time `json:"ended"`
	}
	_ = jsonv2.Unmarshal(data, &ending) // One that cannot be read is just pushed out in its turn.
	return ending.Ended
}

// inherit notes a record that an earlier term left on the stream.
func (e *endings) inherit(uid string, note any) {
	ended, _ := note.(time.Time)
	e.kept, e.known[uid] = append(e.kept, keptEnding{uid: uid, ended: ended}), true
}

// adopt publishes what a standby saw and the last leader did not.
func (e *endings) adopt(standby *endings) {
	standby.mu.Lock()
	defer standby.mu.Unlock()
	for _, kept := range standby.kept {
		e.publish(kept.ending)
	}
}

func (e *endings) see(o object, deleted bool) {
	e.publish(trim.Ending(e.home, o.(*corev1.Pod), deleted, e.now()))
}

// publish passes over a pod that finished before those that are kept, as when it is deleted much later.
func (e *endings) publish(ending *cluster.Ending) {
	if ending == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.known[ending.Pod.UID] {
		return
	}
	if len(e.kept) >= endingsKept && ending.Ended.Before(e.kept[0].ended) {
		e.forget(ending.Ended)
		return
	}
	kept := keptEnding{uid: ending.Pod.UID, ended: ending.Ended}
	if e.stream == (nowhere{}) {
		kept.ending = ending
	}
	e.kept, e.known[kept.uid] = append(e.kept, kept), true
	if data, err := bus.Encode(ending); err == nil && len(data) <= bus.MaxValueBytes {
		e.stream.Publish(state.Record{Kind: state.KindEnding, Key: kept.uid, Value: data})
	}
	for ; len(e.kept) > endingsKept; e.kept = e.kept[1:] {
		e.forget(e.kept[0].ended)
		delete(e.known, e.kept[0].uid)
		e.stream.Publish(state.Record{Kind: state.KindEnding, Key: e.kept[0].uid})
	}
}

func (e *endings) forget(ended time.Time) {
	e.forgotten.Store(new(alarms.Latest(*e.forgotten.Load(), ended)))
}

// stamp adds to a heartbeat what the counting of usage goes by. It has no time while endings may be missing that are yet to come.
func (e *endings) stamp(beat *state.WatcherHeartbeat) {
	if e.replays.Load() == 0 {
		beat.At, beat.PodsVersion = e.now().UTC(), ptr.Deref(e.version.Load(), "")
	}
	since := alarms.Earliest(beat.EndingsSince, ptr.Deref(e.recovered.Load(), time.Time{}))
	beat.EndingsSince = alarms.Latest(since, *e.forgotten.Load())
}

// before returns a sink of pods that tells of each one's end ahead of its tombstone.
func (e *endings) before(term context.Context, pods sink) sink { return endingsFirst{term, e, pods} }

type endingsFirst struct {
	// term bounds a replay, which must outlast its list: a sync request starts another.
	term    context.Context
	endings *endings
	sink
}

func (s endingsFirst) put(o object, arrived bool) {
	s.endings.see(o, false)
	s.endings.version.Store(new(o.GetResourceVersion()))
	s.sink.put(o, arrived)
}

func (s endingsFirst) remove(o object) {
	s.endings.see(o, true)
	s.endings.version.Store(new(o.GetResourceVersion()))
	s.sink.remove(o)
}

// replace publishes the finished pods last, oldest first. The view is not synced until then.
func (s endingsFirst) replace(ctx context.Context, from source) (string, error) {
	e := s.endings
	var listed []*cluster.Ending
	keepLatest := func() {
		slices.SortStableFunc(listed, func(a, b *cluster.Ending) int { return a.Ended.Compare(b.Ended) })
		if excess := len(listed) - endingsKept; excess > 0 {
			e.forget(listed[excess-1].Ended)
			listed = slices.Delete(listed, 0, excess)
		}
	}
	from.listed = func(o object) {
		if ending := trim.Ending(e.home, o.(*corev1.Pod), false, e.now()); ending != nil {
			if listed = append(listed, ending); len(listed) == 2*endingsKept {
				keepLatest()
			}
		}
	}
	version, err := s.sink.replace(ctx, from)
	keepLatest()
	for page := range slices.Chunk(listed, pageSize) {
		for _, ending := range page {
			e.publish(ending)
		}
		_ = e.stream.Drain(ctx) // It fails only once the term is over.
	}
	if err == nil {
		e.goOnFrom(s.term, from, version)
	}
	return version, err
}
