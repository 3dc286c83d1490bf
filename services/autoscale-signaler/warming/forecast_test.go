package warming

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestAForecastFallsBackThenLearnsAndIsRemembered(t *testing.T) {
	const settings = "buffers: [{name: lab, pool: lab, requests: {cpu: 1}, replicas: 2, forecast: {max: %d}}]"
	w := newWorld(t, fmt.Sprintf(settings, 50))
	w.node("n")
	w.user("before", "n")
	w.settle()
	assert.Len(t, w.seats(), 2)
	assert.Contains(t, w.status("lab").Why, "until the forecast has seen")

	for minute := range 60 {
		w.now = at("07:00").Add(time.Duration(minute) * time.Minute)
		w.settle()
		for i := 0; minute == 30 && i < 16; i++ {
			name := fmt.Sprint("student", i)
			w.user(name, "")
			w.bind(name, "n")
			w.bind(name, "n")
			w.user("small"+name, "n", func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = nil })
			w.settle()
		}
	}

	learned := w.warmer.Histories()
	nextWeek := func(clock string, most int) (int, string) {
		later := newWorld(t, fmt.Sprintf(settings, most))
		later.warmer.Remember(learned)
		later.now = at(clock).AddDate(0, 0, 7)
		later.settle()
		require.Len(t, later.seats(), later.status("lab").Wanted)
		return len(later.seats()), later.status("lab").Why
	}
	seats, why := nextWeek("07:27", 50)
	assert.Equal(t, 24, seats)
	assert.Equal(t, "forecast: 16 usually arrive within 9 min (1 week of history)", why)
	seats, why = nextWeek("07:27", 10)
	assert.Equal(t, 10, seats)
	assert.Contains(t, why, "at its max")
	seats, _ = nextWeek("07:00", 50)
	assert.Zero(t, seats, "nobody came then, and pods that were already there do not count")
	seats, _ = nextWeek("12:00", 50)
	assert.Equal(t, 2, seats, "nobody was watching then")
}

func TestAPodCountsForTheLargestSeatThatItFillsEvenIfItHasGone(t *testing.T) {
	w := newWorld(t, `buffers: [{name: small, requests: {cpu: 1}, forecast: {max: 9}}, {name: large, requests: {cpu: 4}, forecast: {max: 9}}]`)
	w.node("n")
	w.node("brief")
	for minute := range 15 {
		w.now = at("07:00").Add(time.Duration(minute) * time.Minute)
		w.settle()
	}
	w.user("big", "n", func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = cores(4).Kubernetes() })
	w.remove("big")
	w.user("with-its-node", "brief")
	w.remove("with-its-node")
	w.publish(state.KindNode, "brief", nil)
	w.settle()
	for name, want := range map[string]float64{"small": 0, "large": 1} {
		prediction, _ := new(w.warmer.Histories()[name]).Predict(at("07:05").AddDate(0, 0, 7), 10*time.Minute, time.UTC)
		assert.Equal(t, want, prediction.Usual, name)
	}
}
