// Package watcher is the one service that lists and watches Kubernetes. It publishes trimmed
// objects and the validated configuration to STATE, with a marker that says when they are whole.
package watcher

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

// Service describes the watcher.
func Service() service.Definition {
	inherit := []state.Kind{state.KindConfig, state.KindProblems}
	for _, kind := range kinds {
		inherit = append(inherit, kind.record)
	}
	for _, kind := range discoverables {
		inherit = append(inherit, kind.record)
	}
	return service.Definition{
		Name:            state.Watcher,
		Summary:         "Publish the cluster and the configuration to the other services",
		Port:            8471,
		ReadsKubernetes: true,
		Reads:           []state.Kind{state.KindSyncRequest},
		Inherit:         inherit,
		Note:            note,
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics := newMetrics(registerer)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				client, err := dynamic.NewForConfig(term.Kube.Config)
				if err != nil {
					return nil, err
				}
				env := environment{
					stream: term, mayWrite: term.MayWrite, kube: term.Kube, namespace: term.Namespace,
					log: term.Log, tracer: term.Tracer, metrics: metrics,
				}
				inherited := term.TakeInherited()
				w := newWorker(ctx, env, inherited)
				w.discover(env, client, inherited)
				return w, nil
			}
		},
	}
}

func note(kind state.Kind, data service.Encoded) any {
	if kind == state.KindConfig {
		return noteConfig(data)
	}
	return noteOffset(kind, data)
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
}

// worker only starts and stops the feeds, each of which publishes from its own goroutine.
type worker struct {
	ctx       context.Context
	metrics   *metrics
	heartbeat *heartbeat
	arrivals  *arrivals
	problems  *problems
	pods      *feed
	// tasks are started by the first Step.
	tasks   []func(context.Context)
	running sync.WaitGroup
}

func newWorker(ctx context.Context, env environment, inherited []service.Inherited) *worker {
	w := &worker{
		ctx: ctx, metrics: env.metrics,
		heartbeat: newHeartbeat(env.stream, time.Now),
		arrivals:  newArrivals(time.Now, env.tracer),
	}
	w.problems = newProblems(env.stream, w.heartbeat.synced)
	lastGood := newLastGood(env)
	configuration := newConfiguration(env, w.heartbeat, lastGood, w.problems, kube.NewEvents(ctx, env.kube, "tidemark-watcher", env.log))
	w.tasks = append(w.tasks, w.heartbeat.run, lastGood.run, w.problems.run,
		newFeed(env, "configmaps", configSource(env), configuration, w.heartbeat).run)

	observers := map[state.Kind]observer{state.KindPod: w.arrivals, state.KindNamespace: newNamespaceCheck(env.log)}
	stores := map[state.Kind]*store{}
	for _, kind := range kinds {
		if kind.atHome != nil {
			kind.atHome(&kind, env.namespace)
		}
		store := newStore(env, kind)
		store.observer, store.problems = observers[kind.record], w.problems
		feed := newFeed(env, kind.resource, kind.source(env.kube), store, w.heartbeat)
		if kind.record == state.KindPod {
			w.pods = feed
		}
		stores[kind.record] = store
		w.tasks = append(w.tasks, feed.run)
	}
	for _, record := range inherited {
		if record.Kind == state.KindConfig {
			configuration.published = record.Digest
			configuration.inherited, _ = record.Note.(*corev1.ConfigMap)
		} else if record.Kind == state.KindProblems {
			w.problems.published = record.Digest
		} else if store := stores[record.Kind]; store != nil {
			store.inherit(record.Key, record.Digest)
		}
		if offset, has := record.Note.(time.Duration); has {
			w.arrivals.offsets[record.Key] = offset
		}
	}
	return w
}

func (w *worker) Apply(record state.Record) {
	if request := state.ValueOf[state.SyncRequest](record); request != nil {
		w.pods.request(request.ID)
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

// Close leaves an unsynced marker, since each feed reports that it is down as it stops.
func (w *worker) Close() {
	w.running.Wait()
	w.metrics.reset()
}
