package warming

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
)

// expectingFour is a world whose forecast wants four seats, with an empty node of six cores.
func expectingFour(t *testing.T) *world {
	w := newWorld(t, "buffers: [{name: lab, pool: lab, requests: {cpu: 1}, forecast: {max: 4}}]")
	var log []time.Time
	for minute := range 60 {
		log = append(log, w.now.AddDate(0, 0, -7).Add(time.Duration(minute)*time.Minute))
	}
	history, _ := forecast.Imported(log, w.now, time.UTC)
	w.warmer.Remember(forecast.Histories{"lab": history})
	w.node("n", sixCores)
	return w
}

func sixCores(n *cluster.Node) { n.Allocatable = cores(6).Plus(podSlot.Times(110)) }

func TestFreeRoomStandsInForSeatsOnlyWhereItWillStay(t *testing.T) {
	w := expectingFour(t)
	inAMinute := func() int {
		w.until(w.now.Add(time.Minute))
		return len(w.seats())
	}
	assert.Equal(t, 4, inAMinute(), "an empty node would be removed")
	w.fill("n", 4)
	w.user("ann", "n")
	assert.Zero(t, inAMinute(), "its own placeholders take no room")
	assert.Contains(t, w.status("lab").Why, "nodes in use have room for the 4 seats")
	w.restart(false)
	w.warmer.Remember(expectingFour(t).warmer.Histories())
	assert.Zero(t, inAMinute(), "a new term finds who sits there")

	w.user("agent", "n", func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Controller: new(true)}}
		pod.Spec.Containers[0].Resources.Requests = cores(2).Kubernetes()
	})
	assert.Equal(t, 4, inAMinute(), "with room for three, one placeholder would ask for no node")
	w.remove("agent")
	assert.Zero(t, inAMinute())
	w.node("n", sixCores, func(n *cluster.Node) {
		n.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
	})
	assert.Equal(t, 4, inAMinute())
	w.node("n", sixCores)
	assert.Zero(t, inAMinute())

	w.remove("ann")
	w.settle()
	assert.Len(t, w.seats(), 4, "at once, before an autoscaler takes the node")
}

func TestAForecastExpectsNobodyOnItsBuffersHoliday(t *testing.T) {
	w := expectingFour(t)
	for day, want := range map[string]int{"2027-02-02": 0, "2027-02-03": 4} {
		w.configure("buffers: [{name: lab, pool: lab, requests: {cpu: 1}, holidays: [" + day + "], forecast: {max: 4}}]")
		w.settle()
		assert.Len(t, w.seats(), want, day)
	}
}

func TestPeopleWhoStillWaitAreACrowd(t *testing.T) {
	w := newWorld(t, "buffers: [{name: lab, pool: lab, requests: {cpu: 1}, forecast: {max: 99}}]")
	w.settle()
	for i := range 12 {
		w.user(fmt.Sprint("student", i), "")
	}
	w.until(w.now.Add(time.Minute))
	assert.Equal(t, "forecast: 12 arrived in the last 3 min, which nothing foretold", w.status("lab").Why)
	assert.Len(t, w.seats(), 36)

	w.user("late", "n")
	w.configure("buffers: []")
	w.settle()
	assert.Empty(t, w.seats())
}
