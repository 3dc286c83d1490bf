package warm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
)

func TestARequestCanBeChangedAndCancelledAtAnyPointOfItsMigration(t *testing.T) {
	for _, copied := range []bool{false, true} {
		w := requesterFor(fake.NewSimpleClientset(), 2, workloadRef{})
		w.named = true
		require.NoError(t, w.store(t.Context()))
		both := objects{dynamicfake.NewSimpleDynamicClient(runtime.NewScheme()).Resource(cluster.WarmRequests), w.storage.(configMaps)}
		w.storage, w.request.Spec.Seats = both, 5
		require.NoError(t, w.store(t.Context()))
		assert.Equal(t, 5, storedSeats(t, w), "what the watcher is yet to copy has the change")

		if copied {
			stored, err := both.unmigrated.get(t.Context(), w.request.Name)
			require.NoError(t, err)
			object, err := trim.MigratedWarmObject(stored)
			require.NoError(t, err)
			object.SetUID("copy")
			_, err = both.client.Create(t.Context(), object, metav1.CreateOptions{})
			require.NoError(t, err)
		}
		require.NoError(t, w.cancel(t.Context()))
		assert.Zero(t, storedSeats(t, w))
		_, err := both.get(t.Context(), w.request.Name)
		assert.True(t, apierrors.IsNotFound(err), "got %v", err)
	}
}
