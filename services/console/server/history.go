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
	maxCulls, defaultCulls = 1000, 100
	// Every sample of the last hour is kept, and one a minute before that.
	detailedFor, detailedStep = time.Hour, 5 * time.Second
	maxSamples                = int(week/time.Minute + detailedFor/detailedStep)
	// thinEvery is how many samples may come between two thinnings.
	thinEvery = 500
)

// history is what the API keeps of CAPACITY. Events may repeat, and come out of order.
type history struct {
	mutex sync.RWMutex
	// Both are ordered oldest first.
	samples   []api.Sample
	culls     []identifiedCull
	unthinned int
}

type identifiedCull struct {
	id string
	api.Cull
}

func (h *history) run(ctx context.Context, server bus.Server, log *slog.Logger) {
	options := consumer.Options{
		Names:   []schemas.Name{schemas.NameUsageSampled, schemas.NameNotebookCulled},
		OnError: func(err error) { log.Debug("reading the history of usage and culls", "error", err) },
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
		if slices.ContainsFunc(h.culls, func(cull identifiedCull) bool { return cull.id == event.ID }) {
			return
		}
		at, _ := slices.BinarySearchFunc(h.culls, event.Time, func(cull identifiedCull, t time.Time) int { return cull.Time.Compare(t) })
		h.culls = slices.Insert(h.culls, at, identifiedCull{event.ID, api.Cull{Time: event.Time, NotebookCulled: data}})
		h.culls = slices.Delete(h.culls, 0, max(0, len(h.culls)-maxCulls))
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
	query, queryErr := parameters(request, "limit")
	limit, limitErr := number(query, "limit", defaultCulls, 1, maxCulls)
	if err := cmp.Or(queryErr, limitErr); err != nil {
		return nil, err
	}
	list := api.List[api.Cull]{View: s.View(), Items: []api.Cull{}}
	s.history.mutex.RLock()
	list.Total = len(s.history.culls)
	for _, cull := range slices.Backward(s.history.culls[max(0, list.Total-limit):]) {
		list.Items = append(list.Items, cull.Cull)
	}
	s.history.mutex.RUnlock()
	return list, nil
}
