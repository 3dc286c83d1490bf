// Package stories measures what the stories of pods take of a real Redis.
package stories

import (
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// BenchmarkStories tells of b.N pods that are placed and end. Give it -benchtime 10000x for the size of one,
// and 1000000x for the most that all can take.
func BenchmarkStories(b *testing.B) {
	for _, reasons := range []int{0, 3} {
		b.Run(fmt.Sprint(reasons, " reasons"), func(b *testing.B) {
			server, err := lab.NewRedis(b.Context(), b.TempDir())
			require.NoError(b, err)
			b.Cleanup(server.Kill)
			require.NoError(b, server.Serve(b.Context()))
			store, err := askstore.OpenRedis(server.URL, slog.Default())
			require.NoError(b, err)
			defer store.Close()
			before := usedMemory(b, server.URL)
			b.ResetTimer()
			for i := range b.N {
				uid := tell(store, i, reasons)
				// The backlog is bounded.
				if i%4000 == 0 || i == b.N-1 {
					require.Eventually(b, func() bool {
						story, _ := store.Story(b.Context(), uid)
						return story != nil && !story.Ended.IsZero() && len(story.Reasons) == reasons
					}, time.Minute, 20*time.Millisecond)
				}
			}
			used := usedMemory(b, server.URL) - before
			b.ReportMetric(used/float64(b.N), "bytes/story")
			b.ReportMetric(used/(1<<20), "MiB")
		})
	}
}

func tell(store askstore.Store, i, reasons int) (uid string) {
	now := time.Now().UTC()
	signal := state.Signal{Created: now, Since: now, Reason: schemas.ReasonUnschedulable, Ask: schemas.Ask{
		Pod:   schemas.Pod{Namespace: "research", Name: fmt.Sprintf("training-run-%07d", i), UID: string(uuid.NewUUID())},
		Queue: "root.research.vision", User: "ada.lovelace", Requests: schemas.Resources{"cpu": 4000, "memory": 16 << 30, "nvidia.com/gpu": 1, "pods": 1},
	}}
	story := state.Story{Ask: signal.Ask, Created: now, Placed: now, Node: "ip-10-0-113-27.ec2.internal"}
	store.Tell(state.Chapter{Kind: state.PlacementChapter, Story: story})
	if reasons > 0 {
		signal.Message = "No node that this pod may use has 1 nvidia.com/gpu free. It is within its quota, so a new node would let it run."
		for range reasons - 1 {
			signal.Earlier = append(signal.Earlier, state.EarlierReason{Reason: schemas.ReasonQuotaExceeded, Since: now.Add(-time.Minute)})
		}
		wait := signal.Story(time.Now())
		wait.Placed, wait.Node = story.Placed, story.Node
		store.Tell(state.Chapter{Kind: state.WaitChapter, Story: wait})
	}
	story.Ended = now
	store.Tell(state.Chapter{Kind: state.EndChapter, Story: story})
	return signal.Ask.Pod.UID
}

func usedMemory(b *testing.B, url string) float64 {
	options, err := redis.ParseURL(url)
	require.NoError(b, err)
	client := redis.NewClient(options)
	defer client.Close()
	used, err := strconv.ParseFloat(client.InfoMap(b.Context(), "memory").Item("Memory", "used_memory"), 64)
	require.NoError(b, err)
	return used
}
