// Package signaler is the autoscale-signaler service: the shell that feeds packages signaling,
// pooling, warming and groupstatus, and carries out their writes.
package signaler

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/groupstatus"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/pooling"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
)

// Service describes the autoscale-signaler.
func Service() service.Definition {
	var pullSecrets []string
	var initImage string
	return service.Definition{
		Name:     state.Signaler,
		Summary:  "Tell the autoscaler which pending pods a new node would help",
		Port:     8474,
		AskField: state.KindSignal,
		Reads:    slices.Compact(slices.Sorted(slices.Values(slices.Concat(signaling.Reads, pooling.Reads, warming.Reads, groupstatus.Reads, []state.Kind{state.KindEnding})))),
		Flags: func(flags *pflag.FlagSet) {
			flags.StringSliceVar(&pullSecrets, "placeholder-pull-secrets", nil, "`NAMES` of the Secrets with which placeholders pull images, besides those of the default service account")
			flags.StringVar(&initImage, "placeholder-init-image", "", "Tidemark's own `IMAGE`, without which a placeholder that pulls images never shows as Ready")
		},
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics := newMetrics(registerer)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				return newWorker(ctx, term, metrics, pullSecrets, initImage), nil
			}
		},
	}
}

type worker struct {
	term    *service.Term
	metrics *metrics
	writes  *service.Writes
	events  *kube.Events

	signaler *signaling.Signaler
	patching *kube.Trouble

	podGroups *groupstatus.Reporter
	reporting *kube.Trouble

	pools          *pooling.Tracker
	bootTimes      keeper[pools.History]
	storingLessons *kube.Trouble

	warmer   *warming.Warmer
	arrivals keeper[forecast.Histories]
	pods     coreclient.PodInterface
	owner    *owner
	// problems has the last one that was logged for each buffer.
	problems map[string]string
}

func newWorker(ctx context.Context, term *service.Term, metrics *metrics, pullSecrets []string, initImage string) *worker {
	w := &worker{
		term: term, metrics: metrics, writes: service.NewWrites(term), events: kube.NewEvents(ctx, term.Kube, cluster.SchedulerName, term.Log),
		signaler: signaling.New(), patching: kube.NewTrouble(term.Log, "write the status of pods"),
		podGroups: groupstatus.New(), reporting: kube.NewTrouble(term.Log, "write the status of PodGroups"),
		pools: pooling.New(), storingLessons: kube.NewTrouble(term.Log, "keep what nodes have shown of their pools in the ConfigMap "+cluster.LessonsName),
		warmer: warming.New(term.Namespace), pods: term.Kube.CoreV1().Pods(term.Namespace), problems: map[string]string{},
		owner: &owner{configMaps: term.Kube.CoreV1().ConfigMaps(term.Namespace)},
	}
	w.bootTimes = keeper[pools.History]{name: pools.HistoryName, what: "boot times", read: pools.ReadHistory, current: w.pools.History, remember: w.pools.Remember}
	w.bootTimes.load(ctx, term, w.writes)
	w.arrivals = keeper[forecast.Histories]{name: forecast.ConfigMapName, what: "arrivals", read: forecast.Read, current: w.warmer.Histories, remember: w.warmer.Remember}
	w.arrivals.load(ctx, term, w.writes)
	w.warmer.SetPullSecrets(pullSecrets)
	w.warmer.SetInitImage(initImage)
	metrics.beginTerm()
	return w
}

func (w *worker) Apply(record state.Record) {
	w.signaler.Apply(record)
	w.pools.Apply(record)
	w.warmer.Apply(record)
	w.podGroups.Apply(record)
	w.metrics.follow(record)
	w.tellEnding(record)
}

func (w *worker) Step(now time.Time) time.Time {
	// The pools go first, since the others read them.
	return alarms.Earliest(w.stepPools(now), w.stepSignaler(now), w.stepBuffers(now), w.stepPodGroups(now))
}

func (w *worker) stepSignaler(now time.Time) (next time.Time) {
	w.signaler.SetSlicedPools(signaling.SlicedPoolsOf(w.pools.Catalog()))
	effects := w.signaler.Step(now)
	for _, patch := range effects.Patches {
		w.patch(patch)
	}
	w.publish(effects.Announcements, effects.Records)
	for _, notice := range effects.Notices {
		w.notify(notice.Notice, notice.Tenant)
	}
	for _, chapter := range effects.Chapters {
		w.term.Tell(chapter)
	}
	w.metrics.observe(effects)
	w.trace(effects)
	return effects.Next
}

func (w *worker) stepPools(now time.Time) (next time.Time) {
	effects := w.pools.Step(now)
	w.publish(effects.Announcements, effects.Records)
	for _, notice := range effects.Notices {
		w.notify(notice, w.signaler.TenantOf(notice.Pod))
	}
	if effects.Lessons != nil {
		w.storeLessons(effects.Lessons)
	}
	return alarms.Earliest(effects.Next, w.bootTimes.step(now, effects.Measured))
}

// publish announces first, since the records note what has been announced.
func (w *worker) publish(announcements []state.Announcement, records []state.Record) {
	w.term.Announce(announcements...)
	w.term.Publish(records...)
	w.metrics.follow(records...)
}

func (w *worker) notify(notice state.Notice, tenant fairqueue.Tenant) {
	w.events.Record(kube.Event{Object: kube.PodReference(notice.Pod), Warning: notice.Warning, Reason: notice.Reason, Message: notice.Message, Tenant: tenant})
}

func (w *worker) Ready() bool { return true }

func (w *worker) Close() {
	w.metrics.endTerm()
	w.writes.Close()
}
