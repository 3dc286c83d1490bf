package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	throughputNodes = 1000
	throughputPods  = 5000
	samples         = 50
	// rest lets the work that one sample caused finish before the next.
	rest = 50 * time.Millisecond
)

func (r *run) createNodes(ctx context.Context, count, cores int) error {
	return r.createAll(ctx, count, func(i int) lab.Object { return &lab.Node(nodeName(i)).CPU(cores).Node })
}

func (r *run) configure(ctx context.Context, queues string) error {
	return r.Add(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: lab.Namespace, Name: lab.ConfigMap}, Data: map[string]string{"queues.yaml": queues},
	})
}

// throughput times a backlog that fits, from the first bind to the last, by the API server's audit log.
func throughput(ctx context.Context, r *run) error {
	if err := errors.Join(
		r.createNodes(ctx, throughputNodes, 16),
		r.createAll(ctx, throughputPods, func(i int) lab.Object { return &sized(i, 500+i%1000).Pod }),
	); err != nil {
		return err
	}
	if err := r.start(ctx); err != nil {
		return err
	}
	if err := errors.Join(r.profile(ctx, "cpu", "profile?seconds=5"), r.awaitWrites(ctx, "binding", throughputPods)); err != nil {
		return err
	}
	binds, times, bindsErr := r.TimedWrites("pods/binding", "")
	statuses, statusesErr := r.CountWrites("status")
	if err := errors.Join(bindsErr, statusesErr); err != nil {
		return err
	}
	for _, bind := range binds {
		if bind.Code != http.StatusCreated {
			return fmt.Errorf("the API server answered the bind of %s with %d", bind.Name, bind.Code)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	r.note("binds a second", throughputPods/times[len(times)-1].Sub(times[0]).Seconds())
	r.note("status writes for 5000 pods that fit", float64(statuses))
	return nil
}

const quietQueues = `partitions:
- name: default
  placementrules: [{name: provided}, {name: fixed, value: root.open}]
  queues: [{name: root, submitacl: "*", queues: [{name: open}, {name: small, resources: {max: {vcore: 8}}}]}]
`

// quiet times one pod at a time, from the start of its creation to a watch showing the outcome.
func quiet(ctx context.Context, r *run) error {
	const warm = "warm"
	if err := errors.Join(
		r.configure(ctx, quietQueues), r.createNodes(ctx, 100, 4),
		r.Add(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: warm}, Value: -10}),
		r.createAll(ctx, samples, func(i int) lab.Object {
			return &lab.Node(fmt.Sprint(warm, i)).CPU(1).Label(warm, "yes").Taint(warm).Node
		}),
		r.createAll(ctx, samples, func(i int) lab.Object {
			pod := lab.Pod(fmt.Sprint("placeholder", i)).Label("app", "jupyterhub").Label("component", "user-placeholder").On(fmt.Sprint(warm, i))
			pod.Spec.PriorityClassName, pod.Spec.TerminationGracePeriodSeconds = warm, new(int64(0))
			return &pod.Pod
		}),
		r.start(ctx),
	); err != nil {
		return err
	}
	watch, err := r.stopwatch(ctx)
	if err != nil {
		return err
	}
	defer watch.changes.Stop()
	if _, err := watch.time(ctx, lab.Pod("first"), "first", lab.Bound); err != nil {
		return err
	}
	for _, step := range []struct {
		measure string
		pod     func(name string) *lab.PodBuilder
		state   lab.State
	}{
		{"create to bound", lab.Pod, lab.Bound},
		{"placeholder displaced", func(name string) *lab.PodBuilder { return lab.Pod(name).Select(warm, "yes").Tolerate(warm) }, lab.Bound},
		{"create to marked", func(name string) *lab.PodBuilder { return lab.Pod(name).CPU(9) }, lab.Marked},
	} {
		for i := range samples {
			pod := step.pod(fmt.Sprintf("%c%d-%d", step.measure[0], len(step.measure), i))
			took, err := watch.time(ctx, pod, pod.Name, step.state)
			if err := errors.Join(err, pause(ctx, rest)); err != nil {
				return err
			}
			r.note(step.measure+", ms", took)
		}
	}
	if r.subject.tidemark {
		return resets(ctx, r, watch)
	}
	return nil
}

// resets times a rival's creation to the mark being taken back, and counts what all that wrote.
func resets(ctx context.Context, r *run, watch *stopwatch) error {
	const rounds = 2 * samples
	before, err := r.CountWrites("status")
	if err != nil {
		return err
	}
	if _, err := watch.time(ctx, lab.Pod("marked").CPU(6).Queue("root.small"), "marked", lab.Marked); err != nil {
		return err
	}
	for i := range rounds {
		rival := lab.Pod(fmt.Sprint("rival", i)).CPU(4).Queue("root.small")
		took, err := watch.time(ctx, rival, "marked", lab.QuotaExceeded)
		if err := errors.Join(err, pause(ctx, rest),
			r.Client.CoreV1().Pods(rival.Namespace).Delete(ctx, rival.Name, *metav1.NewDeleteOptions(0)),
			watch.await("marked", lab.Marked), pause(ctx, rest),
		); err != nil {
			return err
		}
		r.note("headroom lost to mark reset, ms", took)
	}
	busy, busyErr := r.CountWrites("status")
	pauseErr := pause(ctx, 3*time.Second)
	idle, idleErr := r.CountWrites("status")
	r.note("status writes a change of verdict", float64(busy-before)/(2*rounds+1))
	r.note("status writes in 3 idle seconds", float64(idle-busy))
	return errors.Join(busyErr, pauseErr, idleErr)
}

// backlog times a pod that fits, created as a node joins that one of many waiting pods can use.
func backlog(waiting, joins int) func(ctx context.Context, r *run) error {
	return func(ctx context.Context, r *run) error {
		if err := errors.Join(
			r.createNodes(ctx, 200, 2), r.createAll(ctx, waiting, func(i int) lab.Object { return &sized(i, 3000).Pod }), r.start(ctx),
		); err != nil {
			return err
		}
		// kube-scheduler backs a failed pod off for a while, which would hide it from the first node.
		if err := errors.Join(r.awaitWrites(ctx, "status", waiting), pause(ctx, 5*time.Second)); err != nil {
			return err
		}
		before, err := r.CountWrites("status")
		if err != nil {
			return err
		}
		watch, err := r.stopwatch(ctx)
		if err != nil {
			return err
		}
		defer watch.changes.Stop()
		for i := range joins {
			if err := r.Add(ctx, &lab.Node(fmt.Sprint("new", i)).CPU(4).Node); err != nil {
				return err
			}
			pod := lab.Pod(fmt.Sprint("small", i)).CPU(2)
			took, err := watch.time(ctx, pod, pod.Name, lab.Bound)
			if err := errors.Join(err, pause(ctx, time.Second)); err != nil {
				return err
			}
			r.note(fmt.Sprintf("a pod that fits behind %d, ms", waiting), took)
		}
		after, err := r.CountWrites("status")
		r.note(fmt.Sprintf("status writes a node that joins behind %d", waiting), float64(after-before)/float64(joins))
		return err
	}
}
