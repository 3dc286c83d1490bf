package scenario

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Paths is a list of files. One alone may be written without the list.
type Paths []string

// production is the configuration that a scenario points at.
type production struct {
	// files holds the text of queues.yaml and of tidemark.yaml, by those names.
	files    map[string][]byte
	settings config.Settings
	// problems are those that have a place in its own files.
	problems yamlfile.Problems
}

// readProduction checks each file as `tidemark validate` does, and gives the scenario their calendars.
func (s *Scenario) readProduction(c checks, beside config.Beside) *production {
	p := &production{files: map[string][]byte{}}
	for _, path := range s.Configuration {
		raw, err := beside(path)
		if err != nil {
			c.refuse(&s.Configuration, "the configuration cannot be read: "+wording.Escape(err.Error()), "give its path from the scenario's folder")
			continue
		}
		near := func(name string) ([]byte, error) { return beside(filepath.Join(filepath.Dir(path), name)) }
		format, parsed, problems := config.Examine(path, raw, config.Circumstances{Beside: near})
		p.problems = append(p.problems, problems...)
		files, err := filesIn(format, raw)
		if parsed == nil || err != nil {
			c.refuse(&s.Configuration, wording.Quote(path)+" is no valid configuration", "give queues.yaml and tidemark.yaml, or the manifest of their ConfigMap")
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if p.files[name] != nil {
				c.refuse(&s.Configuration, "the configuration has "+name+" twice", "give the two files, or else their ConfigMap")
			}
			p.files[name] = files[name]
		}
		if format != config.QueuesFile {
			p.settings = parsed.Settings
			maps.Copy(s.Calendars, parsed.Calendars)
		}
	}
	return p
}

func filesIn(format config.Format, raw []byte) (map[string][]byte, error) {
	if format != config.Manifest {
		return map[string][]byte{string(format): raw}, nil
	}
	var configMap corev1.ConfigMap
	err := yaml.Unmarshal(plaintext.Of(raw), &configMap)
	verdict := config.Judge(&configMap, nil)
	files := map[string][]byte{config.QueuesFile: verdict.Queues, config.SettingsFile: verdict.Settings}
	maps.DeleteFunc(files, func(_ string, text []byte) bool { return len(text) == 0 })
	return files, err
}

// inheritPools gives each pool what it leaves open and the pool of its name declares. A scenario without pools takes all that have a size.
func (s *Scenario) inheritPools(c checks, settings *config.Settings) {
	if len(s.Pools) == 0 {
		for _, declared := range settings.Pools {
			if len(declared.Allocatable) == 0 {
				c.refuse(&s.Configuration, "its pool "+wording.Quote(declared.Name)+" has no allocatable, and there is no node to learn it from", "list the pools in the scenario, and give that one its size")
			}
			var pool Pool
			yamlfile.Decode(config.Schema, yamlfile.Report{}, nil, &pool) // for its defaults
			pool.Name = declared.Name
			s.Pools = append(s.Pools, pool)
		}
	}
	for i := range s.Pools {
		pool := &s.Pools[i]
		if price, known := settings.PriceOf(pool.Name, "", s.Start); known && !c.Written(&pool.Price) {
			pool.Price = price
		}
		if at := slices.IndexFunc(settings.Pools, func(declared config.Pool) bool { return declared.Name == pool.Name }); at >= 0 {
			pool.inherit(c, &settings.Pools[at])
		}
	}
}

func (p *Pool) inherit(c checks, declared *config.Pool) {
	labels := map[string]string{}
	for _, more := range []map[string]string{declared.NodeSelector, declared.Labels, p.NodeLabels} {
		maps.Copy(labels, more)
	}
	p.NodeLabels = labels
	if !c.Written(&p.Allocatable) {
		p.Allocatable = declared.Allocatable
	}
	if !c.Written(&p.Taints) {
		p.Taints = declared.Taints
	}
	if !c.Written(&p.Min) {
		p.Min = declared.Min
	}
	if !c.Written(&p.Max) && declared.Max != nil {
		p.Max = min(*declared.Max, maxNodes)
	}
}

// adopt puts the production configuration under what the scenario says itself.
func (s *Scenario) adopt(c checks, p *production) {
	schema := schemaIn(s.Start.Location())
	if s.Queues.Tree == nil {
		yamlfile.Decode(schema, yamlfile.Report{}, p.files[config.QueuesFile], &s.Queues)
	}
	if s.Queues.Tree == nil {
		// Without queues.yaml, a cluster makes a queue of each namespace.
		yamlfile.Decode(schema, yamlfile.Report{}, []byte(config.UnlimitedQueues), &s.Queues)
	}
	if !c.Written(&s.Tidemark.Value.Buffers) {
		s.checkAdoptedBuffers(c, p.settings.Buffers)
	}
	var adopted yamlfile.WithTree[config.Settings]
	yamlfile.Decode(schema, yamlfile.Report{}, p.files[config.SettingsFile], &adopted)
	delete(adopted.Tree, "pools")
	for _, buffer := range Tree(adopted.Tree).Each("buffers") {
		delete(buffer, "resourceClaimTemplates")
	}
	// Trees hold only what JSON can, and JSON is YAML.
	text, _ := json.Marshal(overlay(adopted.Tree, s.Tidemark.Tree))
	s.Tidemark = yamlfile.WithTree[config.Settings]{}
	for _, problem := range yamlfile.Decode(schema, yamlfile.Report{}, text, &s.Tidemark).Problems().Errors() {
		c.refuse(&s.Configuration, "as it is simulated, "+problem.Message, problem.Fix)
	}
	if c.Failed() {
		return
	}
	if _, _, err := s.Config(); err != nil {
		c.refuse(&s.Configuration, "as it is simulated, "+err.Error(), "")
	}
}

func (s *Scenario) checkAdoptedBuffers(c checks, buffers []config.Buffer) {
	at := c.At(&s.Configuration)
	for i := range buffers {
		buffer := &buffers[i]
		subject := "its buffer " + buffer.Name
		s.checkBuffer(checks{Decoder: c.Decoder, elsewhere: at, subject: "for " + subject + ", "}, buffer)
		if len(buffer.ClaimTemplates) > 0 {
			c.WarnAt(at, "%s has claims, and is played without them", subject).Advise("simulated nodes offer only their allocatable")
		}
		if zone := s.Start.Location().String(); keepsUTC(buffer) && zone != "UTC" {
			c.WarnAt(at, "%s names no time zone, so its windows are played in %s but the cluster opens them in UTC", subject, zone).Advise("give it a timezone")
		}
	}
}

// overlay merges mappings key by key. Anything else above replaces what is below.
func overlay(below, above map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, below)
	for key, value := range above {
		lower, isMapping := merged[key].(map[string]any)
		if upper, is := value.(map[string]any); is && isMapping {
			value = overlay(lower, upper)
		}
		merged[key] = value
	}
	return merged
}
