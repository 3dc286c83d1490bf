package pressure

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
)

// These bound a round. What they cut off is left for the next one.
const (
	maxReliefs  = 128
	maxSearches = 2048
	// maxSteps is shared by the search for the smallest sets and the search for room on other nodes.
	maxSteps = 1 << 21
)

// round is one call of Choose: the cluster as it is going to be.
type round struct {
	*Gauge
	now   time.Time
	spent budgets.Spent
	// servers is the candidates that are not in a relief, longest idle first.
	servers []*server
	idle    map[*tracked]*server
	byNode  map[string][]*server
	byMeter map[*quota.Meter][]*server
	// hosting names the nodes in byNode, by their longest idle server.
	hosting []string
	// waiting holds the asks that are left without a node, and awaited the nodes that are about to get a pod.
	waiting []*ask
	awaited map[string]bool

	// These go by UID: the claims of asks that were given a node, the shared claims that a pod is in, and whether it has left them.
	assumed  map[string]*devices.Assumption
	sharings multimap.Lists[string, *sharing]
	gone     map[string]bool

	// changes is all that the round did to the gauge, and relieved the part of it that is the reliefs.
	changes, relieved []change
	books             []*quota.Book
	shapes            []*placement.Shape

	searches, steps int
	reliefs         []Relief
}

// server is a candidate. The warned have the lowest places, and then those that have been idle longest.
type server struct {
	*tracked
	place  int
	warned bool
}

func byPlace(a, b *server) int { return cmp.Compare(a.place, b.place) }

// change is a pod that comes to, or goes from, a node and a quota. Either may be absent.
type change struct {
	pod   *cluster.Pod
	node  string
	book  *quota.Book
	comes bool
}

func (t *tracked) departure() change { return change{pod: t.pod, node: t.pod.Node, book: t.book} }

func (g *Gauge) newRound(idle []Candidate, now time.Time) *round {
	r := &round{
		Gauge: g, now: now, idle: map[*tracked]*server{}, awaited: map[string]bool{},
		assumed: map[string]*devices.Assumption{}, sharings: multimap.Lists[string, *sharing]{}, gone: map[string]bool{},
		spent: budgets.SpentAt(&g.policy.Config.Settings, g.spending, now),
	}
	for _, t := range g.leaving.oldestFirst() {
		if t.isLeaving(now) && !t.pod.Placeholder {
			r.noteSharing(t)
			r.play(t.departure())
		}
	}
	r.chargeKept()
	for _, candidate := range slices.SortedFunc(slices.Values(idle), func(a, b Candidate) int {
		return cmp.Or(order.TrueFirst(a.Warned, b.Warned), cmp.Compare(b.IdleFor, a.IdleFor), cmp.Compare(a.PodUID, b.PodUID))
	}) {
		t := g.pods[candidate.PodUID]
		// To stop a member would break its gang.
		if t != nil && t.pod.Node != "" && t.pod.Member == nil && !t.pod.Placeholder && !t.pod.Terminating && !t.isLeaving(now) && r.idle[t] == nil {
			r.noteSharing(t)
			r.idle[t] = &server{t, len(r.servers), candidate.Warned}
			r.servers = append(r.servers, r.idle[t])
		}
	}
	r.byNode, r.byMeter = map[string][]*server{}, map[*quota.Meter][]*server{}
	for _, s := range r.servers {
		if r.byNode[s.pod.Node] == nil {
			r.hosting = append(r.hosting, s.pod.Node)
		}
		r.byNode[s.pod.Node] = append(r.byNode[s.pod.Node], s)
		if s.book != nil {
			for _, meter := range s.book.Meters {
				r.byMeter[meter] = append(r.byMeter[meter], s)
			}
		}
	}
	return r
}

// end leaves the gauge as the round found it.
func (r *round) end() {
	r.rewind(0)
	for _, book := range r.books {
		r.policy.Books.Close(book)
	}
	for _, shape := range r.shapes {
		r.cluster.Release(shape)
	}
	r.cluster.TakeOpened()
	r.cluster.TakeWoken()
}

func (r *round) open(account cluster.Account) *quota.Book {
	r.books = append(r.books, r.policy.Books.Open(account))
	return r.books[len(r.books)-1]
}

func (r *round) shapeOf(pod *cluster.Pod) *placement.Shape {
	r.shapes = append(r.shapes, r.cluster.Acquire(pod))
	return r.shapes[len(r.shapes)-1]
}

func (r *round) play(c change) {
	r.changes = append(r.changes, c)
	r.carryOut(c)
}

// rewind undoes all but the first count changes.
func (r *round) rewind(count int) {
	for _, c := range slices.Backward(r.changes[count:]) {
		r.carryOut(c.reversed())
	}
	r.changes = r.changes[:count]
}

func (c change) reversed() change {
	c.comes = !c.comes
	return c
}

func (r *round) carryOut(c change) {
	move, count := r.cluster.Remove, (*quota.Book).Refund
	if c.comes {
		move, count = r.cluster.Add, (*quota.Book).Charge
	}
	if c.node != "" {
		move(c.pod, c.node)
		r.moveClaims(c)
	}
	if c.book != nil {
		count(c.book, quota.LoadOf(c.pod))
		r.passCharges(c)
	}
}

// without answers a question as if these servers were gone.
func (r *round) without(servers []*server, question func() bool) bool {
	defer r.rewind(len(r.changes))
	for _, s := range servers {
		r.play(s.departure())
	}
	return question()
}

// offer adds a relief, whose servers are then no longer candidates.
func (r *round) offer(servers []*server, cause, message string) {
	relief := Relief{Cause: cause, Message: message}
	for _, s := range servers {
		s.chosen, relief.PodUIDs = true, append(relief.PodUIDs, s.pod.UID)
	}
	for _, s := range slices.Clone(servers) {
		same := func(other *server) bool { return other == s }
		r.servers, r.byNode[s.pod.Node] = slices.DeleteFunc(r.servers, same), slices.DeleteFunc(r.byNode[s.pod.Node], same)
		if s.book != nil {
			for _, meter := range s.book.Meters {
				r.byMeter[meter] = slices.DeleteFunc(r.byMeter[meter], same)
			}
		}
	}
	r.reliefs = append(r.reliefs, relief)
}
