package reporting

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	sampleEvery, minSampleGap = time.Minute, 5 * time.Second
	maxInstanceTypes          = 32
	otherInstanceType         = "other"
)

// sampler announces the active users, and the cores that serve them.
type sampler struct {
	catalog *pools.Catalog
	nodes   map[string]machine
	// stale means that the nodes or the pools changed after they were last looked at.
	stale           bool
	last            schemas.UsageSampled
	sampled, looked time.Time
}

type machine struct {
	instanceType string
	millicores   int64
}

func (s *sampler) configure(settings config.Settings) {
	s.catalog.SetSettings(settings)
	s.stale = true
}

func (s *sampler) apply(record state.Record) {
	if node := state.ValueOf[cluster.Node](record); node != nil {
		s.nodes[record.Key] = machine{node.Labels[corev1.LabelInstanceTypeStable], node.Allocatable.Get(resources.CPU)}
		slim := *node
		slim.Images, record.Value = nil, &slim
	} else if record.Kind == state.KindNode {
		delete(s.nodes, record.Key)
	}
	s.catalog.Apply(record)
	s.stale = true
}

func (s *sampler) step(now time.Time, users int) (events []state.Announcement, next time.Time) {
	steady := now.Before(s.sampled.Add(sampleEvery))
	if steady && !s.stale && users == s.last.ActiveUsers {
		return nil, s.sampled.Add(sampleEvery)
	}
	if due := s.looked.Add(minSampleGap); now.Before(due) {
		return nil, due
	}
	s.catalog.Advance(now)
	sample := schemas.UsageSampled{ActiveUsers: users, Cores: s.cores()}
	s.looked, s.stale = now, false
	if !steady || users != s.last.ActiveUsers || !maps.Equal(sample.Cores, s.last.Cores) {
		s.last, s.sampled = sample, now
		events = []state.Announcement{{ID: fmt.Sprint("usage.", now.UnixMilli()), Time: now, Data: sample}}
	}
	return events, s.sampled.Add(sampleEvery)
}

func (s *sampler) cores() map[string]float64 {
	millicores := map[string]int64{}
	for name, m := range s.nodes {
		if phase, _ := s.catalog.PhaseOf(name); phase == pools.Standby {
			continue
		}
		if pool := s.catalog.PoolOf(name); m.instanceType == "" && pool != nil {
			m.instanceType = pool.Name
		}
		millicores[cmp.Or(m.instanceType, otherInstanceType)] += m.millicores
	}
	largestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(millicores[b], millicores[a]), cmp.Compare(a, b)) }
	cores := map[string]float64{}
	for rank, name := range slices.SortedFunc(maps.Keys(millicores), largestFirst) {
		amount := float64(millicores[name]) / 1000
		if rank >= maxInstanceTypes {
			name = otherInstanceType
		}
		cores[name] += amount
	}
	return cores
}
