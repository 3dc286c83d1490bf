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

// Read validates a scenario. It returns nil if any problem is an error.
func Read(name string, raw []byte) (*Scenario, yamlfile.Problems) {
	return ReadBeside(name, raw, func(string) ([]byte, error) { return nil, fs.ErrNotExist })
}

// ReadBeside is Read for a scenario that may name other files: a configuration, and calendars.
func ReadBeside(name string, raw []byte, beside config.Beside) (*Scenario, yamlfile.Problems) {
	if len(raw) > config.MaxBytes {
		return nil, yamlfile.Problems{{File: name, Severity: yamlfile.Error, Message: "the file is larger than 640 KiB"}}
	}
	s, c := decode(name, raw)
	var elsewhere yamlfile.Problems
	if !c.Failed() {
		elsewhere = s.complete(c, beside)
	}
	if c.Failed() {
		return nil, append(elsewhere.Errors(), c.Problems()...)
	}
	return s, append(c.Problems(), elsewhere...)
}

// decode reads the file twice, since its time zone may stand below what takes it.
func decode(name string, raw []byte) (s *Scenario, c checks) {
	zone := time.UTC
	for range 2 {
		s = &Scenario{Calendars: map[string]config.CalendarFile{}}
		c = checks{Decoder: yamlfile.Decode(schemaIn(zone), yamlfile.Report{File: name}, raw, s)}
		if !c.Failed() {
			zone = config.ParseZone(c.Decoder, &s.Timezone)
		}
		if c.Failed() {
			return s, c
		}
	}
	s.Start = readDay(c, &s.FirstDay, cmp.Or(s.FirstDay, defaultDay), zone)
	return s, c
}

// complete checks a scenario with the files that it names, and returns the problems that have a place in those.
func (s *Scenario) complete(c checks, beside config.Beside) yamlfile.Problems {
	p := s.readProduction(c, beside)
	if s.inheritPools(c, &p.settings); c.Failed() {
		return p.problems
	}
	s.check(c)
	problems := append(p.problems, s.readCalendars(c, beside)...)
	if len(s.Configuration) > 0 && !c.Failed() {
		s.adopt(c, p)
	}
	if !c.Failed() {
		s.readFeeds(c, beside)
		s.checkBufferUses(c)
	}
	return problems
}

// checks reports errors at the place where a value was written.
type checks struct {
	*yamlfile.Decoder
	// A value from another file is reported at elsewhere, after a subject that says which it is.
	elsewhere yamlfile.Position
	subject   string
}

func (c checks) refuse(address any, cause, fix string) {
	c.ErrorAt(cmp.Or(c.At(address), c.elsewhere), "%s%s", c.subject, cause).Advise("%s", fix)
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
	if whole := s.WarmUp + s.Duration; whole > maxDuration || whole/s.Autoscaler.ScanInterval > maxScans {
		c.refuse(&s.Duration, "the scenario is too long", fmt.Sprintf("play at most 400 days, and at most %d scans of the autoscaler", maxScans))
	}
	checkShares(c, &s.Target.Share, &s.Autoscaler.Utilization)
	s.checkPools(c)
	s.Observed.check(c, s)
	s.checkSettings(c)
	s.checkWorkload(c)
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
		if s.Autoscaler.Kind == cloudmodel.Karpenter && (pool.Min > 0 && pool.Min < pool.Max || pool.RestartTime > 0) {
			c.refuse(pool, "Karpenter keeps no minimum and stops no node", "give the pool "+wording.Quote(pool.Name)+" min: 0, and no restartTime")
		}
		if pool.Nodes > pool.Max {
			c.refuse(&pool.Nodes, "the pool starts with more nodes than its max", "raise max")
		}
		c.Spend(c.At(&pool.Min, &pool.Nodes), "nodes at the start", max(pool.Min, pool.Nodes), maxFirstNodes)
		if pool.Allocatable.Get(resources.CPU) == 0 {
			c.ErrorAt(c.At(&pool.Allocatable, pool, &s.Configuration), "a node of the pool %s has no cpu", wording.Quote(pool.Name)).
				Advise("give its size, such as allocatable: {cpu: 16, memory: 64Gi}")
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
	for i := range settings.Buffers {
		s.checkBuffer(c, &settings.Buffers[i])
	}
}

func (s *Scenario) checkBuffer(c checks, buffer *config.Buffer) {
	s.checkFit(c, &buffer.Pool, &buffer.Requests)
	selected := func(pool Pool) bool {
		return cmp.Or(buffer.Pool, pool.Name) == pool.Name && (&cluster.Node{Labels: pool.NodeLabels}).HasLabels(buffer.NodeSelector)
	}
	if len(buffer.NodeSelector) > 0 && !slices.ContainsFunc(s.Pools, selected) {
		c.refuse(&buffer.NodeSelector, "no simulated node has the labels that the nodeSelector names", "add them to the labels of a pool")
	}
}

// checkBufferUses checks the keys that speak of buffers, which may be production's.
func (s *Scenario) checkBufferUses(c checks) {
	var buffers []string
	for _, buffer := range s.Tidemark.Value.Buffers {
		buffers = append(buffers, buffer.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Placeholders)) {
		c.choose(&s.Placeholders, "buffer", name, buffers)
	}
	s.checkHistory(c)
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
	w.checkColumns(c)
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
