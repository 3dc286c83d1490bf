// Package signaler is the autoscale-signaler service: the shell that feeds package signaling
// and writes its conditions to pods.
package signaler

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/pooling"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
)

// Service describes the autoscale-signaler.
func Service() service.Definition {
	var pullSecrets []string
	return service.Definition{
		Name:     state.Signaler,
		Summary:  "Tell the autoscaler which pending pods a new node would help",
		Port:     8474,
		AskField: state.KindSignal,
		Reads:    slices.Compact(slices.Sorted(slices.Values(slices.Concat(signaling.Reads, pooling.Reads, warming.Reads)))),
		Flags: func(flags *pflag.FlagSet) {
			flags.StringSliceVar(&pullSecrets, "placeholder-pull-secrets", nil, "`NAMES` of the Secrets with which placeholders pull images, besides those of the default service account")
		},
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics := newMetrics(registerer)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				w := &worker{
					term: term, metrics: metrics, signaler: signaling.New(), writes: service.NewWrites(term),
					events:   kube.NewEvents(ctx, term.Kube, cluster.SchedulerName, term.Log),
					patching: kube.NewTrouble(term.Log, "write the status of pods"),
				}
				w.pools = newPoolShell(ctx, term, w.writes, w.events, metrics.gauges)
				w.buffers = newBufferShell(ctx, term, w.writes, metrics.gauges)
				w.buffers.SetPullSecrets(pullSecrets)
				metrics.beginTerm()
				return w, nil
			}
		},
	}
}

type worker struct {
	term     *service.Term
	metrics  *metrics
	signaler *signaling.Signaler
	pools    *poolShell
	buffers  *bufferShell
	writes   *service.Writes
	events   *kube.Events
	patching *kube.Trouble
}

func (w *worker) Apply(record state.Record) {
	w.signaler.Apply(record)
	w.pools.Apply(record)
	w.buffers.Apply(record)
	w.metrics.follow(record)
}

func (w *worker) Step(now time.Time) time.Time {
	effects := w.signaler.Step(now)
	for _, patch := range effects.Patches {
		w.patch(patch)
	}
	w.term.Announce(effects.Announcements...)
	w.term.Publish(effects.Records...)
	for _, notice := range effects.Notices {
		w.events.Record(kube.Event{Object: kube.PodReference(notice.Pod), Warning: notice.Warning, Reason: notice.Reason, Message: notice.Message})
	}
	w.metrics.observe(effects)
	w.trace(effects)
	poolsNext := w.pools.step(now)
	return alarms.Earliest(effects.Next, poolsNext, w.buffers.step(now, warming.PoolsOf(w.pools.Catalog(), w.pools.BootTime)))
}

func (w *worker) Ready() bool { return true }

func (w *worker) Close() {
	w.metrics.endTerm()
	w.writes.Close()
}
