package warming

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestABatchIsNoCrowdAndCallsForNoReserve(t *testing.T) {
	const each = "a value for each pod"
	for name, c := range map[string]struct {
		labels map[string]string
		people bool
	}{
		"one user's pods":         {labels: map[string]string{cluster.UserKey: "ada"}},
		"a namespace's Jobs":      {labels: map[string]string{"batch.kubernetes.io/job-name": each}},
		"a Deployment":            {labels: map[string]string{"pod-template-hash": "abc"}},
		"a Spark application":     {labels: map[string]string{"spark-app-selector": "abc"}},
		"a Job for each user":     {map[string]string{"batch.kubernetes.io/job-name": each, cluster.UserKey: each}, true},
		"a Deployment for each":   {map[string]string{"pod-template-hash": each}, true},
		"servers of one account":  {map[string]string{"component": "singleuser-server", cluster.UserKey: "course"}, true},
		"pods that tell no owner": {nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "buffers: [{name: lab, pool: lab, requests: {cpu: 1}, forecast: {max: 20}}]")
			w.node("n")
			w.until(at("07:11"))
			for i := range 12 {
				w.user(fmt.Sprint("pod", i), "", func(pod *corev1.Pod) {
					pod.Labels = map[string]string{}
					for key, value := range c.labels {
						pod.Labels[key] = map[bool]string{true: pod.Name, false: value}[value == each]
					}
				})
			}
			w.until(at("07:12"))
			assert.Equal(t, c.people, len(w.seats()) > 0, w.status("lab").Why)
			for i := range 12 {
				w.bind(fmt.Sprint("pod", i), "n")
			}
			w.until(at("07:20"))

			learned := w.warmer.Histories()
			w.restart(false)
			w.warmer.Remember(learned)
			w.until(at("07:21"))
			assert.Len(t, w.seats(), map[bool]int{true: 18, false: 1}[c.people], "a reserve, or the pace of one person: %s", w.status("lab").Why)
			prediction, _ := new(learned["lab"]).Predict(at("07:05").AddDate(0, 0, 7), 10*time.Minute, time.UTC)
			assert.Equal(t, 12.0, prediction.Usual, "what comes every week is warmed for, whoever sends it")
		})
	}
}
