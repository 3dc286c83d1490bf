package askstore

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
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
	fieldOverhead = 96
	// maxChapterBytes is passed only by a pod that requests hundreds of resources.
	maxChapterBytes = 16 << 10
	maxMessageBytes = 512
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
	// The claim of a later pod sorts higher. Both are empty for a chapter that does not say when its pod was created.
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

// entryOf reports false for a chapter that cannot be stored.
func entryOf(chapter *state.Chapter) (entry, bool) {
	story, pod := chapter.Story, chapter.Ask.Pod
	if len(story.Message) > maxMessageBytes {
		story.Message = strings.ToValidUTF8(story.Message[:maxMessageBytes], "") + "…"
	}
	data, err := json.Marshal(&story)
	if len(data) > maxChapterBytes {
		story.Ask.Requests = nil
		data, err = json.Marshal(&story)
	}
	e := entry{field: chapterField(pod.UID, chapter.Kind), chapter: string(data)}
	if !story.Created.IsZero() {
		e.nameField, e.claim = nameField(pod.Namespace, pod.Name), fmt.Sprintf("%016d %s", story.Created.UnixMicro(), pod.UID)
	}
	return e, err == nil && len(data) <= maxChapterBytes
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
