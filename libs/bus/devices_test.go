package bus

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
)

func parsed[T any](t *testing.T, text string) *T {
	value := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), value))
	return value
}

func readBack(t *testing.T, kind state.Kind, value any) any {
	data, err := Encode(value)
	require.NoError(t, err)
	read, err := new(decoder).record(kind, eventOf(kind, string(data)), false)
	require.NoError(t, err)
	return read
}

// These records hold Kubernetes' own types, which are not made for JSON v2.
func TestTheRecordsOfDevicesComeBackAsTheyWent(t *testing.T) {
	const opaque = `opaque: {driver: d, parameters: {sharing: {big: 9007199254740993, list: [1.5, null]}}}`
	claim := parsed[resourcev1.ResourceClaim](t, `
spec:
  devices:
    requests:
      - {name: a, exactly: {deviceClassName: c, count: 2, adminAccess: false, capacity: {requests: {memory: 1.5Gi}}, tolerations: [{operator: Exists}]}}
      - {name: b, firstAvailable: [{name: x, deviceClassName: c, allocationMode: All, selectors: [{cel: {expression: 'a < 1 && b == "c"'}}]}]}
    constraints: [{matchAttribute: d/numa}]
    config: [{requests: [a], `+opaque+`}]
status:
  allocation:
    allocationTimestamp: "2026-01-01T00:00:00Z"
    nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}
    devices:
      results: [{request: a, driver: d, pool: p, device: gpu-0, shareID: s, consumedCapacity: {memory: 250m}}]
      config: [{source: FromClaim, `+opaque+`}]`)
	class := trim.DeviceClass(parsed[resourcev1.DeviceClass](t, `{spec: {selectors: [{cel: {expression: "true"}}], config: [{`+opaque+`}]}}`))
	require.Equal(t, []any{[]string{"true"}, 1}, []any{class.Selectors, len(class.Config)})
	same := equality.Semantic.Copy()
	require.NoError(t, same.AddFunc(time.Time.Equal))
	for kind, value := range map[state.Kind]any{
		state.KindResourceClaim: trim.ResourceClaim(claim),
		state.KindAllocation:    &cluster.ClaimWrite{Allocation: *claim.Status.Allocation},
		state.KindDeviceClass:   class,
		state.KindDeviceTaintRule: trim.DeviceTaintRule(parsed[resourcev1.DeviceTaintRule](t,
			`{spec: {deviceSelector: {}, taint: {key: k, effect: NoSchedule, timeAdded: "2026-01-01T00:00:00Z"}}}`)),
		state.KindResourceSlice: trim.ResourceSlice(parsed[resourcev1.ResourceSlice](t, `
spec:
  pool: {name: p, generation: 9007199254740993, resourceSliceCount: 1}
  sharedCounters: [{name: s, counters: {memory: {value: 80Gi}}}]
  devices:
    - name: gpu-0
      attributes: {index: {int: 0}, mig: {bool: false}, name: {string: ""}, cuda: {version: 1.2.3}}
      capacity: {memory: {value: 80Gi, requestPolicy: {validRange: {min: 1Mi, step: "1e3"}}}}
      consumesCounters: [{counterSet: s, counters: {memory: {value: 0}}}]`)),
	} {
		read := readBack(t, kind, value)
		assert.True(t, same.DeepEqual(value, read), "%s: %+v", kind, read)
	}
}

// A claim that could not be read would leave its devices looking free.
func TestNoParametersMakeAClaimUnreadable(t *testing.T) {
	deep := `{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + `}`
	for given, want := range map[string]string{"{\"a\":\"\xff\"}": "{\"a\":\"\ufffd\"}", `{"a":"\ud800"}`: "{\"a\":\"\ufffd\"}", `{"a":1,"a":2}`: `{"a":1,"a":2}`, deep: deep} {
		claim := parsed[resourcev1.ResourceClaim](t, `{spec: {devices: {config: [{opaque: {driver: d}}]}}}`)
		claim.Spec.Devices.Config[0].Opaque.Parameters.Raw = []byte(given)
		read := readBack(t, state.KindResourceClaim, trim.ResourceClaim(claim)).(*cluster.ResourceClaim)
		assert.Equal(t, want, string(read.Spec.Config[0].Opaque.Parameters.Raw))
	}
}
