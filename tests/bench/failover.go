package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// failover fills the control plane with a large cluster and gives each service a standby. It then stops
// or kills each leader in turn, and times that until the standby is at work and until a new pod is marked.
func failover(nodes int) func(ctx context.Context, r *run) error {
	return func(ctx context.Context, r *run) error {
		cluster := large{nodes}
		if err := errors.Join(
			r.configure(ctx, cluster.queuesFile()), r.createAll(ctx, nodes, func(i int) lab.Object { return cluster.node(i) }),
			r.createAll(ctx, cluster.running()+cluster.waiting(), func(i int) lab.Object { return cluster.pod(i) }),
			r.start(ctx), r.awaitWrites(ctx, "status", cluster.waiting()), r.profile(ctx, "heap", "heap?gc=1"),
		); err != nil {
			return err
		}
		watch, err := r.stopwatch(ctx)
		if err != nil {
			return err
		}
		f := &failovers{run: r, stopwatch: watch}
		for _, leader := range r.services {
			if err := f.timeService(ctx, leader); err != nil {
				return err
			}
		}
		r.notePeakMemory(r.processes[0])
		written, err := r.CountWrites("status")
		r.note(fmt.Sprintf("status writes for %d waiting pods, failovers included", cluster.waiting()+f.count), float64(written))
		return err
	}
}

type failovers struct {
	*run
	stopwatch *stopwatch
	count     int
}

func (f *failovers) timeService(ctx context.Context, leader *lab.Service) error {
	dir := filepath.Join(f.Dir, "second")
	standby, err := lab.NewService(ctx, dir, leader.Name, f.wiring)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	f.processes = append(f.processes, standby.Process)
	stop, kill := (*lab.Service).Stop, func(s *lab.Service) error { s.Kill(); return nil }
	if err := f.time(ctx, "stop of a still cluster's", leader, standby, stop); err != nil {
		return err
	}
	busy, calm := context.WithCancel(ctx)
	var changing errgroup.Group
	changing.Go(func() error { return f.changePods(busy) })
	err = f.time(ctx, "stop of", standby, leader, stop)
	if err == nil {
		err = f.time(ctx, "crash of", leader, standby, kill)
	}
	calm()
	f.notePeakMemory(standby.Process)
	return errors.Join(err, changing.Wait())
}

func (f *failovers) time(ctx context.Context, what string, leader, standby *lab.Service, end func(*lab.Service) error) error {
	what += " " + leader.Name
	began := time.Now()
	if err := standby.Start(); err != nil {
		return err
	}
	if err := lab.Until(ctx, func() error {
		_, err := standby.Page(ctx, "/readyz")
		return err
	}); err != nil {
		return err
	}
	f.note("start of a standby "+leader.Name+", s", time.Since(began).Seconds())
	if err := pause(ctx, 3*time.Second); err != nil {
		return err
	}
	began = time.Now()
	if err := errors.Join(end(leader), standby.AwaitReady(ctx)); err != nil {
		return err
	}
	f.note(what+": until at work, s", time.Since(began).Seconds())
	f.count++
	name := fmt.Sprint("after-", f.count)
	_, err := f.stopwatch.time(ctx, lab.Pod(name).CPU(1).Select("pool", "none").Queue("root.open"), name, lab.Marked)
	f.note(what+": until a new pod is marked, s", time.Since(began).Seconds())
	return err
}

// changePods annotates one running pod after another until the context ends. A cluster of this size is seldom still.
func (r *run) changePods(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{"changed":"%d"}}}`, time.Now().UnixNano())
	for i := 0; pause(ctx, 200*time.Millisecond) == nil; i++ {
		_, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(ctx, podName(i), types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// notePeakMemory notes nothing where there is no /proc.
func (r *run) notePeakMemory(process *lab.Process) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	var kibibytes float64
	if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
		if _, err := fmt.Sscan(rest, &kibibytes); err == nil {
			r.note("peak memory of "+process.Name+", MiB", kibibytes/1024)
		}
	}
}
