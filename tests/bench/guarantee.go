package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	guaranteeDelay = time.Second
	// retryPeriod is the longest that the core leaves a failed search for victims before it may repeat it.
	retryPeriod = 15 * time.Second
)

// guaranteeQueues gives steady a guarantee of all that it uses, so that it can spare no pod. That
// shows only once its pods are looked at, which a higher priority might not need.
func guaranteeQueues(steadyCores, claimedCores int) string {
	return fmt.Sprintf(`partitions:
- name: default
  queues:
  - name: root
    submitacl: "*"
    queues:
    - {name: steady, resources: {guaranteed: {vcore: %d}}}
    - {name: claimant, resources: {guaranteed: {vcore: %d}}, properties: {preemption.delay: %s}}
    - {name: bystanders}
`, steadyCores, claimedCores, guaranteeDelay)
}

// guarantee times bystanders while many pods have a right to preempt, and find no victim.
func guarantee(ctx context.Context, r *run) error {
	const podsPerNode, coresPerPod = 4, 4
	nodes, waiting := scaled(5000), scaled(2000)
	if err := errors.Join(
		r.configure(ctx, guaranteeQueues(nodes*podsPerNode*coresPerPod, 2*waiting)),
		r.createNodes(ctx, nodes, podsPerNode*coresPerPod), r.Add(ctx, spareNode()),
		r.createAll(ctx, nodes*podsPerNode, func(i int) lab.Object {
			return &lab.Pod(podName(i)).CPU(coresPerPod).Queue("root.steady").On(nodeName(i / podsPerNode)).Pod
		}),
		r.start(ctx),
	); err != nil {
		return err
	}
	others := r.bystanders(ctx)
	idle, err := others.idle(ctx, "guarantee")
	if err := errors.Join(err, r.noteCPU(ctx, "guarantee, idle", retryPeriod)); err != nil {
		return err
	}

	if err := r.createAll(ctx, waiting, func(i int) lab.Object { return &indexed(i).Queue("root.claimant").Pod }); err != nil {
		return err
	}
	early, earlyErr := others.send(ctx, 1, guaranteeDelay)
	late, lateErr := others.send(ctx, 1, retryPeriod)
	if err := errors.Join(earlyErr, lateErr,
		others.compare(ctx, fmt.Sprintf("guarantee, %d just arrived", waiting), early, idle),
		others.compare(ctx, fmt.Sprintf("guarantee, %d past their delay", waiting), late, idle),
	); err != nil {
		return err
	}

	// Writing the marks is work with a cause, and must be over before the CPU is measured.
	marked, err := r.awaitMarks(ctx, "root.claimant", waiting)
	phase := fmt.Sprintf("guarantee, %d wait and nothing changes", waiting)
	r.note(phase+": pods marked", float64(marked))
	if err := errors.Join(err, r.noteCPU(ctx, phase, 2*retryPeriod)); err != nil {
		return err
	}
	victims, victimsErr := r.countVictims()
	bound, boundErr := r.bindTimes("sweep")
	if victims > 0 || len(bound) > 0 {
		return fmt.Errorf("%d pods were preempted and %d of the waiting pods bound, where none should be", victims, len(bound))
	}
	return errors.Join(victimsErr, boundErr)
}

// awaitMarks returns how many of a queue's pods are marked, once that is all of them or patience has run out.
func (r *run) awaitMarks(ctx context.Context, queue string, count int) (int, error) {
	for began := time.Now(); ; {
		pods, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{LabelSelector: lab.QueueLabel + "=" + queue, ResourceVersion: "0"})
		if err != nil {
			return 0, err
		}
		marked := 0
		for i := range pods.Items {
			if lab.StateOf(&pods.Items[i]) == lab.Marked {
				marked++
			}
		}
		if err := pause(ctx, 2*time.Second); err != nil || marked == count || time.Since(began) > time.Minute {
			return marked, err
		}
	}
}
