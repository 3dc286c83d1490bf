package timekeeping

import (
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// A pod's use of a resource is measured against the nearest queue at or above its own that guarantees that resource.
// What that guarantee covers is shared among such pods in proportion, so no pod is singled out as the borrower.

// guarantor is a queue that guarantees something, with the next such queue above it.
type guarantor struct {
	path    string
	amounts resources.List
	above   *guarantor
}

func guarantorOf(queue *queues.Queue) *guarantor {
	for ; queue != nil; queue = queue.Parent {
		if len(queue.Guaranteed) > 0 {
			return &guarantor{queue.Path, queue.Guaranteed, guarantorOf(queue.Parent)}
		}
	}
	return nil
}

// equal takes nil for no guarantor.
func (g *guarantor) equal(other *guarantor) bool {
	if g == nil || other == nil {
		return g == other
	}
	return g.path == other.path && slices.Equal(g.amounts, other.amounts) && g.above.equal(other.above)
}

// guarantee is one resource of a guarantor, while anything under it uses some.
type guarantee struct {
	guaranteeKey
	// own is what is measured against it, and nested what the guarantees under it cover, which comes out of it first.
	own, nested int64
	children    int
	// seconds is coveredFor as of since.
	seconds float64
	since   time.Time
}

// guaranteeKey has the amounts too, so that an edited guarantee is another.
type guaranteeKey struct {
	path, resource string
	amount         int64
	parent         *guarantee
}

type guarantees map[guaranteeKey]*guarantee

func (g *guarantee) covered() int64 { return min(g.own, max(0, g.amount-g.nested)) }

func (g *guarantee) fraction() float64 { return float64(g.covered()) / float64(max(1, g.own)) }

// coveredFor is the seconds for which one unit of own would have been covered, had it been there from the first.
func (g *guarantee) coveredFor(now time.Time) float64 {
	return g.seconds + now.Sub(g.since).Seconds()*g.fraction()
}

// use adds to what is used under a guarantor, which may be nil. It returns the guarantee that this is measured against, if any.
func (all guarantees) use(by *guarantor, resource string, more int64, now time.Time) *guarantee {
	nearest := all.find(by, resource)
	own, nested := more, int64(0)
	for g := nearest; g != nil; g = g.parent {
		before := g.covered() + g.nested
		g.seconds, g.since = g.coveredFor(now), now
		g.own, g.nested = g.own+own, g.nested+nested
		own, nested = 0, g.covered()+g.nested-before
		if g.own == 0 && g.children == 0 {
			delete(all, g.guaranteeKey)
			if g.parent != nil {
				g.parent.children--
			}
		}
	}
	return nearest
}

func (all guarantees) find(by *guarantor, resource string) *guarantee {
	for by != nil && by.amounts.Get(resource) <= 0 {
		by = by.above
	}
	if by == nil {
		return nil
	}
	key := guaranteeKey{by.path, resource, by.amounts.Get(resource), all.find(by.above, resource)}
	if all[key] == nil {
		all[key] = &guarantee{guaranteeKey: key}
		if key.parent != nil {
			key.parent.children++
		}
	}
	return all[key]
}
