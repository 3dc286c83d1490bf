// Command bench measures Tidemark beside kube-scheduler and a binder that decides nothing, on a
// real control plane. Each run of each subject gets a fresh one, and the subjects take turns.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// runTimeout bounds one subject's run of one scenario.
const runTimeout = 30 * time.Minute

type scenario struct {
	name     string
	subjects []subject
	// once marks a scenario that is too slow to repeat.
	once bool
	// apiServerFlags follow the lab's own.
	apiServerFlags []string
	run            func(ctx context.Context, r *run) error
	// series replaces run with several, which a subject plays one after another in each round.
	series []func(ctx context.Context, r *run) error
	// byName leaves a scenario out unless -only names it.
	byName bool
}

func main() {
	rounds := flag.Int("rounds", 3, "how many times each subject takes its turn")
	only := flag.String("only", "", "scenarios to run, of throughput, quiet, backlog, long-backlog, guarantee, flood, preemption, queued, shed, failover and hopeless, with commas between; claims, costly-claims and gangs, which needs Volcano, run only if named")
	with := flag.String("with", "", "subjects to run, of up, services, kube-scheduler, kube-scheduler-default, volcano, volcano-default and binder, with commas between")
	nodes := flag.Int("nodes", 5000, "size of the cluster in which services fail over; it has 40 pods for each node")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	schedulers := []subject{together, apart, kubeScheduler}
	tidemarks := []subject{together, apart}
	err := measure(ctx, *rounds, *only, *with, []scenario{
		{name: "throughput", subjects: append(slices.Clone(schedulers), binder), run: throughput},
		{name: "quiet", subjects: schedulers, run: quiet},
		{name: "backlog", subjects: schedulers, run: backlog(2000, 5)},
		{name: "long-backlog", subjects: schedulers, once: true, run: backlog(20000, 1)},
		{name: "guarantee", subjects: tidemarks, once: true, run: guarantee},
		{name: "flood", subjects: tidemarks, once: true, run: flood},
		{name: "preemption", subjects: append(slices.Clone(schedulers), shippedKubeScheduler), once: true, run: preemption},
		{name: "queued", subjects: schedulers, once: true, apiServerFlags: smallServer, run: overload("queued")},
		{name: "shed", subjects: schedulers, once: true, apiServerFlags: sheddingServer, run: overload("shed")},
		{name: "failover", subjects: []subject{apart}, once: true, run: failover(*nodes)},
		{name: "hopeless", subjects: tidemarks, once: true, series: series(hopeless, misfits...)},
		{name: "claims", subjects: append(slices.Clone(schedulers), shippedKubeScheduler), byName: true, run: claimThroughput},
		{name: "costly-claims", subjects: schedulers, once: true, byName: true, series: series(burdened, burdens...)},
		{name: "gangs", subjects: []subject{together, apart, volcano, shippedVolcano}, byName: true, series: series(gangThroughput, 1, 8, 100)},
	})
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func series[T any](play func(T) func(context.Context, *run) error, variants ...T) (runs []func(context.Context, *run) error) {
	for _, variant := range variants {
		runs = append(runs, play(variant))
	}
	return runs
}

func chosen(list, name string) bool {
	return list == "" || slices.Contains(strings.Split(list, ","), name)
}

func measure(ctx context.Context, rounds int, only, with string, scenarios []scenario) error {
	var results report
	defer results.print(os.Stdout)
	for _, s := range scenarios {
		if s.byName && only == "" {
			continue
		}
		if s.series == nil {
			s.series = append(s.series, s.run)
		}
		for round := 0; round < rounds && (round == 0 || !s.once) && chosen(only, s.name); round++ {
			for _, subject := range s.subjects {
				if !chosen(with, subject.name) {
					continue
				}
				fmt.Fprintf(os.Stderr, "%s, round %d: %s\n", s.name, round+1, subject.name)
				for _, s.run = range s.series {
					if err := runOnce(ctx, s, subject, &results); err != nil {
						return fmt.Errorf("%s with %s: %w", s.name, subject.name, err)
					}
				}
			}
		}
	}
	if len(results.rows) == 0 {
		return errors.New("-only and -with leave nothing to measure")
	}
	return nil
}

func runOnce(ctx context.Context, s scenario, subject subject, results *report) (err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	plane, err := lab.Start(ctx, lab.Options{APIServerFlags: s.apiServerFlags})
	if err != nil {
		return err
	}
	r := &run{ControlPlane: plane, subject: subject, results: results}
	defer func() {
		for _, process := range r.processes {
			err = errors.Join(err, process.Crashed())
			process.Kill()
		}
		err = errors.Join(err, plane.Stop())
	}()
	return s.run(ctx, r)
}
