package culler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/jupyterhub"
	"github.com/tidemark-dev/tidemark/services/idle-culler/kubeflow"
	"github.com/tidemark-dev/tidemark/services/idle-culler/passes"
	"github.com/tidemark-dev/tidemark/services/idle-culler/podmetrics"
)

// start runs a runner for each source, and buries the records of sources that are gone.
func (w *worker) start() {
	var runners []passes.Options
	for _, hub := range w.settings.Hubs {
		runners = append(runners, w.hubOptions(hub))
	}
	if notebooks := w.settings.Notebooks; notebooks != nil {
		options := w.optionsOf(state.NotebooksSource, notebooks.CullPolicy, culling.Removal{})
		options.Platform, options.CPU = kubeflow.New(w.view, w.term.Kube.Dynamic), w.sampler(&notebooks.CullPolicy, "", "notebook-name")
		runners = append(runners, options)
	}
	for _, record := range w.inherited {
		if !slices.ContainsFunc(runners, func(options passes.Options) bool { return options.Source.Adopt(record) }) {
			w.term.Publish(state.Record{Kind: record.Kind, Key: record.Key})
		}
	}
	w.inherited = nil
	if len(runners) > 0 {
		w.events = kube.NewEvents(w.ctx, w.term.Kube, cluster.SchedulerName, w.term.Log)
	}
	for _, options := range runners {
		w.runners.Go(func() {
			// As on the worker's own goroutine, a panic ends one term and not every service.
			defer func() {
				if cause := recover(); cause != nil {
					w.term.Fail(fmt.Errorf("a pass panicked: %v", cause))
				}
			}()
			passes.New(options).Run(w.ctx)
		})
	}
}

func (w *worker) hubOptions(settings config.Hub) passes.Options {
	options, hubOptions := w.optionsOf(settings.URL, settings.CullPolicy, culling.RemovalOf(&settings)), jupyterhub.Options{Hub: settings}
	if settings.Namespace != "" {
		hubOptions.Join = func(server *culling.Server) { w.view.Join(settings.Namespace, server) }
		options.CPU = w.sampler(&settings.CullPolicy, settings.Namespace, "")
	}
	hub := jupyterhub.New(hubOptions, options.Log)
	options.Platform, options.Accounts = hub, hub
	// A pod does not say whose it is, so where hubs share a namespace none is taken for forgotten.
	shared := slices.ContainsFunc(w.settings.Hubs, func(other config.Hub) bool { return other.Namespace == settings.Namespace && other.URL != settings.URL })
	options.Pods = func() []*cluster.Pod {
		if shared || !hub.ListsAll() {
			return nil
		}
		return w.view.HubPods(settings.Namespace)
	}
	return options
}

func (w *worker) optionsOf(name string, policy config.CullPolicy, removal culling.Removal) passes.Options {
	return passes.Options{
		Source: culling.NewSource(name, policy, removal), Policy: policy, Log: w.term.Log.With("source", name),
		Pressure: w.pressure, GPUs: w.gpuReader(&policy), MayAct: w.term.MayWrite, Emit: w.emit, Summarize: w.metrics.summarize,
	}
}

// sampler takes the namespace and the label selector that find a source's pods in the metrics API.
func (w *worker) sampler(policy *config.CullPolicy, namespace, selector string) func(context.Context) culling.CPU {
	if policy.CPUThreshold() == 0 {
		return nil
	}
	return func(ctx context.Context) culling.CPU {
		return podmetrics.Sample(ctx, w.term.Kube.CoreV1().RESTClient(), namespace, selector)
	}
}

func (w *worker) gpuReader(policy *config.CullPolicy) func(context.Context, time.Duration) culling.GPUs {
	if !policy.UsesGPUs() {
		return nil
	}
	reader := gpuuse.New(*w.settings.gpuUse)
	return func(ctx context.Context, span time.Duration) culling.GPUs {
		pods, err := reader.Sample(ctx, span)
		return culling.GPUs{Pods: pods, Err: err}
	}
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
