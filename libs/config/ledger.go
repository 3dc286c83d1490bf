package config

import (
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Ledger says how usage is kept.
type Ledger struct {
	Timezone string `key:"timezone" longest:"64" default:"UTC" doc:"The IANA time zone in which the days of the ledger, of budgets and of prices begin."`
	Currency string `key:"currency" is:"currency" default:"USD" doc:"The ISO 4217 code of the prices' currency."`

	zone *time.Location
}

// Zone is the ledger's time zone.
func (l *Ledger) Zone() *time.Location {
	if l.zone == nil {
		return time.UTC
	}
	return l.zone
}

func (l *Ledger) check(d *decoder) {
	l.zone, l.Currency = ParseZone(d.Decoder, &l.Timezone), strings.ToUpper(l.Currency)
}

// FairShare says how much the past counts in the order of asks.
type FairShare struct {
	HalfLife time.Duration `key:"halfLife" default:"0s" doc:"How long past use takes to lose half its weight in the order. With 0s, only what runs now counts."`
}

// Price is what some nodes cost.
type Price struct {
	Pool         string  `key:"pool" is:"word" doc:"The pool whose nodes cost this. If absent, any node."`
	InstanceType string  `key:"instanceType" is:"labelValue" doc:"Narrows it to the nodes with this node.kubernetes.io/instance-type."`
	From         string  `key:"from" doc:"The first day on which the price holds, such as 2027-01-01. If absent, it holds for all earlier days too."`
	PerHour      float64 `key:"pricePerHour" required:"true" doc:"What one node costs for an hour."`

	// from is in wall time.
	from time.Time
}

func (p *Price) check(d *decoder) {
	if p.From != "" {
		p.from = d.parseDay(&p.From, p.From).start
	}
}

// narrowness ranks a pool with a type above a type, a type above a pool, and that above neither.
func (p *Price) narrowness() int { return 2*min(1, len(p.InstanceType)) + min(1, len(p.Pool)) }

// PriceOf returns what a node cost for an hour at some time: the narrowest price that held then, and of those the latest.
func (s *Settings) PriceOf(pool, instanceType string, at time.Time) (perHour float64, known bool) {
	var best *Price
	wall := wallClock{zone: s.Ledger.Zone()}.wall(at)
	for i := range s.Prices {
		p := &s.Prices[i]
		if p.Pool != "" && p.Pool != pool || p.InstanceType != "" && p.InstanceType != instanceType || wall.Before(p.from) {
			continue
		}
		if best == nil || p.narrowness() > best.narrowness() || p.narrowness() == best.narrowness() && p.from.After(best.from) {
			best = p
		}
	}
	if best == nil {
		return 0, false
	}
	return best.PerHour, true
}

func checkPrices(d *decoder, prices []Price) {
	seen := map[Price]bool{}
	for i := range prices {
		p := &prices[i]
		same := Price{Pool: p.Pool, InstanceType: p.InstanceType, from: p.from}
		if seen[same] && d.Sound(p) {
			d.ErrorAt(d.At(p), "the nodes of pool %s have two prices from the same day", wording.Quote(p.Pool)).Advise("remove one, or say with from when the later one begins")
		}
		seen[same] = true
	}
}
