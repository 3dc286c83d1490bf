package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/report"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const labScenario = `duration: 25h
autoscaler: {scanInterval: 200ms}
pools: [{name: small, allocatable: {cpu: 4}, bootTime: 1s}, {name: big, allocatable: {cpu: 7}, bootTime: 1s}]
queues: {partitions: [{name: default, queues: [{name: root, submitacl: "*", queues: [{name: a, resources: {max: {vcore: 12}}}, {name: b}]}]}]}
`

// Five jobs share a quota for three, and a larger one needs the other pool. The simulator gets
// them once as a CSV, and once as the events that the lab's Tidemark published.
func TestTheSimulatorBuysTheNodesThatTheLabDoes(t *testing.T) {
	c, dir := labtest.New(t), t.TempDir()
	c.Create(lab.Config(lab.Queue("a").MaxCPU(12), lab.Queue("b")))
	up := c.StartUp()
	events := c.Subscribe(up.NATS)
	cloud := c.StartCloud(lab.QuickScans(), lab.Node("small").CPU(4).Pool(10, time.Second), lab.Node("big").CPU(7).Pool(10, time.Second))
	c.Create(inA("job", 4).RunFor(4 * time.Second).Copies(5)...)
	c.AwaitState("job-3", lab.Bound)
	c.Create(lab.Pod("large").CPU(7).Queue("root.b").RunFor(time.Second))
	c.Await("every job has ended", func() bool {
		ended := 0
		for _, event := range events.Events() {
			if event.Type == schemas.NameAskEnded.Type() {
				ended++
			}
		}
		return ended == 6
	})
	require.Equal(t, []string{"small-1", "small-2", "small-3", "big-1"}, cloud.Nodes(lab.Ordered))

	write := func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	for _, workload := range []string{
		write("jobs.csv", "arrival,duration,cpu,queue\n"+strings.Repeat("0,4,4,a\n", 5)+"2,1,7,b\n"),
		write("events.json", printed(t, command(t, c, up, "events", "--nats-url", up.NATS, "--since", "all", "--no-follow", "-o", "json"))),
	} {
		text, err := command(t, c, up, "simulate", write("s.yaml", labScenario), "--workload", workload, "--policy", "mark-all,tidemark", "-o", "json").Output()
		require.NoError(t, err)
		var r report.Report
		require.NoError(t, json.Unmarshal(text, &r))
		assert.Equal(t, map[string]int{"small": 3, "big": 1}, r.Results[1].NodesBought, workload)
		assert.Greater(t, r.Results[0].NodesBought["small"], 3, "the baseline buys for the jobs without quota too")
		assert.Equal(t, 6, r.Results[1].Pods)
	}
}

func TestAForecastReadsWhatWasLearnedAndAddsToIt(t *testing.T) {
	c := labtest.New(t)
	// Last week at about this time, one person came every five minutes.
	var history forecast.History
	for minutes := -30; minutes <= 60; minutes += 5 {
		then := time.Now().Add(-7*24*time.Hour + time.Duration(minutes)*time.Minute)
		history.Watch(then)
		history.Arrive(then)
	}
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: lab.Namespace, Name: forecast.ConfigMapName}}
	require.NoError(t, forecast.Histories{"lab": history}.WriteTo(stored))
	c.Create(lab.Raw(stored), lab.Node("n").CPU(16), lab.Config().Settings("buffers: [{name: lab, requests: {cpu: 1}, replicas: 1, lead: 9m, forecast: {max: 9}}]"))

	up := c.StartUp()
	awaitSeats(c, lab.Bound, lab.Bound, lab.Bound, lab.Bound)
	awaitBuffers(t, c, up, "forecast: 2 usually arrive within 10 min (1 week of history)")
	c.Await("this week is stored behind the last", func() bool {
		now, err := c.Client.CoreV1().ConfigMaps(lab.Namespace).Get(t.Context(), stored.Name, metav1.GetOptions{})
		return err == nil && len(now.BinaryData["lab"]) > 2000 && strings.HasPrefix(string(now.BinaryData["lab"]), string(stored.BinaryData["lab"]))
	})
	before := fmt.Sprint(c.Writes("pods", ""))
	c.Stop(up)
	c.Start(up)
	c.AwaitReady(up)
	settle(c)
	assert.Equal(t, before, fmt.Sprint(c.Writes("pods", "")), "the restart replaced no placeholder")
}
