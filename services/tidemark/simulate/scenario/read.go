package scenario

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

const (
	formatVersion = 1
	// defaultDay is a Monday.
	defaultDay  = "2027-01-04"
	maxDuration = 400 * 24 * time.Hour
	maxNodes    = 5000
	// maxFirstNodes is for all pools together.
	maxFirstNodes = 4 * maxNodes
	// maxScans bounds the work of a scenario in which nothing happens.
	maxScans = 5_000_000
)

// Columns lists the standard headers of a CSV.
var Columns = []string{
	"name", "arrival", "start", "end", "duration", "idle", "cpu", "cpu_milli", "memory", "memory_mib", "gpu",
	"queue", "user", "namespace", "priority", "pool", "gang",
}

// Read validates a scenario. It returns nil if any problem is an error.
func Read(name string, raw []byte) (*Scenario, yamlfile.Problems) {
	return ReadBeside(name, raw, func(string) ([]byte, error) { return nil, fs.ErrNotExist })
}

// ReadBeside is Read for a scenario whose buffers may name calendars.
func ReadBeside(name string, raw []byte, beside config.Beside) (*Scenario, yamlfile.Problems) {
	if len(raw) > config.MaxBytes {
		return nil, yamlfile.Problems{{File: name, Severity: yamlfile.Error, Message: "the file is larger than 640 KiB"}}
	}
	s := &Scenario{}
	d := yamlfile.Decode(config.Schema, yamlfile.Report{File: name}, raw, s)
	var inCalendars yamlfile.Problems
	if !d.Failed() {
		s.check(checks{d})
		inCalendars = s.readCalendars(checks{d}, beside)
	}
	if d.Failed() {
		return nil, d.Problems()
	}
	return s, append(d.Problems(), inCalendars...)
}

// checks reports errors at the place where a value was written.
type checks struct{ *yamlfile.Decoder }

func (c checks) refuse(address any, cause, fix string) {
	c.ErrorAt(c.At(address), "%s", cause).Advise("%s", fix)
}

// choose refuses a word that is none of the choices.
func (c checks) choose(address any, what, word string, choices []string) {
	if !slices.Contains(choices, word) {
		c.refuse(address, "there is no "+what+" "+wording.Quote(word), wording.Suggest(word, choices))
	}
}

func (s *Scenario) check(c checks) {
	if s.FormatVersion > formatVersion {
		c.refuse(&s.FormatVersion, "this release reads formatVersion 1", "upgrade Tidemark")
	}
	zone := cmp.Or(config.ParseZone(c.Decoder, &s.Timezone), time.UTC)
	s.Start = readDay(c, &s.FirstDay, cmp.Or(s.FirstDay, defaultDay), zone)
	if whole := s.WarmUp + s.Duration; whole > maxDuration || whole/s.Autoscaler.ScanInterval > maxScans {
		c.refuse(&s.Duration, "the scenario is too long", fmt.Sprintf("play at most 400 days, and at most %d scans of the autoscaler", maxScans))
	}
	checkShares(c, &s.Target.Share, &s.Autoscaler.Utilization)
	s.checkPools(c)
	s.checkSettings(c)
	s.checkWorkload(c)
	s.checkHistory(c)
}

func readDay(c checks, address *string, text string, zone *time.Location) time.Time {
	day, err := time.ParseInLocation(time.DateOnly, strings.TrimSpace(text), zone)
	if err != nil || day.Year() < 1971 || day.Year() > 2200 {
		c.refuse(address, "a day cannot be "+wording.Quote(text), "write year, month and day, such as 2027-01-19")
	}
	return day
}

func checkShares(c checks, shares ...*float64) {
	for _, share := range shares {
		if *share > 1 {
			c.refuse(share, fmt.Sprint("a share cannot be ", *share), "write a number from 0 to 1")
		}
	}
}

func (s *Scenario) checkPools(c checks) {
	if len(s.Pools) == 0 {
		c.refuse(s, "the scenario has no pools", "add one, such as pools: [{name: general, allocatable: {cpu: 16, memory: 64Gi}}]")
	}
	for i := range s.Pools {
		pool := &s.Pools[i]
		if slices.Index(s.PoolNames(), pool.Name) < i {
			c.refuse(&pool.Name, "pool "+wording.Quote(pool.Name)+" is defined twice", "rename or remove one")
		}
		if pool.Min > pool.Max || pool.Max > maxNodes {
			c.refuse(pool, "the pool's limits are out of order", fmt.Sprintf("keep min up to max, and max up to %d", maxNodes))
		}
		if s.Autoscaler.Kind == cloudmodel.Karpenter && (pool.Min > 0 || pool.RestartTime > 0) {
			c.refuse(pool, "Karpenter keeps no minimum and stops no node", "remove the pool's min and restartTime")
		}
		c.Spend(c.At(&pool.Min), "nodes in the min of its pools", pool.Min, maxFirstNodes)
		if pool.Allocatable.Get(resources.CPU) == 0 {
			c.refuse(&pool.Allocatable, "a node has no cpu", "add it")
		}
		if _, given := pool.Allocatable.Lookup(resources.Pods); !given {
			pool.Allocatable = pool.Allocatable.Plus(resources.List{{Name: resources.Pods, Value: 110}})
		}
	}
}

func (s *Scenario) checkSettings(c checks) {
	settings := &s.Tidemark.Value
	if len(settings.Pools) > 0 {
		c.refuse(&settings.Pools, "the simulator declares its own pools to Tidemark", "move them to the scenario's pools")
	}
	var buffers []string
	for i := range settings.Buffers {
		buffer := &settings.Buffers[i]
		buffers = append(buffers, buffer.Name)
		s.checkFit(c, &buffer.Pool, &buffer.Requests)
		if len(buffer.NodeSelector) > 0 {
			c.refuse(&buffer.NodeSelector, "simulated nodes have no labels of yours", "name the buffer's pool instead")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Placeholders)) {
		c.choose(&s.Placeholders, "buffer", name, buffers)
	}
}

func (s *Scenario) checkWorkload(c checks) {
	w := &s.Workload
	var sources []*Source
	for _, group := range [][]People{w.Classes, w.OfficeHours} {
		for i := range group {
			checkShares(c, &group[i].Attendance, &group[i].Forgotten, &group[i].Computing)
			sources = append(sources, &group[i].Source)
		}
	}
	for i := range w.Batches {
		checkGangSize(c, &w.Batches[i].Members)
		sources = append(sources, &w.Batches[i].Source)
	}
	for i := range w.Rollouts {
		sources = append(sources, &w.Rollouts[i].Source)
	}
	for i, source := range sources {
		if slices.ContainsFunc(sources[:i], func(other *Source) bool { return other.Name == source.Name }) {
			c.refuse(&source.Name, "the name "+wording.Quote(source.Name)+" is used twice", "rename one")
		}
		s.checkSource(c, source)
	}
	w.Gangs.check(c)
	for i := range w.Holidays {
		w.Holidays[i] = readDay(c, &w.Holidays[i], w.Holidays[i], time.UTC).Format(time.DateOnly)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Columns)) {
		c.choose(&w.Columns, "standard column", name, Columns)
	}
}

func (g *Gangs) check(c checks) {
	checkShares(c, &g.Share)
	if g.Share > 0 && len(g.Sizes) == 0 {
		c.refuse(&g.Share, "the gangs have no sizes", "add some, such as sizes: [2, 4, 8]")
	}
	for i := range g.Sizes {
		checkGangSize(c, &g.Sizes[i])
	}
	if g.GiveUpAfter > 0 && g.GiveUpAfter < time.Minute {
		c.refuse(&g.GiveUpAfter, "a job would start over without pause", "write 1m or more, or 0s for never")
	}
}

func checkGangSize(c checks, size *int) {
	if *size < 1 || *size > cluster.MaxGangSize {
		c.refuse(size, fmt.Sprint("a gang cannot have ", *size, " members"), fmt.Sprint("write 1 to ", cluster.MaxGangSize))
	}
}

func (s *Scenario) checkSource(c checks, source *Source) {
	parsed, err := cron.ParseStandard(strings.TrimSpace(strings.ReplaceAll(source.Cron, "TZ=", "?")))
	if _, fixed := parsed.(*cron.SpecSchedule); err != nil || !fixed {
		c.refuse(&source.Cron, "cron cannot be "+wording.Quote(source.Cron), `write minute, hour, day of month, month and day of week, such as "0 9 * * MON-FRI"`)
	}
	at := c.At(&source.Name)
	source.Schedule, source.Place = parsed, yamlfile.Problem{File: c.File, Line: at.Line, Column: at.Column}.Place()
	s.checkFit(c, &source.Pool, &source.Requests)
}

func (s *Scenario) checkFit(c checks, pool *string, requests *resources.List) {
	if *pool != "" && !slices.Contains(s.PoolNames(), *pool) {
		c.choose(pool, "pool", *pool, s.PoolNames())
	} else if slices.ContainsFunc(*requests, func(amount resources.Amount) bool { return amount.Value > resources.MaxRequest }) {
		c.refuse(requests, "no pod may request so much", "check the units")
	} else if !s.CouldHold(*pool, *requests) {
		c.refuse(requests, "no node could hold such a pod", "ask for less, or give the pool more")
	}
}
