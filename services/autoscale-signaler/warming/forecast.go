package warming

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
)

// forecastEvery is how often a forecast is made. Each looks that much further than the lead.
const forecastEvery = time.Minute

// Forecasts reports whether any buffer has a forecast.
func (w *Warmer) Forecasts() bool { return len(w.forecasting) > 0 }

// Histories returns a copy of the arrivals that were seen or remembered.
func (w *Warmer) Histories() forecast.Histories { return w.histories.Merge(nil) }

// Remember takes in histories that were stored.
func (w *Warmer) Remember(stored forecast.Histories) {
	w.histories = w.histories.Merge(stored)
	for b := range w.forecasting {
		w.touch(b.name).forecastAt = time.Time{}
	}
}

// noteSeated keeps a pod that has just got its node. Those that a new term finds are old news.
func (w *Warmer) noteSeated(uid string, before, after *realPod) {
	if w.Forecasts() && after.node != "" && (before == nil || before.node == "") {
		w.seated = append(w.seated, seatedPod{uid, after})
	}
}

type seatedPod struct {
	uid string
	*realPod
}

// learn counts people by when they asked, and only once they have a node, which shows whose seat they took.
// A pod that would fill the seats of several buffers counts for the largest.
func (w *Warmer) learn() {
	if !w.Forecasts() {
		return
	}
	uncounted := w.seated
	for _, b := range slices.SortedFunc(maps.Keys(w.forecasting), largestSeatFirst) {
		history := w.histories[b.name]
		w.effects.Learned = history.Watch(w.now) || w.effects.Learned
		uncounted = slices.DeleteFunc(uncounted, func(pod seatedPod) bool {
			takes := w.takesSeat(b.seat, pod.uid, pod.realPod)
			if takes {
				history.Arrive(pod.created)
				w.effects.Learned = true
			}
			return takes
		})
		w.histories[b.name] = history
	}
	w.seated = nil
}

func largestSeatFirst(a, b *buffer) int {
	x, y := a.seat.size(), b.seat.size()
	return cmp.Or(
		cmp.Compare(y.Accelerators(), x.Accelerators()), cmp.Compare(y.Devices(), x.Devices()), cmp.Compare(y.Get(resources.CPU), x.Get(resources.CPU)),
		cmp.Compare(y.Get(resources.Memory), x.Get(resources.Memory)), cmp.Compare(len(b.seat.queue), len(a.seat.queue)), cmp.Compare(a.name, b.name),
	)
}

// updateForecast sets the buffer's spare seats.
func (w *Warmer) updateForecast(b *buffer) {
	if b.config == nil || b.config.Forecast == nil || b.seat == nil {
		delete(w.forecasting, b)
		b.prediction, b.forecastAt = nil, time.Time{}
		return
	}
	w.forecasting[b] = true
	if b.forecastAt.After(w.now) {
		return
	}
	history, horizon := w.histories[b.name], b.plan.Lead(config.Window{Lead: b.config.Lead})+forecastEvery
	b.prediction, b.forecastAt = nil, w.now.Truncate(forecastEvery).Add(forecastEvery)
	if prediction, known := history.Predict(w.now, horizon, b.config.Forecast.Zone()); known {
		b.prediction = &prediction
	}
}

// spare is the seats that the buffer keeps outside any window.
func (b *buffer) spare() int {
	switch {
	case b.config == nil:
		return 0
	case b.prediction != nil:
		return min(b.prediction.Seats, b.config.Forecast.Max)
	default:
		return b.plan.Spare()
	}
}

func (b *buffer) whyForecast() string {
	switch {
	case b.prediction == nil:
		return "spare seats, until the forecast has seen this time of the week"
	case b.prediction.Seats > b.config.Forecast.Max:
		return fmt.Sprint("forecast, at its max: ", b.prediction)
	default:
		return fmt.Sprint("forecast: ", b.prediction)
	}
}
