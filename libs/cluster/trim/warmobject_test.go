package trim

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestAStoredWarmRequestIsMigratedWhole(t *testing.T) {
	made := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	stored := WarmRequest(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: "tidemark-warm-web", UID: "old", ResourceVersion: "7", CreationTimestamp: metav1.NewTime(made), Labels: map[string]string{cluster.WarmRequestLabel: "true"},
		},
		Data: map[string]string{"request.json": `{"formatVersion": 1, "seats": 2, "expires": "2026-03-02T10:00:00Z", "pool": "gpu", "queue": "root.a",
			"requests": {"cpu": 1500, "memory": 4000000001, "nvidia.com/gpu": 1}, "nodeSelector": {"zone": "a"},
			"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "k", "operator": "Exists"}]}]}},
			"tolerations": [{"key": "gpu", "operator": "Exists"}], "images": ["web:2"], "resourceClaimTemplates": ["one-gpu"],
			"like": {"name": "deployment/web", "namespace": "search", "selector": {"matchLabels": {"app": "web"}}, "existing": ["uid-1"]}}`},
	})
	require.Empty(t, stored.Problem)
	object, err := MigratedWarmObject(stored)
	require.NoError(t, err)
	object.SetUID("new")
	object.SetCreationTimestamp(metav1.NewTime(made.Add(time.Minute)))
	migrated := WarmObject(object)
	assert.Equal(t, stored.Spec, migrated.Spec)
	assert.Equal(t, made, migrated.Created)
	assert.Equal(t, "old", migrated.Origin())
	assert.True(t, migrated.Replaces(stored))
}

func TestAnyObjectIsUsableOrSaysWhyNot(t *testing.T) {
	values := []any{nil, "", "root", "2h", "1e-999999999", int64(-1), int64(2), 0.5, true, []any{"a"}, []any{nil}, map[string]any{"cpu": "1"}, map[string]any{"cpu": []any{}}}
	random := rand.New(rand.NewPCG(1, 2))
	damaged := func(spec map[string]any, keys ...string) *unstructured.Unstructured {
		spec[keys[random.IntN(len(keys))]] = values[random.IntN(len(values))]
		return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": "a", "creationTimestamp": "2026-03-02T09:00:00Z"}, "spec": spec}}
	}
	for range 500 {
		queue := Queue(damaged(map[string]any{"parent": "root"}, "parent", "max", "guaranteed", "maxApplications", "users", "userLimits", "sortPolicy"))
		assert.NotEqual(t, queue.Problem == "", queue.Spec.Path == "", "%+v", queue)
		request := WarmObject(damaged(map[string]any{"requests": map[string]any{"cpu": "1"}}, "seats", "for", "expires", "requests", "like", "nodeAffinity", "images"))
		assert.NotEqual(t, request.Problem == "", request.Spec.Seats < 1 || request.Spec.Expires.IsZero(), "%+v", request)
	}
}
