package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// restart fills the control plane with a large cluster, lets Tidemark settle, and then restarts each
// service in turn. It notes how long each takes to be at work again, and its peak memory by then.
func restart(nodes int) func(ctx context.Context, r *run) error {
	return func(ctx context.Context, r *run) error {
		cluster := large{nodes}
		if err := errors.Join(
			r.configure(ctx, cluster.queuesFile()), r.createAll(ctx, nodes, func(i int) lab.Object { return cluster.node(i) }),
			r.createAll(ctx, cluster.running()+cluster.waiting(), func(i int) lab.Object { return cluster.pod(i) }),
		); err != nil {
			return err
		}
		if err := r.start(ctx); err != nil {
			return err
		}
		if err := errors.Join(r.awaitWrites(ctx, "status", cluster.waiting()), r.profile(ctx, "heap", "heap?gc=1")); err != nil {
			return err
		}
		for _, service := range r.services {
			r.notePeakMemory(service.Process)
		}
		for _, service := range r.services {
			if err := r.timeRestart(ctx, service, ""); err != nil {
				return err
			}
		}
		busy, stop := context.WithCancel(ctx)
		var changing errgroup.Group
		changing.Go(func() error { return r.changePods(busy) })
		err := r.timeRestart(ctx, r.services[1], " while a pod changes each 200 ms")
		if stop(); errors.Join(err, changing.Wait()) != nil {
			return errors.Join(err, changing.Wait())
		}
		r.notePeakMemory(r.processes[0])
		written, err := r.CountWrites("status")
		r.note(fmt.Sprintf("status writes for %d waiting pods, restarts included", cluster.waiting()), float64(written))
		return err
	}
}

func (r *run) timeRestart(ctx context.Context, service *lab.Service, while string) error {
	if err := errors.Join(pause(ctx, 3*time.Second), service.Stop()); err != nil {
		return err
	}
	began := time.Now()
	if err := service.Start(); err != nil {
		return err
	}
	if err := service.AwaitReady(ctx); err != nil {
		return err
	}
	r.note("restart of "+service.Name+while+", s", time.Since(began).Seconds())
	// Its first steps count toward the peak.
	err := pause(ctx, 3*time.Second)
	r.notePeakMemory(service.Process)
	return err
}

// changePods annotates one running pod after another until the context ends. A cluster of this
// size is never still, and a new core in one that is must wait for a list of every pod.
func (r *run) changePods(ctx context.Context) error {
	patch := []byte(`{"metadata":{"annotations":{"changed":"yes"}}}`)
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
