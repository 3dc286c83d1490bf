package watcher

import (
	"testing"
	"testing/synctest"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	signalOff = "signal: {enabled: false}"
	signalOn  = "signal: {enabled: true}"
	broken    = "signal: {enabled: perhaps}"
)

var configMapsResource = corev1.SchemeGroupVersion.WithResource("configmaps")

func configMap(name, settings string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: name},
		Data:       map[string]string{config.SettingsFile: settings},
	}
}

func savedAs(format, settings string) *corev1.ConfigMap {
	saved := configMap(config.LastGoodName, settings)
	saved.Annotations = map[string]string{config.FormatAnnotation: format}
	return saved
}

func (r *rig) edit(settings string) []string {
	edited := configMap(config.ConfigMapName, settings)
	require.NoError(r.t, r.api.Tracker().Update(configMapsResource, edited, system))
	r.watch("configmaps").Modify(edited)
	return r.after(0)
}

func (r *rig) inForce() string {
	return string(held[state.Config](r, state.KindConfig, state.Only).Settings)
}

func (r *rig) saved() string {
	saved, err := r.api.Tracker().Get(configMapsResource, system, config.LastGoodName)
	require.NoError(r.t, err)
	return saved.(*corev1.ConfigMap).Data[config.SettingsFile]
}

func (r *rig) problems() string {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	return string(r.stream.held[state.KindProblems][state.Only])
}

func (r *rig) deleteConfigMap(name string) {
	require.NoError(r.t, r.api.Tracker().Delete(configMapsResource, system, name))
	r.watch("configmaps").Delete(configMap(name, ""))
	r.after(0)
}

func (r *rig) flaggedInvalid() bool {
	var metric dto.Metric
	require.NoError(r.t, r.env.metrics.configInvalid.Write(&metric))
	return metric.GetGauge().GetValue() == 1
}

func TestInvalidConfigurationChangesNothingEvenAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, configMap(config.ConfigMapName, signalOff))
		r.start()
		assert.Equal(t, signalOff, r.inForce())

		assert.Equal(t, []string{"problems current"}, r.edit(broken))
		assert.Contains(t, r.problems(), "tidemark.yaml:1:19")
		r.edit(broken)
		assert.True(t, r.flaggedInvalid())
		assert.Equal(t, 1, r.logged("is refused: tidemark.yaml:1:"))
		require.Len(t, r.calls("create", "events"), 1)
		event := r.calls("create", "events")[0].(clienttesting.CreateAction).GetObject().(*corev1.Event)
		assert.Equal(t, []string{corev1.EventTypeWarning, config.ConfigMapName}, []string{event.Type, event.InvolvedObject.Name})
		assert.Contains(t, event.Message, "perhaps")

		r.stop()
		clear(r.stream.held)
		assert.Equal(t, []string{"unsynced", "problems current", "config current", "synced"}, r.start())
		assert.Equal(t, signalOff, r.inForce())
		assert.True(t, r.flaggedInvalid())

		assert.Equal(t, []string{"delete problems current", "config current"}, r.edit(signalOn))
		assert.Equal(t, []string{signalOn, signalOn}, []string{r.inForce(), r.saved()})
		assert.False(t, r.flaggedInvalid())
	})
}

func TestWithoutAUsableLastGoodConfigurationNothingSyncs(t *testing.T) {
	for why, other := range map[string]*corev1.ConfigMap{
		"none was ever saved": configMap("unrelated", signalOn),
		"format version":      savedAs("2", signalOn),
		"invalid too":         savedAs(config.LastGoodFormat, broken),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, configMap(config.ConfigMapName, broken), other)
			assert.Equal(t, []string{"unsynced", "problems current"}, append(r.start(), r.after(time.Minute)...))
			assert.Equal(t, 1, r.logged(why))
			assert.Contains(t, r.problems(), why)
			assert.Equal(t, []string{"delete problems current", "config current", "synced"}, r.edit(signalOff))
			assert.Equal(t, signalOff, r.saved())
		})
	}
}

func TestLastGoodConfigurationIsSavedDespiteFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, configMap(config.ConfigMapName, signalOff))
		r.start()
		r.fail("update configmaps", errForbidden)
		assert.Equal(t, []string{"config current"}, r.edit(signalOn))
		r.after(time.Minute)
		assert.Equal(t, 1, r.logged("cannot save"))
		r.fail("update configmaps", nil)
		r.after(saveRetryDelay)
		assert.Equal(t, signalOn, r.saved())

		r.api.ClearActions()
		assert.Equal(t, []string{"unsynced", "synced"}, r.start())
		r.after(5 * time.Minute)
		assert.Empty(t, r.calls("update", "configmaps"))
	})
}

func TestADeletedConfigMapLiftsNothingEvenAcrossRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, configMap(config.ConfigMapName, signalOff))
		r.start()
		r.deleteConfigMap(config.ConfigMapName)
		for range 2 {
			assert.Equal(t, []string{signalOff, signalOff}, []string{r.inForce(), r.saved()})
			assert.Contains(t, r.problems(), config.DefaultSettings)
			assert.True(t, r.flaggedInvalid())
			r.stop()
			clear(r.stream.held)
			r.start()
		}
	})
}

func TestADeletedLastGoodCopyIsPutBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, savedAs(config.LastGoodFormat, signalOff))
		r.start()
		r.deleteConfigMap(config.LastGoodName)
		assert.Equal(t, signalOff, r.saved())

		r.stop()
		require.NoError(t, r.api.Tracker().Delete(configMapsResource, system, config.LastGoodName))
		r.start()
		assert.Equal(t, signalOff, r.inForce(), "the stream still had it")
		r.stop()
		clear(r.stream.held)
		r.start()
		assert.Equal(t, signalOff, r.inForce(), "it was saved from the stream")
	})
}

func TestAnUnknownResourceIsAProblemUntilSomethingHasIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, configMap(config.ConfigMapName, "buffers: [{name: b, requests: {example.com/fpga: 1}}]"))
		r.start()
		r.after(reviewInterval)
		assert.Contains(t, r.problems(), state.ProblemUnknownResource)

		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
		node.Status.Allocatable = corev1.ResourceList{"example.com/fpga": resource.MustParse("1")}
		r.watch("nodes").Add(node)
		r.after(reviewInterval)
		assert.Empty(t, r.problems())
		r.watch("nodes").Delete(node)
		r.after(reviewInterval)
		assert.Contains(t, r.problems(), "example.com/fpga")
	})
}

func TestWarningsAreLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		current := configMap(config.ConfigMapName, signalOff)
		current.Data["term.ics"] = ""
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: "ns", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": "{"},
		}}
		r := newRig(t, current, namespace)
		r.start()
		r.watch("configmaps").Modify(current)
		r.watch("namespaces").Modify(namespace)
		assert.Empty(t, r.after(0))
		assert.Equal(t, 1, r.logged("term.ics: warning"))
		assert.Equal(t, 1, r.logged("namespace.quota cannot be read"))
	})
}
