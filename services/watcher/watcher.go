// Package watcher is the one service that lists and watches Kubernetes. It publishes trimmed
// objects and the validated configuration to STATE, with a heartbeat that says when they are whole.
package watcher

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

// Service describes the watcher.
func Service() service.Definition {
	return service.Definition{
		Name:            state.Watcher,
		Summary:         "Publish the cluster and the configuration to the other services",
		Port:            8471,
		ReadsKubernetes: true,
		Reads:           []state.Kind{state.KindSyncRequest, state.KindWatcherHeartbeat, state.KindQueue, state.KindBufferStatus, state.KindAccountantHeartbeat},
		Inherit:         slices.DeleteFunc(state.Watcher.Kinds(), func(kind state.Kind) bool { return kind == state.KindWatcherHeartbeat }),
		Note:            note,
		Prepare:         newStandby,
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics, podsVersion := newMetrics(registerer), new(atomic.Pointer[string])
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				env := environment{
					stream: term, mayWrite: term.MayWrite, kube: term.Kube, namespace: term.Namespace,
					log: term.Log, tracer: term.Tracer, metrics: metrics, podsVersion: podsVersion, readHead: term.Ledger.Head,
				}
				env.standby, _ = term.Prepared.(*standby)
				return newWorker(ctx, env, optionalKinds(term.Kube, term.Kube.Dynamic), term.TakeInherited()), nil
			}
		},
	}
}

func note(kind state.Kind, data bus.Encoded) any {
	switch kind {
	case state.KindConfig:
		return noteConfig(data)
	case state.KindCalendar:
		return noteCalendar(data)
	case state.KindQueueObject:
		return noteQueueObject(data)
	case state.KindEnding:
		return noteEnding(data)
	default:
		return noteRefinement(kind, data)
	}
}

// stream is the part of a service.Term that the watcher publishes through.
type stream interface {
	Publish(records ...state.Record)
	Drain(ctx context.Context) error
}

// environment is what one term gives the watcher.
type environment struct {
	stream    stream
	mayWrite  func() bool
	kube      *kube.Client
	namespace string
	log       *slog.Logger
	tracer    *telemetry.Tracer
	metrics   *metrics
	// These may be nil. podsVersion is kept from term to term.
	readHead      func(context.Context) (ledger.Head, error)
	podsVersion   *atomic.Pointer[string]
	feedTransport http.RoundTripper
	// standby is nil unless the term follows a spell as one.
	standby *standby
}

// followsOwnAPI is false for a client that has only the built-in resources.
func (env environment) followsOwnAPI() bool { return env.kube.Dynamic != nil }

// worker only starts and stops the feeds, each of which publishes from its own goroutine.
type worker struct {
	ctx       context.Context
	metrics   *metrics
	heartbeat *heartbeat
	arrivals  *arrivals
	problems  *problems
	figures   *figures
	queues    *queueObjects
	warm      *warmObjects
	pods      *feed
	devices   *deviceFeeds
	// answered is the sync request that an earlier term answered.
	answered string
	// tasks are started by the first Step.
	tasks   []func(context.Context)
	running sync.WaitGroup
}

func newWorker(ctx context.Context, env environment, optional []kind, inherited []service.Inherited) *worker {
	w := &worker{
		ctx: ctx, metrics: env.metrics,
		heartbeat: newHeartbeat(env.stream, time.Now),
		figures:   newFigures(),
		arrivals:  newArrivals(time.Now, env.tracer),
	}
	w.problems = newProblems(env.stream, w.heartbeat.synced)
	lastGood, calendars := newLastGood(env, "the configuration", config.LastGoodName, config.LastGoodFormat), newCalendars(env, w.problems)
	w.queues, w.warm = newQueueObjects(env, w.heartbeat, w.problems, w.figures), newWarmObjects(env, newStore(env, warmObjectKind), w.figures)
	if env.followsOwnAPI() {
		w.tasks = ownTasks(env, w.queues, w.warm, w.heartbeat)
	}
	configuration := newConfiguration(env, w.heartbeat, lastGood, calendars, w.queues, w.warm.migration, kube.NewEvents(ctx, env.kube, "tidemark-watcher", env.log))
	// One list of the whole namespace shows the ConfigMap and its last good copy together.
	configMaps := sourceOf(env.kube.CoreV1().ConfigMaps(env.namespace), selector{})
	w.tasks = append(w.tasks, every(heartbeatInterval, w.heartbeat.beat), every(reviewInterval, w.problems.reviewIfOutdated),
		lastGood.run, calendars.run, calendars.copies.run, newFeed(env, "configmaps", configMaps, configuration, w.heartbeat).run)

	endings := newEndings(env.stream, env.namespace, env.kube.Now, env.podsVersion)
	w.heartbeat.endings, endings.readHead = endings, env.readHead
	stores := map[state.Kind]*store{state.KindWarmObject: w.warm.store}
	storeOf := func(kind kind) *store {
		store := newStore(env, kind)
		store.problems, stores[kind.record] = w.problems, store
		return store
	}
	for _, kind := range requiredKinds(env.kube, env.namespace) {
		store := storeOf(kind)
		feed := newFeed(env, kind.resource, kind.sources[0], store, w.heartbeat)
		if kind.record == state.KindPod {
			w.pods, store.observer, feed.sink = feed, w.arrivals, endings.before(ctx, store)
			w.heartbeat.expectAnswers(kind.resource)
		}
		w.tasks = append(w.tasks, func(ctx context.Context) {
			if shadow := env.standby.shadowOf(kind.record); shadow != nil {
				feed.succeed(ctx, shadow, store)
				if kind.record == state.KindPod {
					endings.adopt(env.standby.endings)
				}
				if kind.record == state.KindPod && feed.whole {
					endings.goOnFrom(ctx, feed.source, feed.reached)
				}
			}
			feed.run(ctx)
		})
	}
	var devices []*store
	for _, kind := range deviceKinds(env.kube) {
		devices = append(devices, storeOf(kind))
	}
	w.devices = newDeviceFeeds(env, devices, w.heartbeat, w.problems)
	w.tasks = append(w.tasks, w.devices.run)
	for _, kind := range optional {
		w.tasks = append(w.tasks, newOptionalFeed(env, storeOf(kind), w.heartbeat).run)
	}
	for _, record := range inherited {
		switch store := stores[record.Kind]; {
		case store != nil:
			store.inherit(record.Key, record.Digest)
		case record.Kind == state.KindEnding:
			endings.inherit(record.Key, record.Note)
		case record.Kind == state.KindConfig:
			w.queues.published = record.Digest
			configuration.inherited, _ = record.Note.(*corev1.ConfigMap)
		case record.Kind == state.KindQueueObject:
			w.queues.inherit(record.Key, record.Digest, record.Note)
		case record.Kind == state.KindCalendar:
			calendars.inherit(record.Key, record.Digest, record.Note)
		case record.Kind == state.KindProblems:
			w.problems.published = record.Digest
		}
		if refined, has := record.Note.(refinement); has {
			w.arrivals.offsets[record.Key], stores[state.KindPod].unrefined[record.Key] = refined.offset, refined.unrefined
		}
	}
	calendars.addFilesTo(configuration.inherited)
	return w
}

// every returns a task that calls f after each interval.
func every(interval time.Duration, f func()) func(context.Context) {
	return func(ctx context.Context) {
		_ = wait.PollUntilContextCancel(ctx, interval, false, func(context.Context) (bool, error) {
			f()
			return false, nil
		}) // It ends only with ctx.
	}
}

// spawn runs a task until ctx ends or stop is called, which waits for it.
func spawn(ctx context.Context, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (w *worker) Apply(record state.Record) {
	w.figures.apply(record)
	switch value := record.Value.(type) {
	case *state.QueueStatus:
		w.queues.statuses.outdated.Store(true)
	case *state.BufferStatus:
		w.warm.statuses.outdated.Store(true)
	case *state.WatcherHeartbeat: // the last term's
		w.answered = value.Answered
		if value.PodsVersion != "" {
			w.heartbeat.endings.version.Store(&value.PodsVersion)
			w.heartbeat.endings.readHead = nil
		}
		w.heartbeat.inherit(value)
	case *state.SyncRequest:
		if value.ID != w.answered {
			w.devices.request(value.ID)
			w.pods.request(value.ID)
		}
	}
}

// Step first runs after any standing sync request was applied, so the first list answers it.
func (w *worker) Step(time.Time) time.Time {
	for _, task := range w.tasks {
		w.running.Go(func() { task(w.ctx) })
	}
	w.tasks = nil
	return time.Time{}
}

func (w *worker) Ready() bool { return w.heartbeat.synced() }

func (w *worker) Awaits() string { return w.heartbeat.awaited() }

// Close leaves an unsynced heartbeat, since each feed reports that it is down as it stops.
func (w *worker) Close() {
	w.running.Wait()
	w.metrics.reset()
}
