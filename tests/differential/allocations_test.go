package differential

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// describeDevices adds to the verdicts what the pods that run were given. Which of two equal devices that is, is left out.
func describeDevices(ctx context.Context, plane *lab.ControlPlane, verdicts map[string]verdict) error {
	pods, podsErr := plane.Client.CoreV1().Pods(home).List(ctx, metav1.ListOptions{LabelSelector: subjectLabel})
	claims, claimsErr := plane.Client.ResourceV1().ResourceClaims(home).List(ctx, metav1.ListOptions{})
	if err := errors.Join(podsErr, claimsErr); err != nil {
		return err
	}
	named := map[string]*resourcev1.ResourceClaim{}
	var allocations lab.Allocations
	for _, claim := range claims.Items {
		named[claim.Name] = &claim
		allocations.Observe(&claim, false)
	}
	if doubled := allocations.GivenTwice(); len(doubled) > 0 {
		return fmt.Errorf("devices were given twice: %v", doubled)
	}
	for _, pod := range pods.Items {
		v := verdicts[pod.Name]
		if !v.runs {
			continue
		}
		for _, name := range lab.ClaimNames(&pod) {
			claim := named[name]
			if claim == nil || !lab.ReservedFor(claim, &pod) || !slices.Contains(claim.Finalizers, resourcev1.Finalizer) {
				return fmt.Errorf("pod %s is bound, but claim %s is not allocated, reserved for it and protected", pod.Name, name)
			}
			v.devices += describeAllocation(claim.Status.Allocation)
		}
		verdicts[pod.Name] = v
	}
	return nil
}

func describeAllocation(allocation *resourcev1.AllocationResult) string {
	counts := map[string]int{}
	for _, result := range allocation.Devices.Results {
		text := result.Request
		if ptr.Deref(result.AdminAccess, false) {
			text += " as admin"
		}
		if memory, shared := result.ConsumedCapacity["memory"]; shared && result.ShareID != nil {
			text += " sharing " + memory.String()
		}
		counts[text]++
	}
	var parts []string
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[text], " for ", text))
	}
	// 1.34 repeats a class's configuration for each request.
	var configurations []string
	for _, configuration := range allocation.Devices.Config {
		configurations = append(configurations, fmt.Sprintf("%s %s", configuration.Source, configuration.Opaque.Parameters.Raw))
	}
	slices.Sort(configurations)
	return "[" + strings.Join(append(parts, slices.Compact(configurations)...), ", ") + "]"
}
