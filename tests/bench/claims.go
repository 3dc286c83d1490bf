package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	driver         = "gpu.example.com"
	devicesPerNode = 8
	oneDevice      = "one"
)

// equip creates nodes with their slices, a class and a template for one device, and starts the claim controller.
func (r *run) equip(ctx context.Context, nodes int) error {
	controller, err := r.StartClaimController(ctx, r.Dir)
	if err != nil {
		return err
	}
	r.processes = append(r.processes, controller)
	return errors.Join(
		r.Add(ctx, lab.DeviceClass(driver)), r.Add(ctx, lab.ClaimTemplate(oneDevice, lab.DeviceRequest("gpu", driver, 1))), r.createNodes(ctx, nodes, 64),
		r.createAll(ctx, nodes, func(i int) lab.Object { return lab.Slice(driver, nodeName(i), devicesPerNode) }),
	)
}

// claimThroughput times a backlog of pods that want half of the devices, from the first write to a claim until the last bind.
func claimThroughput(ctx context.Context, r *run) error {
	nodes := scaled(500)
	pods := nodes * devicesPerNode / 2
	if err := errors.Join(
		r.equip(ctx, nodes), r.createAll(ctx, pods, func(i int) lab.Object { return &sized(i, 500+i%1000).ClaimFrom(oneDevice).Pod }), r.awaitClaims(ctx),
	); err != nil {
		return err
	}
	if err := r.start(ctx); err != nil {
		return err
	}
	if err := errors.Join(r.profile(ctx, "cpu", "profile?seconds=5"), r.awaitWrites(ctx, "binding", pods)); err != nil {
		return err
	}
	bound, boundErr := r.bindTimes("p")
	writes, times, writesErr := r.TimedWrites("", "")
	if err := errors.Join(boundErr, writesErr, r.checkAllocations(ctx, pods)); err != nil {
		return err
	}
	if len(bound) != pods {
		return fmt.Errorf("%d of %d pods were bound", len(bound), pods)
	}
	var claimed []time.Time
	for i, write := range writes {
		if strings.HasPrefix(write.Resource, "resourceclaims") {
			claimed = append(claimed, times[i])
		}
	}
	r.note("pods with claims bound a second", float64(pods)/bound[pods-1].Sub(slices.MinFunc(claimed, time.Time.Compare)).Seconds())
	r.note("writes to claims for each pod", float64(len(claimed))/float64(pods))
	return nil
}

// awaitClaims waits until the controller has made every pod's claim, which is no work of the subject's.
func (r *run) awaitClaims(ctx context.Context) error {
	for {
		pods, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil || !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return len(lab.ClaimNames(&pod)) < len(pod.Spec.ResourceClaims) }) {
			return err
		}
		if err := pause(ctx, time.Second); err != nil {
			return fmt.Errorf("waiting for the claims: %w", err)
		}
	}
}

func (r *run) checkAllocations(ctx context.Context, count int) error {
	list, err := r.Client.ResourceV1().ResourceClaims(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var allocations lab.Allocations
	for i := range list.Items {
		allocations.Observe(&list.Items[i], false)
	}
	r.note("devices given twice", float64(len(allocations.GivenTwice())))
	// kube-scheduler 1.34.3 has a race that does so when it binds quickly.
	if taken := allocations.Taken(); taken != count && r.subject.tidemark {
		return fmt.Errorf("%d pods have %d devices; given twice: %v", count, taken, allocations.GivenTwice())
	}
	return nil
}

// A burden is a claim that no node can satisfy, and that takes long to refuse.
type burden struct {
	name  string
	claim resourcev1.DeviceClaim
}

var burdens = []burden{
	{"a costly selector", resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{lab.DeviceRequest("gpu", driver, 1, lab.CostlySelector(driver))}}},
	{"a hopeless claim", backtracking()},
}

// backtracking wants each device of a node, and the last to have the uuid of the first. That fails in every order, and only at its end.
func backtracking() (claim resourcev1.DeviceClaim) {
	for i := range devicesPerNode {
		claim.Requests = append(claim.Requests, lab.DeviceRequest(fmt.Sprint("gpu-", i), driver, 1))
	}
	claim.Constraints = []resourcev1.DeviceConstraint{{
		Requests: []string{claim.Requests[0].Name, claim.Requests[devicesPerNode-1].Name}, MatchAttribute: new(resourcev1.FullyQualifiedName(driver + "/uuid")),
	}}
	return claim
}

// burdened times bystanders while one pod of another queue has such a claim. Those that fit have a claim too.
func burdened(b burden) func(context.Context, *run) error {
	return func(ctx context.Context, r *run) error {
		const window, spareDevices = 10 * time.Second, 128
		template := lab.ClaimTemplate("burden")
		template.Spec.Spec.Devices = b.claim
		if err := errors.Join(
			r.configure(ctx, floodQueues), r.equip(ctx, scaled(500)), r.Add(ctx, template), r.Add(ctx, spareNode()),
			r.createAll(ctx, 2, func(i int) lab.Object {
				slice := lab.Slice(driver, fmt.Sprint(spare, i), spareDevices)
				slice.Spec.NodeName = new(spare)
				return slice
			}),
			r.start(ctx),
		); err != nil {
			return err
		}
		others := r.bystanders(ctx)
		others.template = oneDevice
		idle, err := others.idle(ctx, b.name)
		if err != nil {
			return err
		}
		if err := errors.Join(r.Add(ctx, &lab.Pod("burden").Queue("root.flood").ClaimFrom(template.Name).Pod), r.awaitClaims(ctx)); err != nil {
			return err
		}
		probes, err := others.send(ctx, 1, window)
		if err != nil {
			return err
		}
		phase := "beside " + b.name
		return errors.Join(others.compare(ctx, phase, probes, idle), r.noteCPU(ctx, phase, window/2))
	}
}
