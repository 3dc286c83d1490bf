package workload

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// Gang is what the members of one have in common. None of them works until all run, and they end together.
type Gang struct {
	Size int
	Runs time.Duration
}

// multiply turns a share of a file's pods with accelerators into gangs of copies, by the scenario's seed.
func multiply(s *scenario.Scenario, jobs []Job) ([]Job, error) {
	rule := s.Workload.Gangs
	if rule.Share == 0 {
		return jobs, nil
	}
	random, sizes, total := rand.New(rand.NewPCG(uint64(s.Seed), 0)), make([]int, len(jobs)), 0
	for i, job := range jobs {
		// Every pod draws, so that a higher share keeps the gangs of a lower one.
		chosen, size := random.Float64() < rule.Share, rule.Sizes[random.IntN(len(rule.Sizes))]
		if devices := job.Requests.AcceleratorCount(); !chosen || devices == 0 || job.Notebook || job.GangName != "" {
			size = 1
		} else if rule.MostDevices > 0 {
			size = int(max(1, min(int64(size), int64(float64(rule.MostDevices)/devices))))
		}
		sizes[i], total = size, total+size
	}
	if total > maxJobs {
		return nil, fmt.Errorf("with workload.gangs, the workload has more than %d pods: lower its share or its sizes", maxJobs)
	}
	all := make([]Job, 0, total)
	for i, job := range jobs {
		if sizes[i] > 1 {
			job.GangName = unwritable + strconv.Itoa(i)
		}
		for range sizes[i] {
			all = append(all, job)
		}
	}
	return all, nil
}

// unwritable starts the names that are made up here. No file's cell has a zero byte.
const unwritable = "\x00"

// assemble gives a Gang to the jobs that share a namespace and a GangName with others.
func assemble(jobs []Job) error {
	gangs := map[[2]string]*Gang{}
	for i := range jobs {
		job := &jobs[i]
		if job.GangName == "" {
			continue
		}
		key := [2]string{job.Namespace, job.GangName}
		if gangs[key] == nil {
			gangs[key] = &Gang{}
		}
		job.Gang = gangs[key]
		job.Gang.Size, job.Gang.Runs = job.Gang.Size+1, max(job.Gang.Runs, job.Runs)
		if job.Gang.Size > cluster.MaxGangSize {
			return fmt.Errorf("the gang %s has more than %d members: give each run a name of its own", wording.Quote(job.GangName), cluster.MaxGangSize)
		}
	}
	for i := range jobs {
		if jobs[i].Gang != nil && jobs[i].Gang.Size == 1 {
			jobs[i].Gang = nil
		}
	}
	return nil
}
