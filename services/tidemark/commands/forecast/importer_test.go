package forecast

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	kubetesting "k8s.io/client-go/testing"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

const (
	home = "tidemark-system"
	lab  = "{name: lab, requests: {cpu: 1}, forecast: {max: 9, timezone: Europe/Berlin}}"
	gpu  = "{name: gpu, requests: {nvidia.com/gpu: 1}, forecast: {max: 9}}"
	log  = "user,start\nann,2027-03-01 09:01\nbob,2027-03-01 09:02\ncy,2027-03-01 15:00\n"
)

// now is 08:55 in Berlin, a week after the log.
var now = time.Date(2027, 3, 8, 7, 55, 0, 0, time.UTC)

func clusterWith(buffers string) *fake.Clientset {
	return fake.NewClientset(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: config.ConfigMapName}, Data: map[string]string{"tidemark.yaml": "buffers: [" + buffers + "]"},
	})
}

func run(t *testing.T, client *fake.Clientset, i importer, text string) (string, error) {
	var out strings.Builder
	i.configMaps, i.now, i.out = client.CoreV1().ConfigMaps(home), now, cli.NewPrinter(&out)
	err := i.run(t.Context(), workload.File{Name: "log.csv", Content: io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))})
	return out.String(), err
}

// usual is how many the stored history expects in the ten minutes from now.
func usual(t *testing.T, client *fake.Clientset, buffer string) float64 {
	stored, err := client.CoreV1().ConfigMaps(home).Get(t.Context(), forecast.ConfigMapName, metav1.GetOptions{})
	require.NoError(t, err)
	histories, err := forecast.Read(stored)
	require.NoError(t, err)
	prediction, _ := new(histories[buffer]).Predict(now, 10*time.Minute, time.UTC)
	return prediction.Usual
}

func TestImportingTwiceCountsOnce(t *testing.T) {
	client := clusterWith(lab)
	out, err := run(t, client, importer{dryRun: true}, log)
	require.NoError(t, err)
	assert.Contains(t, out, "Read 3 arrivals, from Mon 2027-03-01 09:01 to Mon 2027-03-01 15:00 (Europe/Berlin). The busiest five minutes had 2, from Mon 2027-03-01 09:00.")
	for _, want := range []string{"Added to the history", "has all of them already"} {
		out, err := run(t, client, importer{}, log)
		require.NoError(t, err)
		assert.Contains(t, out, want)
		assert.Equal(t, 2.0, usual(t, client, "lab"))
	}
	_, err = run(t, client, importer{}, log+"di,2027-03-01 09:03\n")
	require.NoError(t, err)
	assert.Equal(t, 3.0, usual(t, client, "lab"), "a longer export of the same log")
}

func TestAnImportSurvivesARaceAndKeepsOtherBuffers(t *testing.T) {
	client, pods := clusterWith(lab+","+gpu), "arrival,cpu,gpu\n2027-03-01T08:01:00Z,1,0\n2027-03-01T08:01:00Z,4,1\n2027-03-01T08:02:00Z,4,1\n2027-03-01T08:02:00Z,10m,0\n"
	out, err := run(t, client, importer{buffer: "lab"}, pods)
	require.NoError(t, err)
	assert.Contains(t, out, "Left out 3 arrivals that would take no seat")
	raced := false
	client.PrependReactor("update", "configmaps", func(kubetesting.Action) (handled bool, _ runtime.Object, _ error) {
		handled, raced = !raced, true
		return handled, nil, apierrors.NewConflict(corev1.Resource("configmaps"), forecast.ConfigMapName, errors.New("changed"))
	})
	_, err = run(t, client, importer{buffer: "gpu"}, pods)
	require.NoError(t, err)
	assert.Equal(t, []float64{1, 2}, []float64{usual(t, client, "lab"), usual(t, client, "gpu")})
}

func TestLastTermsLogKeepsItsWeekdayAndHour(t *testing.T) {
	client, summer := clusterWith(lab), strings.ReplaceAll(log, "2027-03-01", "2026-07-06")
	_, err := run(t, client, importer{}, summer)
	require.ErrorContains(t, err, "add --as-recent")
	out, err := run(t, client, importer{asRecent: true}, summer)
	require.NoError(t, err)
	assert.Contains(t, out, "Moved by 34 weeks")
	assert.Equal(t, 2.0, usual(t, client, "lab"))
}

func TestWhatCannotBeImportedIsRefusedWithItsCause(t *testing.T) {
	for want, c := range map[string]struct {
		buffers, text string
		flags         importer
	}{
		"no buffer has a forecast":           {"{name: b, requests: {cpu: 1}}", log, importer{}},
		"choose among lab, gpu":              {lab + "," + gpu, log, importer{}},
		`no buffer "lav"`:                    {lab, log, importer{buffer: "lav"}},
		"--timezone cannot be":               {lab, log, importer{timezone: "Berlin"}},
		"--start cannot be":                  {lab, log, importer{start: "monday"}},
		"log.csv:5: start cannot be":         {lab, log + "di,03/01/2027 09:00\n", importer{}},
		"none of its 1 arrival would take a": {gpu, "arrival,cpu\n2027-03-01 09:00,1\n", importer{}},
	} {
		client := clusterWith(c.buffers)
		_, err := run(t, client, c.flags, c.text)
		assert.ErrorContains(t, err, want)
		for _, action := range client.Actions() {
			assert.Equal(t, "get", action.GetVerb(), want)
		}
	}
}

func TestAHistoryOfAnotherFormatIsNotReplaced(t *testing.T) {
	client := clusterWith(lab)
	require.NoError(t, client.Tracker().Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: home, Name: forecast.ConfigMapName, Annotations: map[string]string{config.FormatAnnotation: "2"},
	}}))
	_, err := run(t, client, importer{}, log)
	assert.ErrorContains(t, err, "format")
}
