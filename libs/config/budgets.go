package config

import (
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Budget limits the hours that a queue, or each of its users, may use in a period.
type Budget struct {
	Name   string `key:"name" required:"true" is:"word" doc:"The name that pods and events give."`
	Queue  string `key:"queue" required:"true" longest:"4096" is:"queuePath" doc:"The queue whose use counts, with all that is under it."`
	Per    string `key:"per" oneOf:"queue user" default:"queue" doc:"Whether the hours are for the whole queue, or for each of its users."`
	Period string `key:"period" oneOf:"day week month" doc:"How often the budget renews. A week begins on Monday."`
	From   string `key:"from" doc:"The first day on which the budget holds, such as 2027-01-19."`
	Until  string `key:"until" doc:"The last day on which it holds. Without a period, the hours are for all the days from the first to this."`
	Hours  Hours  `key:"hours" required:"true" doc:"The hours of each resource. For memory, 100Gi is one GiB for 100 hours."`

	// days is in wall time. Either end may be zero.
	days span
}

// Hours has the hours of one core, byte or device, by resource.
type Hours map[string]float64

// PerUser reports whether each user has the hours.
func (b *Budget) PerUser() bool { return b.Per == "user" }

// BudgetPeriod is a time for which a budget's hours must last. It excludes its end.
type BudgetPeriod struct {
	Start, End time.Time
	// Renews is false for a budget's last period.
	Renews bool
}

// PeriodAt returns the period that holds a time, in UTC, or false outside the budget's days.
func (b *Budget) PeriodAt(at time.Time, zone *time.Location) (BudgetPeriod, bool) {
	c := wallClock{zone: zone}
	today := c.wall(at).Truncate(day)
	if today.Before(b.days.start) || !b.days.end.IsZero() && !today.Before(b.days.end) {
		return BudgetPeriod{}, false
	}
	period := b.days
	switch b.Period {
	case "day":
		period = span{today, today.Add(day)}
	case "week":
		monday := today.AddDate(0, 0, -(int(today.Weekday())+6)%7)
		period = span{monday, monday.AddDate(0, 0, 7)}
	case "month":
		first := today.AddDate(0, 0, 1-today.Day())
		period = span{first, first.AddDate(0, 1, 0)}
	}
	if period.start.Before(b.days.start) {
		period.start = b.days.start
	}
	renews := b.days.end.IsZero() || period.end.Before(b.days.end)
	if !renews {
		period.end = b.days.end
	}
	return BudgetPeriod{c.instant(period.start), c.instant(period.end), renews}, true
}

// Midnight returns the moment at which a day begins in a zone, also where a clock change skips or repeats 00:00.
func Midnight(year int, month time.Month, dayOfMonth int, zone *time.Location) time.Time {
	return wallClock{zone: zone}.instant(time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC))
}

func (b *Budget) check(d *decoder) {
	if b.From != "" {
		b.days.start = d.parseDay(&b.From, b.From).start
	}
	if b.Until != "" {
		b.days.end = d.parseDay(&b.Until, b.Until).end
		d.checkOrder(&b.Until, b.days)
	}
	switch {
	case !d.Sound(b):
	case len(b.Hours) == 0:
		d.ErrorAt(d.At(&b.Hours), "budget %s has no hours", wording.Quote(b.Name)).Advise("name a resource, such as nvidia.com/gpu: 20")
	case b.Period == "" && (b.From == "" || b.Until == ""):
		d.ErrorAt(d.At(b), "budget %s does not say for how long its hours are", wording.Quote(b.Name)).Advise("add period, or both from and until")
	case b.Period == "" && b.days.start.AddDate(2, 0, 0).Before(b.days.end):
		d.ErrorAt(d.At(&b.Until), "budget %s lasts over two years, and the ledger would forget its start", wording.Quote(b.Name)).Advise("split it in two")
	}
}

func checkBudgets(d *decoder, budgets []Budget) {
	seen := names{}
	for i := range budgets {
		seen.checkUnique(d, "budget", &budgets[i].Name)
	}
}

func (d *decoder) readHours(node *yaml.Node, f yamlfile.Field) Hours {
	hours := Hours{}
	for _, pair := range d.resourceEntries(node, f) {
		name, at := pair.Key.Value, yamlfile.PositionOf(pair.Key)
		if !d.Expect(pair.Value, yaml.ScalarNode, yamlfile.Field{Key: wording.Quote(name)}, "a number of hours") {
			continue
		}
		if name == vcore {
			name = resources.CPU
		}
		value, fix := parseHours(name, strings.TrimSpace(pair.Value.Value))
		if fix != "" {
			d.ErrorAt(at, "%s cannot have %s of %s", f.Key, wording.Quote(pair.Value.Value), wording.Quote(pair.Key.Value)).Advise("%s", fix)
			continue
		}
		if other, both := hours[name]; both && other != value {
			d.reportBothNames(at)
		}
		hours[name] = value
	}
	return hours
}

// parseHours refuses the suffix m, which could be meant as minutes.
func parseHours(name, text string) (hours float64, fix string) {
	const number = "write a number of hours without a unit, such as 20 or 0.5"
	switch {
	case !isResourceName(name):
		return 0, "name cpu, memory, pods, ephemeral-storage or a resource such as nvidia.com/gpu"
	case !kubernetesQuantity.MatchString(text) || !strings.ContainsAny(text, "0123456789") || strings.HasSuffix(text, "m"):
		return 0, number
	}
	quantity, err := resource.ParseQuantity(text)
	if hours = quantity.AsApproximateFloat64(); err == nil && name == resources.Memory && hours > 0 && hours < 1<<20 {
		return 0, "that is in hours of one byte, so give it a unit: 100Gi is one GiB for 100 hours"
	}
	if err != nil {
		return 0, number
	}
	return hours, ""
}
