package culler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
	"github.com/tidemark-dev/tidemark/services/idle-culler/kubeflow"
	"github.com/tidemark-dev/tidemark/services/idle-culler/podmetrics"
	"github.com/tidemark-dev/tidemark/services/idle-culler/sweep"
)

var errNoMetricsAPI = errors.New("the cluster has no metrics API")

// start runs a sweep for each source, and buries the records of sources that are gone.
func (w *worker) start() error {
	var sweeps []sweep.Options
	for _, hub := range w.settings.Hubs {
		sweeps = append(sweeps, w.hubSweep(hub))
	}
	if policy := w.settings.Notebooks; policy != nil {
		client, err := dynamic.NewForConfig(w.term.Kube.Config)
		if err != nil {
			return err
		}
		options := w.sweepOf(culling.NotebooksSource, *policy, "", "notebook-name")
		options.Platform = kubeflow.New(w.view, client)
		sweeps = append(sweeps, options)
	}
	for _, record := range w.inherited {
		if !slices.ContainsFunc(sweeps, func(options sweep.Options) bool { return options.Source.Adopt(record) }) {
			w.term.Publish(state.Record{Kind: record.Kind, Key: record.Key})
		}
	}
	w.inherited = nil
	if len(sweeps) > 0 {
		w.events = kube.NewEvents(w.ctx, w.term.Kube, cluster.SchedulerName, w.term.Log)
	}
	for _, options := range sweeps {
		w.sweeps.Go(func() {
			// As on the worker's own goroutine, a panic ends one term and not every service.
			defer func() {
				if cause := recover(); cause != nil {
					w.term.Fail(fmt.Errorf("a pass panicked: %v", cause))
				}
			}()
			sweep.New(options).Run(w.ctx)
		})
	}
	return nil
}

func (w *worker) hubSweep(settings config.Hub) sweep.Options {
	options, hubOptions := w.sweepOf(settings.URL, settings.CullPolicy, settings.Namespace, ""), jupyterhub.Options{Hub: settings}
	if settings.Namespace != "" {
		hubOptions.Join = func(server *culling.Server) { w.view.Join(settings.Namespace, server) }
	}
	hub := jupyterhub.New(hubOptions, options.Log)
	options.Platform = hub
	if settings.RemoveUsers {
		options.Tidy = func(ctx context.Context) error { return hub.RemoveUsers(ctx, false, w.term.MayWrite) }
	}
	return options
}

// sweepOf takes the namespace and the label selector that find the source's pods in the metrics API.
func (w *worker) sweepOf(name string, policy config.CullPolicy, namespace, selector string) sweep.Options {
	options := sweep.Options{
		Source: culling.NewSource(name, policy), Policy: policy, Log: w.term.Log.With("source", name),
		Pressure: w.pressure, MayAct: w.term.MayWrite, Emit: w.emit, Summarize: w.metrics.summarize,
	}
	if policy.BusyCPU > 0 {
		absence := telemetry.NewOutage(options.Log, "busyCpu cannot be applied", "the metrics API is there")
		options.CPU = func(ctx context.Context) culling.CPU {
			cpu := podmetrics.Sample(ctx, w.term.Kube.CoreV1().RESTClient(), namespace, selector)
			if cpu.Cores != nil {
				absence.Clear()
			} else if cpu.Err == nil {
				absence.Report(errNoMetricsAPI)
			}
			return cpu
		}
	}
	return options
}

func (w *worker) emit(effects culling.Effects) {
	w.term.Announce(effects.Announcements...)
	w.term.Publish(effects.Records...)
	for _, notice := range effects.Notices {
		w.events.Record(kube.Event{Object: kube.PodReference(notice.Pod), Warning: notice.Warning, Reason: notice.Reason, Message: notice.Message})
	}
	for _, announcement := range effects.Announcements {
		culled, is := announcement.Data.(schemas.NotebookCulled)
		if !is {
			continue
		}
		w.metrics.culled.WithLabelValues(culled.Source, string(culled.Cause)).Inc()
		if culled.Pod.UID != "" && w.term.Tracer.Enabled() {
			w.term.Tracer.Record(telemetry.Span{Pod: culled.Pod, User: culled.User, Name: "cull", Start: announcement.Time, Attributes: []attribute.KeyValue{
				attribute.String("tidemark.cause", string(culled.Cause)),
			}})
		}
	}
}
