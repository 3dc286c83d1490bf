package server

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func TestASnapshotLacksTheParametersOfDrivers(t *testing.T) {
	secret := resourcev1.DeviceConfiguration{Opaque: &resourcev1.OpaqueDeviceConfiguration{Parameters: runtime.RawExtension{Raw: []byte(`{"licence":"s3cret"}`)}}}
	for kind, value := range map[state.Kind]any{
		state.KindDeviceClass:   &cluster.DeviceClass{Name: "kept", Config: []resourcev1.DeviceClassConfiguration{{DeviceConfiguration: secret}}},
		state.KindResourceClaim: &cluster.ResourceClaim{Name: "kept", Spec: resourcev1.DeviceClaim{Config: []resourcev1.DeviceClaimConfiguration{{DeviceConfiguration: secret}}}},
	} {
		var sent strings.Builder
		require.NoError(t, sendRecord(state.Record{Kind: kind, Key: "key", Value: value}, jsontext.NewEncoder(&sent)))
		assert.Contains(t, sent.String(), "kept")
		assert.NotContains(t, sent.String(), "s3cret")
	}
}
