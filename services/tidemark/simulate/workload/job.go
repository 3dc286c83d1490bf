// Package workload makes the pods of a scenario: from its generators, a CSV, or recorded capacity events.
package workload

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

const (
	// MaxFileBytes is far above a month of a large cluster's notebooks.
	MaxFileBytes = 512 << 20
	maxColumns   = 1000
	maxRowBytes  = 256 << 10
	// maxEventBytes is what NATS carries by default.
	maxEventBytes = 1 << 20
	// forgottenFor is when its owner stops a notebook that nothing else has.
	forgottenFor = 24 * time.Hour
	// Forever outlasts any scenario.
	Forever = 10 * 365 * 24 * time.Hour
)

// maxJobs is far above such a month too. A test lowers it, since counting so far is slow under the race detector.
var maxJobs = 2_000_000

// Job is a pod to be. Its times run from when it starts, so a wait delays its end.
type Job struct {
	Name, Namespace, Queue, User, Pool string
	Priority                           int32
	Requests                           resources.List
	Arrives                            time.Time
	// Runs is how long it is used. A notebook then Lingers unless it is culled, and Computes for the first part of that.
	Runs, Lingers, Computes time.Duration
	Notebook                bool
	// Replaces is the jobs that end when this one starts, named by what they have in common.
	Replaces string
	// WarmAhead is how long before it arrives a seat is asked for.
	WarmAhead time.Duration
	// GangName is what it has in common with the other pods of its job, and Gang is set by Build if there are any.
	GangName string
	Gang     *Gang
	// Recorded is nil unless it comes from a recording.
	Recorded *Recorded
}

// Build returns all of a scenario's jobs in the order of their arrival. The file may be the zero File.
// If it has dates and the scenario has no start, it sets that.
// It warns of what in the scenario and the file could make the results mislead.
func Build(s *scenario.Scenario, file File, warn func(string)) (jobs []Job, err error) {
	for _, key := range s.Unplayed() {
		warn("the simulator keeps no ledger, so the results are those without tidemark." + key)
	}
	fileName := file.Name
	if fileName != "" {
		if jobs, err = readFile(s, file, warn); err != nil {
			return nil, err
		}
	}
	outside := func(job Job) bool { return job.Arrives.Before(s.Start) || !job.Arrives.Before(s.End()) }
	read := len(jobs)
	jobs = slices.DeleteFunc(jobs, outside)
	if len(jobs) < read {
		warn(fmt.Sprintf("%s: %d of %d pods arrive outside the scenario's start and duration, and are left out", fileName, read-len(jobs), read))
	}
	endless := 0
	for i := range jobs {
		if jobs[i].Runs >= Forever && jobs[i].Recorded == nil {
			endless++
		}
	}
	if endless > 0 {
		warn(fmt.Sprintf("%s: %d of %d pods have no end, and run until the scenario's", fileName, endless, len(jobs)))
	}
	if jobs, err = multiply(s, jobs); err != nil {
		return nil, err
	}
	read = len(jobs)
	if jobs, err = generate(s, jobs); err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, outside)
	if fileName != "" && len(jobs) > read {
		warn(fmt.Sprintf("%s: the scenario's generators add %d pods to its %d", fileName, len(jobs)-read, read))
	}
	slices.SortStableFunc(jobs, func(a, b Job) int { return a.Arrives.Compare(b.Arrives) })
	if len(jobs) == 0 || jobs[len(jobs)-1].Arrives.Before(s.Measured()) {
		return nil, fmt.Errorf("no pod arrives between %s and %s: check the workload, start and duration",
			s.Measured().Format(time.DateTime), s.End().Format(time.DateTime))
	}
	if err := assemble(jobs); err != nil {
		return nil, err
	}
	return jobs, nil
}

func readFile(s *scenario.Scenario, file File, warn func(string)) (jobs []Job, err error) {
	if err := file.checkSize(); err != nil {
		return nil, err
	}
	if file.holdsRecording() {
		return readRecording(s, file)
	}
	dated := true
	if file.holdsEvents() {
		jobs, err = readEvents(file, warn)
	} else {
		jobs, dated, err = readCSV(s, file, warn)
	}
	if err == nil && len(jobs) == 0 {
		err = errors.New(file.Name + " has no pods")
	}
	if err != nil {
		return nil, err
	}
	first := slices.MinFunc(jobs, func(a, b Job) int { return a.Arrives.Compare(b.Arrives) }).Arrives
	if !dated {
		for i := range jobs {
			jobs[i].Arrives = jobs[i].Arrives.Add(-s.Workload.Skip)
		}
		return slices.DeleteFunc(jobs, func(job Job) bool { return job.Arrives.Before(s.Start) }), nil
	}
	from := first.Add(s.Workload.Skip).In(s.Start.Location())
	if s.FirstDay == "" {
		s.Start = time.Date(from.Year(), from.Month(), from.Day(), 0, 0, 0, 0, from.Location())
	}
	return slices.DeleteFunc(jobs, func(job Job) bool { return job.Arrives.Before(from) }), nil
}
