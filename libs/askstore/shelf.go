package askstore

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Stories lie on two shelves, so that a flood of pods that start at once pushes out none that had to wait or make way.
// A shelf is a ring of pages, and a page is a hash. Chapters go to the open page until it is full or an hour old,
// and then the oldest page is emptied and opened. So a shelf has a fixed greatest size, whatever is lost or evicted.
type shelf int

const (
	routine shelf = iota
	eventful
	shelves
)

const (
	pagesPerShelf = 64
	pageBytes     = 512 << 10
	pageOpenFor   = time.Hour
	// fieldOverhead is about what Redis, or a map, takes for a field besides its name and value.
	fieldOverhead   = 96
	maxChapterBytes = 16 << 10
	// maxRequestBytes is for the names of the resources.
	maxMessageBytes, maxRequestBytes = 512, 512
	// claimMargin allows for whole seconds, and for a core whose clock is ahead of the API server's.
	claimMargin = time.Minute
)

func shelfOf(kind state.ChapterKind) shelf {
	if kind == state.PlacementChapter || kind == state.EndChapter {
		return routine
	}
	return eventful
}

// entry is a chapter as it is stored, and its pod's claim to its name.
type entry struct {
	field, chapter string
	// The claim of a later pod sorts higher. Both are empty for a chapter that has no time to claim it by.
	nameField, claim string
}

func chapterField(uid string, kind state.ChapterKind) string { return string(kind) + ":" + uid }

const namePrefix = "name:"

func nameField(namespace, name string) string { return namePrefix + namespace + "/" + name }

func claimant(claim string) (uid string) {
	_, uid, _ = strings.Cut(claim, " ")
	return uid
}

func (e entry) size() int {
	return len(e.field) + len(e.chapter) + len(e.nameField) + len(e.claim) + 2*fieldOverhead
}

// cut comes before a chapter is held anywhere, since its tenant chooses how large it is.
func cut(chapter state.Chapter) *state.Chapter {
	if len(chapter.Message) > maxMessageBytes {
		chapter.Message = strings.ToValidUTF8(chapter.Message[:maxMessageBytes], "") + "…"
	}
	requestBytes := 0
	for resource := range chapter.Ask.Requests {
		requestBytes += len(resource)
	}
	if requestBytes > maxRequestBytes {
		chapter.Ask.Requests = schemas.Resources{}
	}
	return &chapter
}

// entryOf reports false for a chapter that cannot be stored.
func entryOf(chapter *state.Chapter) (entry, bool) {
	story, pod := &chapter.Story, chapter.Ask.Pod
	data, err := json.Marshal(story)
	e := entry{field: chapterField(pod.UID, chapter.Kind), chapter: string(data)}
	if at := claimTime(story); !at.IsZero() {
		e.nameField, e.claim = nameField(pod.Namespace, pod.Name), fmt.Sprintf("%016d %s", at.UnixMicro(), pod.UID)
	}
	return e, err == nil && len(data) <= maxChapterBytes
}

// claimTime is before the next pod of the name was created. A preemption needs one too, since it may outlast its pod's other chapters.
func claimTime(story *state.Story) time.Time {
	if p := story.Preemption; story.Created.IsZero() && p != nil && !p.At.IsZero() {
		return p.At.Add(-claimMargin)
	}
	return story.Created
}

// lookUp returns, for each of some fields, its values on all pages.
type lookUp func(fields ...string) ([][]string, error)

func (values lookUp) story(uid string) (*state.Story, error) {
	var fields []string
	for _, kind := range state.ChapterKinds {
		fields = append(fields, chapterField(uid, kind))
	}
	found, err := values(fields...)
	chapters := map[state.ChapterKind]*state.Story{}
	for i, repeats := range found {
		for _, text := range repeats {
			if story := new(state.Story); json.Unmarshal([]byte(text), story) == nil && story.Ask.Pod.UID == uid {
				chapters[state.ChapterKinds[i]] = story
				break
			}
		}
	}
	return state.Join(chapters), err
}

func (values lookUp) latest(namespace, name string) (uid string, err error) {
	found, err := values(nameField(namespace, name))
	if err != nil {
		return "", err
	}
	var last string
	for _, claim := range found[0] {
		last = max(last, claim)
	}
	return claimant(last), nil
}
