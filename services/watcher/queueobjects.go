package watcher

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/config/review"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	queuesTick = 250 * time.Millisecond
	// wholeList stands for an object's name where a list has found changes.
	wholeList = ""
	// queuesJudged is what the heartbeat waits for.
	queuesJudged = "Queues to be judged"
)

// access is what the API server last said of a custom resource.
type access int

const (
	unanswered access = iota
	readable
	undefined
	forbidden
)

// queueObjects is the sink of Queue objects. It joins them to the files that are in force, and publishes the configuration.
type queueObjects struct {
	kube      *kube.Client
	stream    stream
	log       *slog.Logger
	heartbeat *heartbeat
	problems  *problems
	figures   *figures
	lastGood  *lastGood
	statuses  *statuses

	mu sync.Mutex
	// files has a nil Config until there is one in force.
	files  config.Verdict
	access access
	live   map[string]*cluster.Queue
	edits  debounce
	// judged is replaced, and never changed. Until this term has compiled, it is what earlier ones left.
	judged    []state.QueueObject
	inForce   *config.Config
	compiled  bool
	records   *store
	published bus.Digest
	// namespaces is the revision of the namespaces that judged rests on.
	namespaces int
	// stored is the ConfigMap of the last good generations, or nil. unreadable is why it must be left alone.
	stored     *corev1.ConfigMap
	storedSeen bool
	unreadable error
	// everAccepted keeps a cluster without Queues from getting that ConfigMap.
	everAccepted bool
}

func newQueueObjects(env environment, beat *heartbeat, problems *problems, figures *figures) *queueObjects {
	q := &queueObjects{
		kube: env.kube, stream: env.stream, log: env.log, heartbeat: beat, problems: problems, figures: figures,
		lastGood: newLastGood(env, "the accepted Queues", queueobjects.LastGoodName, queueobjects.LastGoodFormat),
		records:  newStore(env, kind{record: state.KindQueueObject, resource: cluster.Queues.GroupResource().String()}),
		live:     map[string]*cluster.Queue{}, access: undefined,
	}
	q.statuses = newStatuses(env, cluster.Queues, q.wantedStatuses)
	if env.followsOwnAPI() {
		q.access = unanswered
		beat.expect(queuesJudged)
	}
	return q
}

func noteQueueObject(data bus.Encoded) any {
	var value state.QueueObject
	if json.Unmarshal(data, &value) != nil {
		return nil
	}
	return &value
}

func (q *queueObjects) inherit(key string, digest bus.Digest, note any) {
	q.records.inherit(key, digest)
	if value, sound := note.(*state.QueueObject); sound {
		q.judged = append(q.judged, *value)
	}
}

// seeStored takes in the ConfigMap of the last good generations, or nil. It is first called before setFiles.
func (q *queueObjects) seeStored(stored *corev1.ConfigMap) {
	q.mu.Lock()
	defer q.mu.Unlock()
	saved, err := queueobjects.ReadLastGood(stored)
	if err != nil {
		q.log.Error("the last good Queues cannot be read: " + err.Error())
	}
	q.stored, q.unreadable = stored, nil
	if errors.Is(err, config.ErrFormat) {
		q.unreadable = err
	}
	if !q.storedSeen {
		// What is on the stream was published before it was saved, so it is no older.
		q.judged = append(slices.DeleteFunc(saved, func(o state.QueueObject) bool {
			return slices.ContainsFunc(q.judged, func(inherited state.QueueObject) bool { return inherited.Name == o.Name })
		}), q.judged...)
	}
	q.storedSeen = true
	if q.compiled {
		q.report()
		q.save(false)
	}
}

// setFiles takes in the ConfigMap that is in force. Its edits are not put off.
func (q *queueObjects) setFiles(verdict config.Verdict) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.files = verdict
	q.compile()
}

func (q *queueObjects) replace(ctx context.Context, from source) (string, error) {
	live := map[string]*cluster.Queue{}
	version, err := from.list(ctx, func(page []object) error {
		for _, o := range page {
			live[o.GetName()] = trim.Queue(o.(*unstructured.Unstructured))
			q.statuses.see(o.(*unstructured.Unstructured))
		}
		return nil
	})
	if err == nil {
		q.setAll(readable, live)
	}
	return version, err
}

func (q *queueObjects) withdraw(ctx context.Context, refusal error) {
	now := undefined
	if apierrors.IsForbidden(refusal) {
		// If discovery fails too, it is asked again at the next look.
		if served, _ := q.kube.Serves(ctx, cluster.Queues); served {
			now = forbidden
		}
	}
	q.setAll(now, map[string]*cluster.Queue{})
}

func (q *queueObjects) setAll(now access, live map[string]*cluster.Queue) {
	q.statuses.keepOnly(func(name string) bool { return live[name] != nil })
	q.mu.Lock()
	defer q.mu.Unlock()
	changed := now != q.access || !maps.EqualFunc(live, q.live, queueobjects.Same)
	q.access, q.live = now, live
	if !q.compiled {
		q.compile()
	} else if changed {
		q.edits.note(wholeList, time.Now())
	}
}

func (q *queueObjects) put(o object, _ bool) {
	queue := trim.Queue(o.(*unstructured.Unstructured))
	q.statuses.see(o.(*unstructured.Unstructured))
	q.mu.Lock()
	defer q.mu.Unlock()
	if !queueobjects.Same(queue, q.live[queue.Name]) {
		q.live[queue.Name] = queue
		q.edits.note(queue.Name, time.Now())
	}
}

func (q *queueObjects) remove(o object) {
	q.statuses.forget(o.GetName())
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.live, o.GetName())
	q.edits.note(o.GetName(), time.Now())
}

func (q *queueObjects) tick() {
	q.mu.Lock()
	defer q.mu.Unlock()
	nameTaken := func(o state.QueueObject) bool { return o.Reason == state.QueueNameTaken }
	switch now := time.Now(); {
	case !q.compiled || q.edits.due(now):
		q.compile()
	case q.edits.pending() || !q.edits.rested(now):
	case slices.ContainsFunc(q.judged, nameTaken) && q.problems.namespacesRevision() != q.namespaces:
		q.compile()
	}
}

func (q *queueObjects) compile() {
	// A new object must not take the name of a namespace that is yet to be listed.
	if q.access == unanswered || len(q.live) > 0 && !q.compiled && !q.heartbeat.isUp("namespaces") {
		return
	}
	defer q.heartbeat.up(queuesJudged)
	if q.files.Config == nil {
		return
	}
	var namespaces []*cluster.Namespace
	namespaces, q.namespaces = q.problems.seenNamespaces()
	result := queueobjects.Compile(q.files.Config, queueobjects.Join(q.judged, slices.Collect(maps.Values(q.live))), namespaces)
	record := queueobjects.Publish(q.files.Queues, q.files.Settings, result.Declared)
	data, _ := bus.Encode(record) // Text, bytes and numbers always encode.
	if digest := data.Digest(); digest != q.published {
		q.published = digest
		q.stream.Publish(state.Record{Kind: state.KindConfig, Key: state.Only, Value: data})
		if len(result.Objects)+len(q.judged) > 0 {
			q.log.Info("Queues in force", "count", len(result.Declared), "version", record.Version)
		}
	}
	q.judged, q.inForce, q.compiled = result.Objects, result.Config, true
	q.edits.settle(time.Now())
	q.publishVerdicts()
	q.problems.setDeclared(result.Declared)
	q.report()
	q.save(true)
	q.statuses.outdated.Store(true)
}

func (q *queueObjects) publishVerdicts() {
	gone := maps.Clone(q.records.entries)
	for i, o := range q.judged {
		before := q.records.entries[o.Name].digest
		delete(gone, o.Name)
		q.records.putValue(o.Name, o.Name, &q.judged[i], false)
		if o.Live != nil && o.Reason != state.QueueAccepted && q.records.entries[o.Name].digest != before {
			q.log.Warn("a Queue is refused: "+o.Message, "queue", o.Name)
		}
	}
	for name := range gone {
		q.records.delete(name)
	}
}

func (q *queueObjects) report() {
	var found []state.Problem
	fail := func(message, fix string) {
		found = append(found, state.Problem{Code: state.ProblemQueuesUnreadable, Message: message, Fix: fix, Failing: true})
	}
	switch {
	case q.access == readable:
		found = review.QueueObjects(q.judged)
	case q.access == forbidden:
		fail("The watcher may not read Queue objects, so only those that it accepted before are in force", "let its role list and watch them, as the chart's does")
	case len(q.judged) > 0:
		fail("The definition of Queue is gone, and the queues that it had stay in force", "put it back with: tidemark crds | kubectl apply -f -")
	}
	if q.unreadable != nil {
		fail("No last good Queue is kept: "+q.unreadable.Error(), "upgrade Tidemark, or delete that ConfigMap")
	}
	q.problems.setOfQueues(found)
}

// save is given true after a compilation: even if the copy has its result, a write of an earlier one may be under way.
func (q *queueObjects) save(always bool) {
	wanted := queueobjects.LastGood(q.judged)
	q.everAccepted = q.everAccepted || q.stored != nil || slices.ContainsFunc(q.judged, func(o state.QueueObject) bool { return o.LastGood != nil })
	if q.everAccepted && q.unreadable == nil && (always || !q.lastGood.isCopy(q.stored, wanted)) {
		q.lastGood.save(wanted)
	}
}
