package e2e

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var timestampPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

func parseRecording(t *testing.T, text string) (lines []stored) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var line stored
		err := decoder.Decode(&line)
		if err == io.EOF {
			return lines
		}
		require.NoError(t, err)
		lines = append(lines, line)
	}
}

// restore puts a recording back as if it had just been made. Its pods get new UIDs, which the rest follows.
func restore(t *testing.T, c *labtest.Case, s stores, path string) []stored {
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	age := time.Since(parseRecording(t, string(raw))[0].Recorded).Truncate(time.Second)
	text := timestampPattern.ReplaceAllStringFunc(string(raw), func(stamp string) string {
		at, err := time.Parse(time.RFC3339Nano, stamp)
		require.NoError(t, err)
		return at.Add(age).Format(time.RFC3339Nano)
	})
	c.Create(storedNodes()...)
	for _, line := range parseRecording(t, text) {
		if pod := line.Pod; pod != nil {
			old := pod.UID
			c.Create(lab.Raw(pod))
			text = strings.ReplaceAll(text, string(old), string(pod.UID))
		}
	}
	ctx, lines := t.Context(), parseRecording(t, text)
	for _, line := range lines {
		switch {
		case line.ConfigMap != nil:
			c.Create(lab.Raw(line.ConfigMap.DeepCopy()))
		case line.Stream != nil:
			// Records name sequences, which must lie behind the head.
			line.Stream.FirstSeq = uint64(time.Now().UnixMicro())
			_, err = s.streams.CreateStream(ctx, *line.Stream)
		case line.Subject != "":
			_, err = s.streams.PublishMsg(ctx, &nats.Msg{Subject: line.Subject, Header: nats.Header{"Content-Type": line.Header["Content-Type"]}, Data: line.Event})
		case line.Hash != nil:
			err = s.keys.HSet(ctx, line.Key, line.Hash).Err()
		case line.Key != "":
			err = s.keys.Set(ctx, line.Key, line.Text, 0).Err()
		}
		require.NoError(t, err)
	}
	return lines
}

// assertOpensWhole requires that a type reads every field of a stored value. It may add others.
func assertOpensWhole(t *testing.T, where string, data []byte, into any) {
	require.NotNil(t, into, "%s has no type", where)
	require.NoError(t, json.Unmarshal(data, into), where)
	again, err := json.Marshal(into)
	require.NoError(t, err)
	var was, is any
	require.NoError(t, json.Unmarshal(data, &was))
	require.NoError(t, json.Unmarshal(again, &is))
	assertKept(t, where, was, is)
}

func assertKept(t *testing.T, where string, was, is any) {
	switch was := was.(type) {
	case map[string]any:
		fields, _ := is.(map[string]any)
		for key, value := range was {
			assertKept(t, where+"."+key, value, fields[key])
		}
	case []any:
		items, _ := is.([]any)
		require.Len(t, items, len(was), where)
		for i := range was {
			assertKept(t, where, was[i], items[i])
		}
	default:
		assert.Equal(t, was, is, where)
	}
}

func assertEachOpensWhole(t *testing.T, lines []stored) {
	for _, line := range lines {
		payloads := map[schemas.Name]any{}
		for _, data := range []schemas.Data{
			&schemas.AskPlaced{}, &schemas.AskEnded{}, &schemas.ScaleUpRequested{}, &schemas.ScaleUpRetracted{}, &schemas.ScaleUpFulfilled{},
			&schemas.HeadroomChanged{}, &schemas.BufferResized{}, &schemas.PoolChanged{}, &schemas.UsageSampled{},
		} {
			payloads[data.EventName()] = data
		}
		var event struct {
			Type string
			Data json.RawMessage
		}
		if line.Event != nil {
			require.NoError(t, json.Unmarshal(line.Event, &event))
		}
		name := strings.TrimSuffix(strings.TrimPrefix(event.Type, "dev.tidemark."), ".v1")
		if kind, isState := strings.CutPrefix(name, "state."); isState && event.Data != nil {
			assertOpensWhole(t, line.Subject, event.Data, state.Kind(kind).NewValue())
		} else if event.Data != nil {
			assertOpensWhole(t, line.Subject, event.Data, payloads[schemas.Name(name)])
		}
		for field, value := range line.Hash {
			assertOpensWhole(t, line.Key+" "+field, []byte(value), state.Kind(field).NewValue())
		}
		if line.ConfigMap != nil && line.ConfigMap.Name == forecast.ConfigMapName {
			histories, err := forecast.Read(line.ConfigMap)
			require.NoError(t, err)
			var again corev1.ConfigMap
			require.NoError(t, histories.WriteTo(&again))
			assert.Equal(t, line.ConfigMap.BinaryData, again.BinaryData)
		}
	}
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	recordings, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, recordings)
	for _, path := range recordings {
		t.Run(filepath.Base(path), func(t *testing.T) {
			c := labtest.New(t)
			s := startStores(t, c)
			lines := restore(t, c, s, path)
			assertEachOpensWhole(t, lines)

			// With the ConfigMap spoilt, the quota can only come from the stored copy.
			c.Create(lab.Config().Settings("pools: 7"))
			before := len(statusWrites(c))
			up := c.StartUpWith(s.Wiring)
			settle(c)
			c.AwaitState("marked", lab.Marked)
			c.AwaitState("over-quota", lab.QuotaExceeded)
			assert.Len(t, statusWrites(c), before, "no verdict was written again")
			assert.Zero(t, c.Metric(up, "tidemark_bus_undecodable_total"))
			awaitMetrics(t, up, map[string]float64{`tidemark_buffer_warm_seats{buffer="warm.*"}`: 2, `tidemark_buffer_warm_seats{buffer="lab"}`: 1})
			assert.Positive(t, c.Metric(up, "tidemark_pool_boot_seconds"))

			events, recorded := c.Subscribe(s.NATS), 0
			for _, line := range lines {
				if strings.HasPrefix(line.Subject, schemas.SubjectPrefix) {
					recorded++
				}
				if line.Pod != nil && line.Pod.Name == "marked" {
					var was, is struct{ Signal state.Signal }
					require.NoError(t, json.Unmarshal([]byte(c.Page(up, "/api/v1/asks/"+string(line.Pod.UID))), &is))
					require.NoError(t, json.Unmarshal([]byte(storedField(lines, string(line.Pod.UID), "signal")), &was.Signal))
					assert.Equal(t, was.Signal.Since, is.Signal.Since, "the mark is as old as it was")
				}
			}
			c.Await("the old events are still served", func() bool { return len(events.Events()) >= recorded })
		})
	}
}

func storedField(lines []stored, uid, field string) string {
	for _, line := range lines {
		if strings.HasSuffix(line.Key, uid) {
			return line.Hash[field]
		}
	}
	return ""
}
