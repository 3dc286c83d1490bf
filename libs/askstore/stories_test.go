package askstore

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func chapter(kind state.ChapterKind, uid, name, user string, created time.Time) state.Chapter {
	return state.Chapter{Kind: kind, Story: state.Story{Ask: schemas.Ask{Pod: schemas.Pod{Namespace: "ns", Name: name, UID: uid}, User: user}, Created: created}}
}

func flush(t *testing.T, store Store) {
	t.Helper()
	if redis, is := store.(*Redis); is {
		require.NoError(t, redis.sendBacklog(t.Context()))
	}
}

func storyOf(t *testing.T, store Store, uid string) *state.Story {
	t.Helper()
	story, err := store.Story(t.Context(), uid)
	require.NoError(t, err)
	return story
}

func latest(t *testing.T, store Store, name string) string {
	t.Helper()
	uid, err := store.Latest(t.Context(), "ns", name)
	require.NoError(t, err)
	return uid
}

func TestChaptersAreJoinedAndANameMeansItsLatestPod(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		wait, end := chapter(state.WaitChapter, "old", "p", "ada", noon), chapter(state.EndChapter, "old", "p", "ada", noon)
		wait.Reasons, wait.Marks, wait.Ended = []state.EarlierReason{{Reason: "Blocked", Since: noon}}, 2, noon
		end.Node, end.Ended = "n", noon.Add(time.Hour)
		store.Tell(chapter(state.PlacementChapter, "new", "p", "ada", noon.Add(2*time.Hour)))
		store.Tell(wait)
		store.Tell(end)
		flush(t, store)
		story := storyOf(t, store, "old")
		assert.Equal(t, []any{2, "n", end.Ended}, []any{story.Marks, story.Node, story.Ended})
		assert.Equal(t, "new", latest(t, store, "p"))
		assert.Empty(t, latest(t, store, "other"))
		assert.Nil(t, storyOf(t, store, "other"))
	})
}

func TestAFloodOfPodsIsBoundedAndSparesThoseThatWaited(t *testing.T) {
	r, memory := newRig(t), new(Memory)
	for store, add := range map[Store]func(entry){
		r.store: func(e entry) { require.NoError(t, r.store.shelve(t.Context(), routine, []entry{e}, noon)) },
		memory:  func(e entry) { memory.stories.add(routine, e, time.Now()) },
	} {
		store.Tell(chapter(state.WaitChapter, "waited", "waited", "ada", noon))
		flush(t, store)
		for i := range pagesPerShelf + 3 {
			e, _ := entryOf(new(chapter(state.PlacementChapter, strconv.Itoa(i), strconv.Itoa(i), "bob", noon)))
			e.chapter += strings.Repeat(" ", pageBytes/2)
			add(e)
		}
		assert.Equal(t, []string{"waited", "", "3"}, []string{latest(t, store, "waited"), latest(t, store, "2"), latest(t, store, "3")})
	}
	assert.Len(t, r.redis.Keys(), pagesPerShelf+3, "two heads, one shelf's pages, and one of the other's")
}

func TestAStoryLastsADay(t *testing.T) {
	r, memory, start := newRig(t), new(Memory), time.Now().Add(-30*time.Hour+time.Minute)
	for hour := range 30 {
		e, _ := entryOf(new(chapter(state.WaitChapter, strconv.Itoa(hour), strconv.Itoa(hour), "ada", noon)))
		now := start.Add(time.Duration(hour) * time.Hour)
		require.NoError(t, r.store.shelve(t.Context(), eventful, []entry{e}, now))
		r.redis.FastForward(time.Hour - time.Second)
		memory.stories.add(eventful, e, now)
	}
	for _, store := range []Store{r.store, memory} {
		assert.Nil(t, storyOf(t, store, "5"))
		assert.NotNil(t, storyOf(t, store, "6"))
	}
	r.redis.FastForward(state.StoryLifetime)
	assert.Empty(t, r.redis.Keys())
}

func TestABoundedBacklogIsWrittenWhenRedisIsBack(t *testing.T) {
	r := newRig(t)
	r.redis.SetError("LOADING")
	r.store.backlog.add(new(chapter(state.WaitChapter, "waited", "waited", "ada", noon)))
	require.Error(t, r.store.sendBacklog(t.Context()))
	for i := range maxBacklog + 5 {
		r.store.backlog.add(new(chapter(state.EndChapter, strconv.Itoa(i), "p", "ada", noon)))
	}
	require.Len(t, r.store.backlog.queued[routine], maxBacklog)
	r.store.backlog.queued[routine] = r.store.backlog.queued[routine][:2] // The stand-in's Lua is slow.
	r.redis.SetError("")
	flush(t, r.store)
	assert.NotNil(t, storyOf(t, r.store, "waited"))
	assert.Nil(t, storyOf(t, r.store, "4"))
	assert.NotNil(t, storyOf(t, r.store, "5"))
	assert.Contains(t, r.out.String(), "chapters=5")
}

func TestErasingAUserLeavesNothingOfTheirPods(t *testing.T) {
	r := newRig(t)
	const user = `ada "*" <x>`
	r.store.Tell(chapter(state.WaitChapter, "uid-1", "jupyter-ada", user, noon))
	r.store.Tell(chapter(state.EndChapter, "uid-1", "jupyter-ada", "renamed", noon))
	r.store.Tell(chapter(state.PlacementChapter, "uid-2", "ada-job", user, noon))
	r.store.Tell(chapter(state.PlacementChapter, "other", "other", "bob", noon))
	flush(t, r.store)
	for _, want := range []int{2, 0} {
		count, err := r.store.EraseUser(t.Context(), user)
		require.NoError(t, err)
		assert.Equal(t, want, count)
	}
	assert.NotRegexp(t, "ada|uid-", r.redis.Dump())
	assert.NotNil(t, storyOf(t, r.store, latest(t, r.store, "other")))
	r.redis.SetError("LOADING")
	_, err := r.store.EraseUser(t.Context(), "bob")
	assert.ErrorContains(t, err, "erasing stories")
}

func TestStoriesOfVersionOneOpen(t *testing.T) {
	r := newRig(t)
	r.redis.HSet("tidemark:v1:stories:eventful:63", "name:ns/p", "1894017600000000 u", "end:u", "{",
		"wait:u", `{"ask":{"pod":{"namespace":"ns","name":"p","uid":"u"}},"reasons":[{"reason":"Blocked","since":"2030-01-07T12:00:00Z"}],"seconds":{"Blocked":3},"node":"n"}`)
	story := storyOf(t, r.store, latest(t, r.store, "p"))
	assert.Equal(t, []any{3.0, "n"}, []any{story.Seconds["Blocked"], story.Node})
}

func TestAHugeChapterIsCut(t *testing.T) {
	huge := chapter(state.WaitChapter, "u", "p", "ada", noon)
	huge.Message, huge.Ask.Requests = strings.Repeat("é", 20_000), schemas.Resources{}
	for i := range 1000 {
		huge.Ask.Requests[fmt.Sprint("example.com/resource-", i)] = 1
	}
	e, fits := entryOf(cut(huge))
	assert.True(t, fits)
	assert.Less(t, e.size(), 2*maxMessageBytes)
}

func TestAPodTakesLittleMoreOfAShelfByRequestingMuch(t *testing.T) {
	for count := range 64 {
		wide := chapter(state.WaitChapter, "u", "p", "ada", noon)
		wide.Ask.Requests = schemas.Resources{}
		for i := range count {
			wide.Ask.Requests[fmt.Sprint(strings.Repeat("x", 240), ".com/r", i)] = 1
		}
		e, fits := entryOf(cut(wide))
		require.True(t, fits)
		require.Less(t, e.size(), 1<<10, "with %d resources", count)
		require.Equal(t, count == 1 || count == 2, strings.Contains(e.chapter, "xxx"))
	}
}

func TestAPreemptionAloneIsFoundByName(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		preempted := chapter(state.PreemptionChapter, "preempted", "p", "ada", time.Time{})
		preempted.Preemption = &state.Preemption{At: noon.Add(time.Hour + 500*time.Millisecond)}
		store.Tell(chapter(state.WaitChapter, "earlier", "p", "ada", noon))
		store.Tell(preempted)
		flush(t, store)
		assert.Equal(t, "preempted", latest(t, store, "p"))
		store.Tell(chapter(state.PlacementChapter, "later", "p", "ada", noon.Add(time.Hour)))
		flush(t, store)
		assert.Equal(t, "later", latest(t, store, "p"))
	})
}

func TestAllReadsOneFieldOfEveryAsk(t *testing.T) {
	eachStore(t, func(t *testing.T, store Store) {
		store.Writer(t.Context(), "grant").Set("a", new(1))
		store.Writer(t.Context(), "signal").Set("b", new(2))
		awaitFields(t, store, "a", `{"grant":1}`)
		awaitFields(t, store, "b", `{"signal":2}`)
		store.Writer(t.Context(), "grant")
		all, err := store.All(t.Context(), "grant")
		require.NoError(t, err)
		assert.Equal(t, map[string]json.RawMessage{"a": []byte("1")}, all)
	})
}
