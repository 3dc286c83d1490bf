package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/workqueue"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// run is one subject on one control plane. No kubelet is simulated, since it would compete for the CPU.
type run struct {
	*lab.ControlPlane
	subject   subject
	results   *report
	processes []*lab.Process
	services  []*lab.Service
	// wiring is that of the separate services.
	wiring lab.Wiring
}

func (r *run) note(measure string, value float64) { r.results.add(measure, r.subject, value) }

func (r *run) start(ctx context.Context) error { return r.subject.start(ctx, r) }

func (r *run) createAll(ctx context.Context, count int, object func(i int) lab.Object) error {
	var mutex sync.Mutex
	var failure error
	workqueue.ParallelizeUntil(ctx, 16, count, func(i int) {
		var err error
		switch object := object(i).(type) {
		case *corev1.Pod:
			_, err = r.Client.CoreV1().Pods(object.Namespace).Create(ctx, object, metav1.CreateOptions{})
		default:
			err = r.Add(ctx, object)
		}
		if err != nil {
			mutex.Lock()
			defer mutex.Unlock()
			failure = err
		}
	})
	return errors.Join(failure, ctx.Err())
}

// awaitWrites waits until the subject has written a subresource of pods so many times.
func (r *run) awaitWrites(ctx context.Context, subresource string, count int) error {
	for {
		if written, err := r.CountWrites(subresource); err != nil || written >= count {
			return err
		}
		if err := pause(ctx, time.Second); err != nil {
			return fmt.Errorf("waiting for %d writes of %s: %w", count, subresource, err)
		}
	}
}

// bindTimes returns, in order, when the subject bound each pod whose name has a prefix.
func (r *run) bindTimes(prefix string) (bound []time.Time, err error) {
	binds, times, err := r.TimedWrites("pods/binding", "")
	for i, bind := range binds {
		if bind.Code == http.StatusCreated && strings.HasPrefix(bind.Name, prefix) {
			bound = append(bound, times[i])
		}
	}
	slices.SortFunc(bound, time.Time.Compare)
	return bound, err
}

// countVictims counts the pods that the subject has deleted.
func (r *run) countVictims() (int, error) {
	writes, err := r.Writes("pods", "")
	victims := map[string]bool{}
	for _, write := range writes {
		if write.Verb == "delete" && write.Code == http.StatusOK {
			victims[write.Name] = true
		}
	}
	return len(victims), err
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

// stopwatch times changes to the pods that carry its label.
type stopwatch struct {
	run     *run
	changes watch.Interface
}

const timedLabel = "timed"

func (r *run) stopwatch(ctx context.Context) (*stopwatch, error) {
	changes, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).Watch(ctx, metav1.ListOptions{LabelSelector: timedLabel, ResourceVersion: "0"})
	return &stopwatch{r, changes}, err
}

// time creates a pod, and returns the milliseconds until the named pod shows a state.
func (s *stopwatch) time(ctx context.Context, pod *lab.PodBuilder, name string, state lab.State) (float64, error) {
	began := time.Now()
	if _, err := s.run.Client.CoreV1().Pods(pod.Namespace).Create(ctx, &pod.Label(timedLabel, "yes").Pod, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	err := s.await(name, state)
	return time.Since(began).Seconds() * 1000, err
}

func (s *stopwatch) await(name string, state lab.State) error {
	for change := range s.changes.ResultChan() {
		if pod, is := change.Object.(*corev1.Pod); is && pod.Name == name && lab.StateOf(pod) == state {
			return nil
		}
	}
	return fmt.Errorf("the watch ended before %s was %s", name, state)
}
