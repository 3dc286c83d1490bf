package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	// Every sample of the last hour is kept, and one a minute before that.
	detailedFor, detailedStep = time.Hour, 5 * time.Second
	maxSamples                = int(week/time.Minute + detailedFor/detailedStep)
	// thinEvery is how many samples may come between two thinnings.
	thinEvery = 500
)

// history is what the API keeps of CAPACITY. Events may repeat, and come out of order.
type history struct {
	mutex sync.RWMutex
	// samples is ordered oldest first.
	samples   []api.Sample
	unthinned int

	culls       recent[api.Cull]
	preemptions recent[api.Preemption]
}

func (h *history) run(ctx context.Context, server bus.Server, log *slog.Logger) {
	options := consumer.Options{
		Names:   []schemas.Name{schemas.NameUsageSampled, schemas.NameNotebookCulled, schemas.NameAskPreempted},
		OnError: func(err error) { log.Debug("reading the history of usage, culls and preemptions", "error", err) },
		NATS:    server.Options("tidemark-api"),
	}
	service.Retry(ctx, reconnects, time.Minute, func() {
		err := consumer.Subscribe(ctx, server.URL, options, func(_ context.Context, event consumer.Event) error {
			h.take(event.Event)
			return nil
		})
		if err != nil {
			options.OnError(err)
		}
	})
}

func (h *history) take(event schemas.Event[schemas.Data]) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	switch data := event.Data.(type) {
	case schemas.UsageSampled:
		at, known := h.find(event.Time)
		if known {
			return
		}
		// Cores change seldom, so most samples share one map.
		if at > 0 && maps.Equal(h.samples[at-1].Cores, data.Cores) {
			data.Cores = h.samples[at-1].Cores
		}
		h.samples = slices.Insert(h.samples, at, api.Sample{Time: event.Time, UsageSampled: data})
		h.unthinned++
		if h.unthinned == thinEvery {
			h.thin(event.Time)
		}
	case schemas.NotebookCulled:
		h.culls.add(event.ID, event.Time, api.Cull{Time: event.Time, NotebookCulled: data})
	case schemas.AskPreempted:
		// Giving way is what a placeholder is for.
		if !data.Placeholder {
			h.preemptions.add(event.ID, event.Time, api.Preemption{Time: event.Time, AskPreempted: data})
		}
	}
}

func (h *history) find(t time.Time) (int, bool) {
	return slices.BinarySearchFunc(h.samples, t, func(sample api.Sample, t time.Time) int { return sample.Time.Compare(t) })
}

func (h *history) thin(now time.Time) {
	recent, _ := h.find(now.Add(-detailedFor))
	kept := append(lastOfEach(time.Minute, h.samples[:recent]), h.samples[recent:]...)
	h.samples, h.unthinned = kept[max(0, len(kept)-maxSamples):], 0
}

// lastOfEach copies the last sample of each step.
func lastOfEach(step time.Duration, samples []api.Sample) []api.Sample {
	kept := []api.Sample{}
	for i, sample := range samples {
		if i+1 == len(samples) || !samples[i+1].Time.Truncate(step).Equal(sample.Time.Truncate(step)) {
			kept = append(kept, sample)
		}
	}
	return kept
}

// usage answers with at most about 1,500 samples, whatever the span.
func (h *history) usage(now time.Time, span time.Duration) (usage api.Usage) {
	step := 10 * time.Minute
	if span <= detailedFor {
		step = detailedStep
	} else if span <= 24*time.Hour {
		step = time.Minute
	}
	h.mutex.RLock()
	from, _ := h.find(now.Add(-span))
	usage.Items = lastOfEach(step, h.samples[from:])
	h.mutex.RUnlock()
	types := map[string]float64{}
	for _, sample := range usage.Items {
		maps.Copy(types, sample.Cores)
	}
	usage.InstanceTypes = append([]string{}, slices.Sorted(maps.Keys(types))...)
	usage.Total, usage.StepSeconds = len(usage.Items), int(step/time.Second)
	return usage
}

func (s *API) usage(request *http.Request) (any, error) {
	query, err := parameters(request, "since")
	if err != nil {
		return nil, err
	}
	span, err := time.ParseDuration(cmp.Or(query.Get("since"), "24h"))
	if err != nil || span <= 0 || span > week {
		return nil, errors.New("since must be a duration such as 90m, of up to 168h")
	}
	usage := s.history.usage(time.Now(), span)
	usage.View = s.View()
	return usage, nil
}

func (s *API) culls(request *http.Request) (any, error) {
	return s.history.culls.list(request, s.View())
}

func (s *API) preemptions(request *http.Request) (any, error) {
	return s.history.preemptions.list(request, s.View())
}
