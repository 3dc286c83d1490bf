package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// maxCharges bounds the keys that are billed one by one. Beyond it, new ones are billed by the row, which can move a cent.
const maxCharges = 200_000

// biller splits the nodes' bill. It gives whole cents to the ledger's own keys, before any filter or grouping,
// so that every report of a period agrees with every other to the cent.
type biller struct {
	query      *Query
	settings   *config.Settings
	maxCharges int
	charges    map[payer]*charge
	unpriced   map[nodeKind]float64
	till       till
}

type nodeKind struct{ pool, instanceType string }

// payer is a key, and whether it passes the filters.
type payer struct {
	ledger.Key
	wanted bool
}

type charge struct {
	payer
	cents, unpricedSeconds float64
}

// till rounds a running sum rather than each amount, so that the cents it hands out add up to that sum.
type till struct {
	exact float64
	paid  api.Money
}

func (t *till) take(cents float64) api.Money {
	before := t.paid
	t.exact += cents
	t.paid = api.Money(math.Round(t.exact))
	return t.paid - before
}

func newBiller(query *Query, settings *config.Settings) *biller {
	return &biller{query: query, settings: settings, maxCharges: maxCharges, charges: map[payer]*charge{}, unpriced: map[nodeKind]float64{}}
}

func (b *biller) add(at time.Time, table *ledger.Table) {
	type price struct {
		perHour float64
		known   bool
	}
	prices := map[nodeKind]price{}
	for key, row := range table.All() {
		for column, seconds := range row.All() {
			if column.Measure != ledger.NodeTime {
				continue
			}
			nodes := nodeKind{key.Pool, column.Name}
			p, seen := prices[nodes]
			if !seen {
				p.perHour, p.known = b.settings.PriceOf(nodes.pool, nodes.instanceType, at)
				prices[nodes] = p
			}
			if c := b.chargeOf(key); p.known {
				c.cents += seconds * p.perHour * 100 / secondsPerHour
			} else {
				c.unpricedSeconds += seconds
				b.unpriced[nodes] += seconds
			}
		}
	}
}

func (b *biller) chargeOf(key ledger.Key) *charge {
	p := payer{key, b.query.wants(&key)}
	c := b.charges[p]
	if c == nil && len(b.charges) >= b.maxCharges {
		if p.Key = (ledger.Key{Kind: key.Kind}); p.wanted {
			p.Key = b.query.rowOf(key)
		}
		p.Pool = key.Pool
		c = b.charges[p]
	}
	if c == nil {
		c = &charge{payer: p}
		b.charges[p] = c
	}
	return c
}

// settle returns the cost of each row of what was added since the last call.
func (b *biller) settle() map[ledger.Key]*api.Cost {
	charges := make([]*charge, 0, len(b.charges))
	for _, c := range b.charges {
		charges = append(charges, c)
	}
	clear(b.charges)
	slices.SortFunc(charges, compareCharges)
	costs := map[ledger.Key]*api.Cost{}
	for len(charges) > 0 {
		end := slices.IndexFunc(charges, func(c *charge) bool { return c.Pool != charges[0].Pool })
		if end < 0 {
			end = len(charges)
		}
		for at, cost := range b.splitPool(charges[:end]) {
			if c := charges[at]; c.wanted {
				row := b.query.rowOf(c.Key)
				costs[row] = cmp.Or(costs[row], &api.Cost{})
				addCost(costs[row], cost)
			}
		}
		charges = charges[end:]
	}
	return costs
}

// compareCharges keeps each pool together, and within it each queue, so that the rounding of their parts cancels out.
func compareCharges(a, b *charge) int {
	found := cmp.Or(strings.Compare(a.Pool, b.Pool), cmp.Compare(a.Kind, b.Kind))
	ours, theirs := partsOf(&a.Key), partsOf(&b.Key)
	for at := 0; found == 0 && at < len(ours); at++ {
		found = strings.Compare(*ours[at], *theirs[at])
	}
	return cmp.Or(found, order.TrueFirst(a.wanted, b.wanted))
}

// splitPool passes a pool's overhead on to its pods, in proportion to their direct cost. Without any, it stays where it is.
func (b *biller) splitPool(charges []*charge) []api.Cost {
	costs := make([]api.Cost, len(charges))
	var use float64
	var overhead api.Money
	for at, c := range charges {
		costs[at] = api.Cost{Direct: b.till.take(c.cents), UnpricedNodeSeconds: c.unpricedSeconds}
		if c.Kind == ledger.Pods {
			use += c.cents
		} else {
			overhead += costs[at].Direct
		}
	}
	var shares till
	for at, c := range charges {
		switch {
		case use <= 0:
		case c.Kind == ledger.Pods:
			costs[at].IdleShare = shares.take(float64(overhead) * c.cents / use)
		default:
			costs[at].IdleShare = -costs[at].Direct
		}
		costs[at].Total = costs[at].Direct + costs[at].IdleShare
	}
	return costs
}

func addCost(sum *api.Cost, cost api.Cost) {
	sum.Direct, sum.IdleShare, sum.Total = sum.Direct+cost.Direct, sum.IdleShare+cost.IdleShare, sum.Total+cost.Total
	sum.UnpricedNodeSeconds = thousandths(sum.UnpricedNodeSeconds + cost.UnpricedNodeSeconds)
}

func (b *biller) bill() *api.Bill {
	bill := &api.Bill{Currency: b.settings.Ledger.Currency, Total: b.till.paid, Unpriced: []api.Unpriced{}}
	for nodes, seconds := range b.unpriced {
		bill.Unpriced = append(bill.Unpriced, api.Unpriced{Pool: nodes.pool, InstanceType: nodes.instanceType, NodeSeconds: thousandths(seconds)})
	}
	slices.SortFunc(bill.Unpriced, func(a, b api.Unpriced) int {
		return cmp.Or(cmp.Compare(b.NodeSeconds, a.NodeSeconds), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.InstanceType, b.InstanceType))
	})
	return bill
}
