package askstore

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// memoryShelves holds each shelf's pages, oldest first.
type memoryShelves struct {
	mu    sync.RWMutex
	pages [shelves][]*memoryPage
}

type memoryPage struct {
	fields          map[string]string
	bytes           int
	opened, written time.Time
}

func (p *memoryPage) expired(now time.Time) bool { return now.Sub(p.written) > state.StoryLifetime }

// Tell implements Store.
func (m *Memory) Tell(chapter state.Chapter) {
	if e, fits := entryOf(cut(chapter)); fits {
		m.stories.add(shelfOf(chapter.Kind), e, time.Now())
	}
}

// Story implements Store.
func (m *Memory) Story(_ context.Context, uid string) (*state.Story, error) {
	return lookUp(m.stories.values).story(uid)
}

// Latest implements Store.
func (m *Memory) Latest(_ context.Context, namespace, name string) (string, error) {
	return lookUp(m.stories.values).latest(namespace, name)
}

func (m *memoryShelves) add(s shelf, e entry, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	pages := m.pages[s]
	if last := len(pages) - 1; last < 0 || pages[last].bytes+e.size() > pageBytes || now.Sub(pages[last].opened) >= pageOpenFor {
		pages = slices.DeleteFunc(pages, func(p *memoryPage) bool { return p.expired(now) })
		pages = append(slices.Delete(pages, 0, max(0, len(pages)+1-pagesPerShelf)), &memoryPage{fields: map[string]string{}, opened: now})
		m.pages[s] = pages
	}
	page := pages[len(pages)-1]
	page.bytes, page.written = page.bytes+e.size(), now
	if page.fields[e.field] == "" {
		page.fields[e.field] = e.chapter
	}
	if e.claim > page.fields[e.nameField] {
		page.fields[e.nameField] = e.claim
	}
}

func (m *memoryShelves) values(fields ...string) ([][]string, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	found, now := make([][]string, len(fields)), time.Now()
	for _, page := range slices.Concat(m.pages[:]...) {
		for i, field := range fields {
			if value, has := page.fields[field]; has && !page.expired(now) {
				found[i] = append(found[i], value)
			}
		}
	}
	return found, nil
}
