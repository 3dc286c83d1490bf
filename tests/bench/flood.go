package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const floodQueues = `partitions:
- name: default
  queues: [{name: root, submitacl: "*", queues: [{name: flood}, {name: bystanders}]}]
`

// flood times bystanders while another queue's pods, which all fit, wait for their binds.
func flood(ctx context.Context, r *run) error {
	const podsPerNode = 40
	pods := scaled(20000)
	if err := errors.Join(
		r.configure(ctx, floodQueues), r.createNodes(ctx, pods/podsPerNode+1, podsPerNode), r.Add(ctx, spareNode()), r.start(ctx),
	); err != nil {
		return err
	}
	others := r.bystanders(ctx)
	idle, err := others.idle(ctx, "flood")
	if err != nil {
		return err
	}

	// A running scheduler would bind much of the flood while the rest is being created.
	before, err := r.CountWrites("binding")
	if err := errors.Join(err, r.restartAround(ctx, func() error {
		return r.createAll(ctx, pods, func(i int) lab.Object { return &lab.Pod(podName(i)).Queue("root.flood").Pod })
	})); err != nil {
		return err
	}
	if err := r.awaitWrites(ctx, "binding", before+1); err != nil {
		return err
	}
	probes, sendErr := others.send(ctx, samples, 0)
	bound, boundErr := r.bindTimes("p")
	if err := errors.Join(sendErr, boundErr); err != nil {
		return err
	}
	if len(bound) == pods {
		return fmt.Errorf("all %d pods were bound before the last bystander was created: raise -scale", pods)
	}
	phase := fmt.Sprintf("flood of %d", pods)
	r.note(phase+": pods unbound at the last bystander's creation", float64(pods-len(bound)))
	return others.compare(ctx, phase, probes, idle)
}
