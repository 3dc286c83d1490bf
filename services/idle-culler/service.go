// Package culler is the idle-culler service: the shell that runs a runner for each hub and for the
// Notebook objects, and publishes what they find.
package culler

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
	"github.com/tidemark-dev/tidemark/services/idle-culler/passes"
	"github.com/tidemark-dev/tidemark/services/idle-culler/pressure"
)

// Service describes the idle-culler.
func Service() service.Definition {
	return service.Definition{
		Name:    state.Culler,
		Summary: "Stop idle notebook servers",
		Port:    8475,
		Reads:   []state.Kind{state.KindConfig, state.KindServer, state.KindCullSource, state.KindLastUse},
		New: func(registerer prometheus.Registerer) service.StartFunc {
			metrics, next := newMetrics(registerer), new(settings)
			return func(ctx context.Context, term *service.Term) (service.Worker, error) {
				w := &worker{ctx: ctx, term: term, metrics: metrics, settings: *next, next: next, view: &sharedView{view: culling.NewView(next.Notebooks)}}
				if slices.ContainsFunc(w.settings.Policies(), (*config.CullPolicy).UsesPressure) {
					w.pressure = passes.NewPressure(pressure.New())
				}
				return w, nil
			}
		},
	}
}

// worker serves one culling configuration. Another ends the term, which halts any pass at once and
// lets the next term read only what it needs: with no culling, that is no pods.
type worker struct {
	ctx     context.Context
	term    *service.Term
	metrics *metrics
	// settings is this term's, and next is where the following term finds its own.
	settings settings
	next     *settings
	// current is true while settings is what the stream says.
	current bool

	inherited []state.Record
	view      *sharedView
	pressure  *passes.Pressure
	events    *kube.Events
	started   bool
	runners   sync.WaitGroup
}

// settings is the part of the configuration that a term serves.
type settings struct {
	config.Culling
	// gpuUse is nil unless a policy needs it.
	gpuUse *config.GPUUse
}

func (w *worker) Reads() []state.Kind {
	kinds := []state.Kind{state.KindConfig}
	if w.settings.Notebooks != nil {
		kinds = append(kinds, state.KindNotebook)
	} else if !slices.ContainsFunc(w.settings.Hubs, func(hub config.Hub) bool { return hub.Namespace != "" }) {
		return kinds
	}
	if w.pressure != nil {
		return append(kinds, pressure.Reads...)
	}
	if w.settings.Notebooks != nil && len(w.settings.Notebooks.NodeSelector) > 0 {
		kinds = append(kinds, state.KindNode)
	}
	if slices.ContainsFunc(w.settings.Policies(), asksAfterGPUs) {
		kinds = append(kinds, devices.Reads...)
	}
	return append(kinds, state.KindPod, state.KindCharge)
}

func asksAfterGPUs(policy *config.CullPolicy) bool {
	return policy.UsesGPUs() || slices.ContainsFunc(policy.Overrides, func(o config.CullOverride) bool { return o.GPU != nil })
}

func (w *worker) Apply(record state.Record) {
	if record.Kind.Publisher() == state.Culler {
		if record.Value != nil {
			w.inherited = append(w.inherited, record)
		}
		return
	}
	if record.Kind == state.KindConfig {
		w.configure(state.ValueOf[state.Config](record))
	}
	w.view.Apply(record)
	if w.pressure != nil {
		w.pressure.Apply(record)
	}
}

func (w *worker) configure(published *state.Config) {
	if published == nil {
		return
	}
	var wanted settings
	if parsed, problems := config.ParsePublished(published); parsed != nil {
		wanted.Culling = parsed.Settings.Culling
		if slices.ContainsFunc(wanted.Policies(), (*config.CullPolicy).UsesGPUs) {
			wanted.gpuUse = parsed.Settings.GPUUse
		}
		w.view.Configure(parsed)
	} else {
		// A newer watcher has accepted it, and it may spare what the old one did not.
		w.term.Log.Warn("this release cannot read the configuration, so nothing is culled", "problems", problems.String())
	}
	w.current = reflect.DeepEqual(wanted, w.settings)
	if !w.current {
		*w.next = wanted
		w.term.Fail(service.ErrStartOver)
	}
}

func (w *worker) Step(time.Time) time.Time {
	if w.current && !w.started {
		w.started = true
		w.start()
	}
	return time.Time{}
}

func (w *worker) Ready() bool { return w.started }

func (w *worker) Awaits() string { return "the configuration" }

func (w *worker) Close() {
	w.runners.Wait()
	w.metrics.forget()
}
