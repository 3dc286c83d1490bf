package cluster

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLookupIsNotMisledByPartsOfOtherLabels(t *testing.T) {
	words := []string{"", "a", "aa", "ab", "ba", "b", "a=b", "b,b"}
	for _, first := range words[1:6] {
		for _, second := range words[1:6] {
			for _, value := range words[:6] {
				values := map[string]string{first: value, second: "b"}
				for _, key := range words {
					want, has := values[key]
					got, found := LabelsOf(values).Lookup(key)
					require.Equal(t, []any{want, has}, []any{got, found}, "%q in %v", key, values)
				}
			}
		}
	}
}

func TestLabelsBehaveAsTheMapThatTheyPack(t *testing.T) {
	keys := []string{"a", "ab", "b", "app", "app.kubernetes.io/name", "example.com/a"}
	for seed := range uint64(200) {
		random, values := rand.New(rand.NewPCG(seed, 0)), map[string]string{}
		for range random.IntN(len(keys)) {
			values[keys[random.IntN(len(keys))]] = []string{"", "a", "app", fmt.Sprint(seed)}[random.IntN(4)]
		}
		packed := LabelsOf(values)
		for _, key := range keys {
			want, wanted := values[key]
			require.Equal(t, want, packed.Get(key))
			require.Equal(t, wanted, packed.Has(key))
		}

		want, err := json.Marshal(values)
		require.NoError(t, err)
		text, err := json.Marshal(packed)
		require.NoError(t, err)
		require.Equal(t, string(want), string(text))
		var read Labels
		require.NoError(t, json.Unmarshal(text, &read))
		require.Equal(t, packed, read)
	}
}
