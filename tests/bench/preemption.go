package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const urgent = "urgent"

func urgentPod(i int) *lab.PodBuilder {
	pod := lab.Pod(fmt.Sprint(urgent, i))
	pod.Spec.PriorityClassName = urgent
	return pod
}

// preemption times pods that each need one victim. The clock starts before the first is created,
// not at the first write, so that deciding for all of them before writing anything is not free.
func preemption(ctx context.Context, r *run) error {
	const podsPerNode = 4
	nodes := scaled(250)
	pods := nodes * podsPerNode
	if err := errors.Join(
		r.Add(ctx, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgent}, Value: 1000}),
		r.createNodes(ctx, nodes, podsPerNode), r.Add(ctx, spareNode()),
		r.createAll(ctx, pods, func(i int) lab.Object {
			pod := lab.Pod(podName(i)).On(nodeName(i / podsPerNode))
			pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
			return &pod.Pod
		}),
		r.start(ctx),
	); err != nil {
		return err
	}
	// A first bind shows that the scheduler has read the cluster.
	if err := r.Add(ctx, &lab.Pod("first").Select(spare, "yes").Tolerate(spare).Pod); err != nil {
		return err
	}
	if err := r.awaitWrites(ctx, "binding", 1); err != nil {
		return err
	}

	began := time.Now()
	if err := r.createAll(ctx, pods, func(i int) lab.Object { return &urgentPod(i).Pod }); err != nil {
		return err
	}
	bound, err := r.awaitBinds(ctx, urgent, pods)
	if err != nil {
		return err
	}
	victims, victimsErr := r.countVictims()
	statuses, statusesErr := r.CountWrites("status")
	if err := errors.Join(victimsErr, statusesErr); err != nil {
		return err
	}
	if victims != pods {
		return fmt.Errorf("%d pods were bound for %d victims", pods, victims)
	}
	r.note(fmt.Sprintf("%d preemptions, first creation to last bind, s", pods), bound[pods-1].Sub(began).Seconds())
	r.note("status writes a preemption", float64(statuses)/float64(pods))
	r.results.remark("In preemption, each subject is at work before the same pods are created. Victims have no grace period, so none waits for a kubelet.")
	return nil
}

// awaitBinds is bindTimes, once there are enough. It parses the audit log only when that may be so.
func (r *run) awaitBinds(ctx context.Context, prefix string, count int) ([]time.Time, error) {
	for writes := count; ; {
		if err := r.awaitWrites(ctx, "binding", writes); err != nil {
			return nil, err
		}
		bound, err := r.bindTimes(prefix)
		if err != nil || len(bound) >= count {
			return bound, err
		}
		writes += count - len(bound)
	}
}
