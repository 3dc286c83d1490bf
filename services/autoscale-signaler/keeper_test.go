package signaler

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
)

func TestASaveTakesUpWhatWasImportedMeanwhile(t *testing.T) {
	now := time.Date(2027, 3, 8, 9, 0, 0, 0, time.UTC)
	historyOf := func(at time.Time) forecast.Histories {
		history, _ := forecast.Imported([]time.Time{at}, now, time.UTC)
		return forecast.Histories{"lab": history}
	}
	known, imported := historyOf(now), historyOf(now.AddDate(0, 0, -7))
	both, stored := known.Merge(imported), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: forecast.ConfigMapName}}
	require.NoError(t, imported.WriteTo(stored))
	client := fake.NewClientset(stored)
	k := keeper[forecast.Histories]{
		name: forecast.ConfigMapName, read: forecast.Read, remember: func(all forecast.Histories) { known = all },
		term: &service.Term{Kube: &kube.Client{Interface: client}, Namespace: "home"}, trouble: kube.NewTrouble(slog.New(slog.DiscardHandler), "keep"),
	}
	k.synced(k.sync(t.Context(), known))
	assert.Equal(t, both, known)
	stored, err := client.CoreV1().ConfigMaps("home").Get(t.Context(), forecast.ConfigMapName, metav1.GetOptions{})
	require.NoError(t, err)
	saved, err := forecast.Read(stored)
	require.NoError(t, err)
	assert.Equal(t, both, saved)
}
