package trim

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAHubsUserPodIsProtectableUnderEitherLabel(t *testing.T) {
	for _, key := range []string{"component", "app.kubernetes.io/component"} {
		assert.True(t, Pod(managedPod(map[string]string{key: "singleuser-server"}, nil)).Protectable, key)
		assert.False(t, Pod(managedPod(map[string]string{key: "dask-worker"}, nil)).Protectable, key)
	}
}
