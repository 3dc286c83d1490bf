package bus

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/internal/testbed/allocation"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

func eventOf(kind state.Kind, data string) []byte {
	return []byte(`{"specversion":"1.0","type":"` + stateTypePrefix + string(kind) + valueSuffix + `","data":` + data + `}`)
}

func TestARecordPastALimitIsRefusedInLittleMemory(t *testing.T) {
	for data, want := range map[string]string{
		`{"victims":[` + strings.Repeat("{},", maxRecordObjects) + `{}]}`:   "more than 100000 objects, at byte 3000",
		`{"victims":[` + strings.Repeat("null,", maxRecordObjects) + `{}]}`: "more than 100000 objects",
		`{"message":"` + strings.Repeat("x", maxRecordBytes) + `"}`:         "larger than 8 MiB",
		`{"x":` + strings.Repeat("[", 500_000):                              "exceeded max depth",
	} {
		body := eventOf(state.KindAttempt, data)
		var err error
		assert.Less(t, allocation.Of(func() { _, err = new(decoder).record(state.KindAttempt, body, false) }), 4*allocation.MiB, want)
		require.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 500)
	}
	braces := strings.Repeat("{}", 2*maxRecordObjects)
	value, err := new(decoder).record(state.KindAttempt, eventOf(state.KindAttempt, `{"message":"`+braces+`"}`), false)
	require.NoError(t, err)
	assert.Equal(t, &state.Attempt{Message: braces}, value)
}

func TestTheKeyOfAnyQueueOrLimitFitsASubject(t *testing.T) {
	keys := map[string]bool{}
	for length := 1; length < 2500; length += 9 {
		for _, character := range []string{"a", "#"} {
			path := "root." + strings.Repeat(character, length)
			for kind, key := range map[state.Kind]string{
				state.KindQueue: state.QueueKey(path), state.KindLimit: state.LimitKey(schemas.Limit{Queue: "root", User: path}),
			} {
				require.LessOrEqual(t, len(recordSubject(kind, key)), maxSubjectBytes)
				require.False(t, keys[key])
				keys[key] = true
			}
		}
	}
	assert.True(t, keys["root."+strings.Repeat("a", 1900)], "a path that fits is its own key")
}

// FuzzRecord reads any body as any kind. What is accepted must be JSON, mean the same to a decoder that has read other
// records, and come back unchanged when it is published again.
func FuzzRecord(f *testing.F) {
	var kinds []state.Kind
	for _, publisher := range []state.Publisher{state.Watcher, state.Core, state.Accountant, state.Signaler, state.Culler} {
		kinds = append(kinds, publisher.Kinds()...)
	}
	publish := func(t testing.TB, kind state.Kind, value any) []byte {
		msg, err := (&encoder{publisher: kind.Publisher()}).record(state.Record{Kind: kind, Value: value})
		require.NoError(t, err)
		return msg.Data
	}
	for i, kind := range kinds {
		data, err := Encode(kind.NewValue())
		require.NoError(f, err)
		f.Add(uint8(i), eventOf(kind, string(data)))
	}
	pod, earlier := uint8(slices.Index(kinds, state.KindPod)), publish(f, state.KindPod, podRecord("uid-1").Value)
	f.Add(pod, earlier)
	f.Add(pod, publish(f, state.KindPod, nil))
	f.Add(pod, append(publish(f, state.KindPod, nil), "}"...))
	f.Add(pod, eventOf(state.KindPod, `{"labels":{"a":"b,c=d"}}`))
	f.Add(pod, eventOf(state.KindPod, `{"labels":{"b":"","a":"\u00e9"},"requests":{"b":1,"a":2,"b":3},"constraints":{"nodeSelector":{"a":"b"}}}`))

	f.Fuzz(func(t *testing.T, index uint8, body []byte) {
		kind := kinds[int(index)%len(kinds)]
		var used decoder
		value, err := used.record(kind, body, false)
		_, afterwards := used.record(state.KindPod, earlier, false)
		require.NoError(t, afterwards, "a bad record leaves the decoder usable")
		again, errAgain := used.record(kind, body, false)
		require.Equal(t, err == nil, errAgain == nil)
		if err != nil {
			return
		}
		require.Equal(t, value, again)
		require.True(t, json.Valid(body))
		raw, err := used.record(kind, body, true)
		require.NoError(t, err)
		require.Equal(t, value == nil, raw == nil)
		if value == nil {
			require.Contains(t, string(body), "deleted")
			return
		}
		reread, err := used.record(kind, publish(t, kind, value), false)
		require.NoError(t, err)
		first, _ := Encode(value)
		second, _ := Encode(reread)
		require.Equal(t, string(first), string(second))
		if pod, is := value.(*cluster.Pod); is {
			checkPod(t, pod, raw.(Encoded))
		}
	})
}

// checkPod compares the parts that are read by hand with what the standard library makes of them.
func checkPod(t *testing.T, pod *cluster.Pod, data Encoded) {
	var members map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(data, &members))
	var labels map[string]string
	if members["labels"] != nil && json.Unmarshal(members["labels"], &labels) == nil {
		require.True(t, maps.Equal(labels, pod.Labels.Map()), "%v and %v", labels, pod.Labels)
	}
	var requests map[string]int64
	if members["requests"] != nil && json.Unmarshal(members["requests"], &requests) == nil {
		require.Len(t, pod.Requests, len(requests))
		for name, value := range requests {
			require.Equal(t, value, pod.Requests.Get(name))
		}
	}
}
