package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	formatVersion = 1
	// defaultDay is a Monday.
	defaultDay  = "2027-01-04"
	maxDuration = 400 * 24 * time.Hour
	maxNodes    = 5000
	// maxScans bounds the work of a scenario in which nothing happens.
	maxScans = 5_000_000
)

// Columns lists the standard headers of a CSV.
var Columns = []string{
	"name", "arrival", "start", "end", "duration", "idle", "cpu", "cpu_milli", "memory", "memory_mib", "gpu",
	"queue", "user", "namespace", "priority", "pool",
}

// Read validates a scenario. It returns nil if any problem is an error.
func Read(name string, raw []byte) (*Scenario, config.Problems) {
	s := &Scenario{}
	problems := config.Decode(name, raw, s, s.check)
	if len(problems.Errors()) > 0 {
		return nil, problems
	}
	return s, problems
}

func (s *Scenario) check(c config.Checks) {
	if s.FormatVersion > formatVersion {
		c.Refuse(&s.FormatVersion, "this release reads formatVersion 1", "upgrade Tidemark")
	}
	zone := cmp.Or(c.Zone(&s.Timezone), time.UTC)
	s.Start = readDay(c, &s.FirstDay, cmp.Or(s.FirstDay, defaultDay), zone)
	if whole := s.WarmUp + s.Duration; whole > maxDuration || whole/s.Autoscaler.ScanInterval > maxScans {
		c.Refuse(&s.Duration, "the scenario is too long", fmt.Sprintf("play at most 400 days, and at most %d scans of the autoscaler", maxScans))
	}
	checkShares(c, &s.Target.Share, &s.Autoscaler.Utilization)
	s.checkPools(c)
	s.checkSettings(c)
	s.checkWorkload(c)
}

func readDay(c config.Checks, address *string, text string, zone *time.Location) time.Time {
	day, err := time.ParseInLocation(time.DateOnly, strings.TrimSpace(text), zone)
	if err != nil || day.Year() < 1971 || day.Year() > 2200 {
		c.Refuse(address, "a day cannot be "+config.Quote(text), "write year, month and day, such as 2027-01-19")
	}
	return day
}

func checkShares(c config.Checks, shares ...*float64) {
	for _, share := range shares {
		if *share > 1 {
			c.Refuse(share, fmt.Sprint("a share cannot be ", *share), "write a number from 0 to 1")
		}
	}
}

func (s *Scenario) checkPools(c config.Checks) {
	if len(s.Pools) == 0 {
		c.Refuse(s, "the scenario has no pools", "add one, such as pools: [{name: general, allocatable: {cpu: 16, memory: 64Gi}}]")
	}
	for i := range s.Pools {
		pool := &s.Pools[i]
		if slices.Index(s.PoolNames(), pool.Name) < i {
			c.Refuse(&pool.Name, "pool "+config.Quote(pool.Name)+" is defined twice", "rename or remove one")
		}
		if pool.Min > pool.Max || pool.Max > maxNodes {
			c.Refuse(pool, "the pool's limits are out of order", fmt.Sprintf("keep min up to max, and max up to %d", maxNodes))
		}
		if pool.Allocatable.Get(resources.CPU) == 0 {
			c.Refuse(&pool.Allocatable, "a node has no cpu", "add it")
		}
		if _, given := pool.Allocatable.Lookup(resources.Pods); !given {
			pool.Allocatable = pool.Allocatable.Plus(resources.List{{Name: resources.Pods, Value: 110}})
		}
	}
}

func (s *Scenario) checkSettings(c config.Checks) {
	settings := &s.Tidemark.Settings
	if len(settings.Pools) > 0 {
		c.Refuse(&settings.Pools, "the simulator declares its own pools to Tidemark", "move them to the scenario's pools")
	}
	var buffers []string
	for i := range settings.Buffers {
		buffer := &settings.Buffers[i]
		buffers = append(buffers, buffer.Name)
		s.checkFit(c, &buffer.Pool, &buffer.Requests)
		if len(buffer.NodeSelector) > 0 {
			c.Refuse(&buffer.NodeSelector, "simulated nodes have no labels of yours", "name the buffer's pool instead")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Placeholders)) {
		c.Choose(&s.Placeholders, "buffer", name, buffers)
	}
}

func (s *Scenario) checkWorkload(c config.Checks) {
	w := &s.Workload
	var sources []*Source
	for _, group := range [][]People{w.Classes, w.OfficeHours} {
		for i := range group {
			checkShares(c, &group[i].Attendance, &group[i].Forgotten, &group[i].Computing)
			sources = append(sources, &group[i].Source)
		}
	}
	for i := range w.Batches {
		sources = append(sources, &w.Batches[i].Source)
	}
	for i := range w.Rollouts {
		sources = append(sources, &w.Rollouts[i].Source)
	}
	for i, source := range sources {
		if slices.ContainsFunc(sources[:i], func(other *Source) bool { return other.Name == source.Name }) {
			c.Refuse(&source.Name, "the name "+config.Quote(source.Name)+" is used twice", "rename one")
		}
		s.checkSource(c, source)
	}
	for i := range w.Holidays {
		w.Holidays[i] = readDay(c, &w.Holidays[i], w.Holidays[i], time.UTC).Format(time.DateOnly)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Columns)) {
		c.Choose(&w.Columns, "standard column", name, Columns)
	}
}

func (s *Scenario) checkSource(c config.Checks, source *Source) {
	parsed, err := cron.ParseStandard(strings.TrimSpace(strings.ReplaceAll(source.Cron, "TZ=", "?")))
	if _, fixed := parsed.(*cron.SpecSchedule); err != nil || !fixed {
		c.Refuse(&source.Cron, "cron cannot be "+config.Quote(source.Cron), `write minute, hour, day of month, month and day of week, such as "0 9 * * MON-FRI"`)
	}
	source.Schedule = parsed
	s.checkFit(c, &source.Pool, &source.Requests)
}

func (s *Scenario) checkFit(c config.Checks, pool *string, requests *resources.List) {
	if *pool != "" && !slices.Contains(s.PoolNames(), *pool) {
		c.Choose(pool, "pool", *pool, s.PoolNames())
	} else if !s.CouldHold(*pool, *requests) {
		c.Refuse(requests, "no node could hold such a pod", "ask for less, or give the pool more")
	}
}
