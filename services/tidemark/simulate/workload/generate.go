package workload

import (
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// These are the standard deviations of the logarithm of a turnout and of a length.
const turnoutSpread, classSpread, lengthSpread = 0.15, 0.2, 0.5

// computesFor is the mean time for which a kernel works on after its owner has left.
const computesFor = 2 * time.Hour

type generator struct {
	*scenario.Scenario
	jobs []Job
	// work counts the pods considered, so that a scenario of absentees is bounded too.
	work int
}

func generate(s *scenario.Scenario, jobs []Job) ([]Job, error) {
	g := &generator{Scenario: s, jobs: jobs}
	for _, class := range s.Workload.Classes {
		// A class gathers around its start.
		g.people(class, -class.Over/2, classSpread)
	}
	for _, office := range s.Workload.OfficeHours {
		g.people(office, 0, lengthSpread)
	}
	for _, batch := range s.Workload.Batches {
		g.each(batch.Source, batch.Jobs, func(at time.Time, random *rand.Rand) {
			for range batch.Jobs {
				job := jobOf(batch.Source, batch.Name, at.Add(scale(batch.Over, random.Float64())))
				job.Runs = max(time.Second, scale(batch.RunFor, vary(random, lengthSpread)))
				g.jobs = append(g.jobs, job)
			}
		})
	}
	for _, rollout := range s.Workload.Rollouts {
		g.rollout(rollout)
	}
	if g.work > 10*maxJobs || len(g.jobs) > maxJobs {
		return nil, errTooMany
	}
	return g.jobs, nil
}

// each gives every firing a random source of its own, so that editing one part of a scenario leaves the rest as it was.
func (g *generator) each(source scenario.Source, pods int, fire func(at time.Time, random *rand.Rand)) {
	for at := source.Schedule.Next(g.Start.Add(-time.Second)); !at.IsZero() && at.Before(g.End()); at = source.Schedule.Next(at) {
		g.work += pods
		if g.work > 10*maxJobs || pods > maxJobs || len(g.jobs) > maxJobs {
			g.work = math.MaxInt32
			return
		}
		name := fnv.New64a()
		fmt.Fprint(name, source.Name, at.Unix())
		random := rand.New(rand.NewPCG(uint64(g.Seed), name.Sum64()))
		fire(at.Add(scale(source.Shift, random.Float64())), random)
	}
}

func (g *generator) people(p scenario.People, offset time.Duration, spread float64) {
	g.each(p.Source, p.Users, func(at time.Time, random *rand.Rand) {
		if slices.Contains(g.Workload.Holidays, at.Format(time.DateOnly)) {
			return
		}
		turnout := p.Attendance * vary(random, turnoutSpread)
		for user := range p.Users {
			if random.Float64() >= turnout {
				continue
			}
			// Arrivals peak in the middle of their span.
			job := jobOf(p.Source, fmt.Sprint(p.Name, "-", user), at.Add(offset+scale(p.Over, (random.Float64()+random.Float64())/2)))
			job.Notebook, job.Runs = true, max(time.Second, scale(p.Stay, vary(random, spread)))
			if random.Float64() < p.Forgotten {
				job.Lingers = forgottenFor
				if random.Float64() < p.Computing {
					job.Computes = min(scale(computesFor, vary(random, lengthSpread)), job.Lingers)
				}
			}
			g.jobs = append(g.jobs, job)
		}
	})
}

func (g *generator) rollout(r scenario.Rollout) {
	roll := func(at time.Time, warmAhead time.Duration) {
		for replica := range min(r.Replicas, maxJobs+1) {
			job := jobOf(r.Source, r.Name, at)
			job.Runs, job.Replaces, job.WarmAhead = Forever, fmt.Sprint(r.Name, "/", replica), warmAhead
			g.jobs = append(g.jobs, job)
		}
	}
	roll(g.Start, 0)
	g.each(r.Source, r.Replicas, func(at time.Time, _ *rand.Rand) { roll(at, r.WarmAhead) })
}

func jobOf(source scenario.Source, user string, arrives time.Time) Job {
	return Job{
		Name: source.Name, Namespace: source.Namespace, Queue: source.Queue, User: user, Pool: source.Pool,
		Priority: int32(source.Priority), Requests: source.Requests, Arrives: arrives,
	}
}

// vary returns a log-normal factor whose mean is 1.
func vary(random *rand.Rand, spread float64) float64 {
	return math.Exp(spread*random.NormFloat64() - spread*spread/2)
}

func scale(duration time.Duration, factor float64) time.Duration {
	return time.Duration(min(float64(duration)*factor, float64(Forever))).Round(time.Second)
}
