package warming

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
)

// forecastEvery is how often a forecast is made. Each looks that much further than the lead.
const forecastEvery = time.Minute

// forecasts is the part of a Warmer that follows arrivals.
type forecasts struct {
	// forecasting holds the buffers with a forecast, and news the changes of pods to show to them.
	forecasting map[*buffer]*follower
	news        []podNews
	histories   forecast.Histories
	load        load
}

func newForecasts() forecasts {
	return forecasts{
		forecasting: map[*buffer]*follower{}, histories: forecast.Histories{},
		load: load{pods: map[string]boundPod{}, nodes: map[string]resources.List{}},
	}
}

// follower follows the people of one buffer, for as long as its seat has this revision.
type follower struct {
	forecast.Forecaster
	revision string
	// sitting holds the node of each of them by UID.
	sitting map[string]string
	used    map[string]usedNode
	// countedOn is the free room, by node, that stands in for the buffer's seats.
	countedOn map[string]resources.List
	// asking follows pods as they are created, and seated as they get a node.
	asking, seated batches
}

// podNews is a real pod that is new, has got its node, or with a nil realPod has gone.
type podNews struct {
	uid string
	*realPod
	isNew bool
}

// prediction is a forecast's answer, and whether free room gives its seats.
type prediction struct {
	forecast.Answer
	inFreeRoom bool
}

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

// notePod follows any change of a pod. Those that a new term finds are old news.
func (w *Warmer) notePod(uid string, before *realPod, pod *cluster.Pod) {
	w.load.set(uid, pod)
	after := w.realPods[uid]
	if w.Forecasts() && ((before == nil) != (after == nil) || before != nil && before.node != after.node) {
		w.news = append(w.news, podNews{uid, after, before == nil})
	}
}

// learn counts people by when they asked. The history takes them only once they have a node, which shows whose seat they took.
// A pod that would fill the seats of several buffers counts for the largest.
func (w *Warmer) learn() {
	if !w.Forecasts() {
		w.news = nil
		return
	}
	unclaimed := w.news
	for _, b := range w.largestSeatFirst() {
		f, history := w.forecasting[b], w.histories[b.name]
		if history.Watch(w.now) {
			w.effects.Learned = true
			f.asking.forget(w.now)
			f.seated.forget(w.now)
		}
		unclaimed = slices.DeleteFunc(unclaimed, func(pod podNews) bool {
			if pod.realPod == nil && f.leave(pod.uid) {
				w.touch(b.name).forecastAt = time.Time{}
			}
			if pod.realPod == nil || !w.takesSeat(b.seat, pod.uid, pod.realPod) {
				return false
			}
			if pod.isNew && !f.asking.joins(pod.realPod) {
				f.Ask(slices.MinFunc([]time.Time{pod.created, w.now}, time.Time.Compare))
			}
			if pod.node != "" {
				f.Sit(w.now, f.sit(pod.uid, pod.realPod, b.lead()))
				history.Arrive(pod.created)
				if f.seated.joins(pod.realPod) {
					w.histories.NoteBatched(b.name, pod.created)
				}
				w.effects.Learned = true
			}
			return true
		})
		w.histories[b.name] = history
	}
	w.news = nil
}

func (w *Warmer) largestSeatFirst() []*buffer {
	return slices.SortedFunc(maps.Keys(w.forecasting), func(a, b *buffer) int {
		return cmp.Or(largerSeatFirst(a.seat, b.seat), cmp.Compare(a.name, b.name))
	})
}

func largerSeatFirst(a, b *seat) int {
	x, y := a.size(), b.size()
	return cmp.Or(
		cmp.Compare(y.Accelerators(), x.Accelerators()), cmp.Compare(y.Devices(), x.Devices()), cmp.Compare(y.Get(resources.CPU), x.Get(resources.CPU)),
		cmp.Compare(y.Get(resources.Memory), x.Get(resources.Memory)), cmp.Compare(len(b.queue), len(a.queue)),
	)
}

// follow is the one scan of the pods, when a buffer gets its forecast or another seat.
func (w *Warmer) follow(b *buffer) *follower {
	f := &follower{revision: b.seat.revision, sitting: map[string]string{}, used: map[string]usedNode{}, asking: batches{}, seated: batches{}}
	for uid, r := range w.realPods {
		if r.node != "" && w.takesSeat(b.seat, uid, r) {
			f.sitting[uid], f.used[r.node] = r.node, usedNode{people: f.used[r.node].people + 1}
		}
	}
	return f
}

// updateForecast sets the buffer's spare seats.
func (w *Warmer) updateForecast(b *buffer) {
	if b.config == nil || b.config.Forecast == nil || b.seat == nil {
		delete(w.forecasting, b)
		b.prediction, b.forecastAt = nil, time.Time{}
		return
	}
	f := w.forecasting[b]
	if f == nil || f.revision != b.seat.revision {
		f = w.follow(b)
		w.forecasting[b] = f
	}
	if b.forecastAt.After(w.now) {
		return
	}
	settings, history := b.config.Forecast, w.histories[b.name]
	answer := f.Forecast(&history, forecast.Question{
		Now: w.now, Horizon: b.lead() + forecastEvery, Zone: settings.Zone(), Windows: b.plan.Between, Batched: w.histories.Batched(b.name),
		MaxReserve: *cmp.Or(settings.MaxReserve, &settings.Max), Holiday: b.plan.IsHoliday(w.now.Add(b.lead()).In(settings.Zone())),
	})
	f.countedOn = nil
	if answer.Seats > 0 {
		f.countedOn = w.findRoom(b, min(answer.Seats, settings.Max))
	}
	b.prediction, b.forecastAt = &prediction{answer, f.countedOn != nil}, w.now.Truncate(forecastEvery).Add(forecastEvery)
}

func (b *buffer) lead() time.Duration { return b.plan.Lead(config.Window{Lead: b.plan.Buffer.Lead}) }

// spare is the seats that the buffer keeps outside any window.
func (b *buffer) spare() int {
	switch {
	case b.config == nil:
		return 0
	case b.prediction == nil:
		return b.plan.Spare()
	case b.prediction.Weekly:
		return b.forecastSeats()
	default:
		return max(b.plan.Spare(), b.forecastSeats())
	}
}

func (b *buffer) forecastSeats() int {
	if b.prediction.inFreeRoom {
		return 0
	}
	return min(b.prediction.Seats, b.config.Forecast.Max)
}

func (b *buffer) whyForecast() string {
	switch p := b.prediction; {
	case p == nil || !p.Weekly && b.plan.Spare() > 0 && b.plan.Spare() >= b.forecastSeats():
		return "spare seats, until the forecast has seen this time of the week"
	case p.inFreeRoom:
		return fmt.Sprintf("forecast: %s; nodes in use have room for the %s", p.Why, wording.Count(min(p.Seats, b.config.Forecast.Max), "seat"))
	case p.Seats > b.config.Forecast.Max:
		return "forecast, at its max: " + p.Why
	default:
		return "forecast: " + p.Why
	}
}
