package state

import (
	"encoding/json"
	"strconv"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
)

func TestPodsShareEqualConstraintsAndNoOthers(t *testing.T) {
	var decoder Decoder
	read := func(pool int) *cluster.Constraints {
		sent := cluster.Pod{UID: "uid", OwnerPod: "driver", Constraints: &cluster.Constraints{NodeSelector: map[string]string{"pool": strconv.Itoa(pool)}}}
		data, err := json.Marshal(&sent)
		require.NoError(t, err)
		var pod cluster.Pod
		require.NoError(t, jsonv2.Unmarshal(data, &pod, decoder.Options()))
		require.Equal(t, sent, pod)
		return pod.Constraints
	}
	for pool := range 2 * maxShared {
		require.Same(t, read(pool), read(pool))
		require.LessOrEqual(t, len(decoder.constraints), maxShared)
	}
}
