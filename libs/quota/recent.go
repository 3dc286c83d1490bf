package quota

import (
	"cmp"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// presentWeight is about what use adds to its mean in a hundredth of a half-life, which is the time from one page to the next.
// So a pod counts from when it is placed or granted, and those with the same past take turns.
const presentWeight = 0.007

// withRecent adds the share of recent use to that of the present. A queue that is under its guarantee stays below 1.
func withRecent(share, recent float64) float64 {
	if share >= 1 {
		return 1 + recent + presentWeight*(share-1)
	}
	sum := recent + presentWeight*share
	return sum / (1 + sum)
}

// recentUse sums the pages for each queue, and for each user of a leaf. The zero value is empty.
type recentUse struct {
	pages map[string]*state.RecentUse
	// sums goes by the paths of the books' queues.
	sums map[string]*recentSum
}

type recentSum struct {
	mean  resources.Tally
	items int
}

func (r *recentUse) of(q *Queue) resources.List {
	if sum := r.sums[q.Settings.Path]; sum != nil {
		return sum.mean.View()
	}
	return nil
}

func (r *recentUse) setPage(key string, page *state.RecentUse) {
	if r.pages == nil {
		r.pages, r.sums = map[string]*state.RecentUse{}, map[string]*recentSum{}
	}
	// Adding comes first, which keeps the sums of those who are on both.
	r.count(page, 1, (*resources.Tally).Add)
	r.count(r.pages[key], -1, (*resources.Tally).Subtract)
	state.Mirror(r.pages, state.Record{Key: key, Value: page})
}

func (r *recentUse) count(page *state.RecentUse, items int, change func(*resources.Tally, resources.List)) {
	if page == nil {
		return
	}
	count := func(path string, mean resources.List) {
		sum := r.sums[path]
		if sum == nil {
			sum = &recentSum{}
			r.sums[path] = sum
		}
		change(&sum.mean, mean)
		if sum.items += items; sum.items == 0 {
			delete(r.sums, path)
		}
	}
	for _, item := range page.Items {
		path := strings.ToLower(item.Queue)
		count(levelPath(path, cmp.Or(item.User, queues.Nobody)), item.Mean)
		// The root has no sibling.
		for ; len(path) > len(queuepath.Root); path = queuepath.Parent(path) {
			count(path, item.Mean)
		}
	}
}
