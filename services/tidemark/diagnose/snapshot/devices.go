package snapshot

import (
	"cmp"
	"context"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// readDevices comes after the pods. A cluster that has no use for claims needs no permission to read them.
func (r *reader) readDevices(ctx context.Context) error {
	served, err := r.serves(ctx, "/apis/"+resourcev1.SchemeGroupVersion.String())
	if api := r.client.ResourceV1(); served {
		err = cmp.Or(
			each(ctx, api.DeviceClasses().List, "", func(class *resourcev1.DeviceClass) {
				r.DeviceClasses = append(r.DeviceClasses, trim.DeviceClass(class))
			}),
			each(ctx, api.ResourceSlices().List, "", func(slice *resourcev1.ResourceSlice) {
				r.Slices = append(r.Slices, trim.ResourceSlice(slice))
			}),
			each(ctx, api.ResourceClaims(r.namespace).List, "", func(claim *resourcev1.ResourceClaim) {
				if claim.Status.Allocation != nil {
					r.Claims = append(r.Claims, trim.ResourceClaim(claim))
				}
			}),
		)
	}
	if apierrors.IsForbidden(err) && len(r.DeviceClasses) == 0 && !slices.ContainsFunc(r.Pods, func(pod *Pod) bool { return pod.Devices != nil }) {
		return nil
	}
	return err
}

func (s *Snapshot) applyDevices(apply func(state.Record)) {
	for _, class := range s.DeviceClasses {
		apply(state.Record{Kind: state.KindDeviceClass, Key: class.Name, Value: class})
	}
	for _, slice := range s.Slices {
		apply(state.Record{Kind: state.KindResourceSlice, Key: slice.Name, Value: slice})
	}
}

// DeviceCharges is what the devices of all slices would count toward quota.
func (s *Snapshot) DeviceCharges() resources.List {
	registry := devices.NewRegistry()
	registry.Configure(s.Config)
	s.applyDevices(registry.Apply)
	registry.Advance(s.Taken)
	return registry.DeviceCapacity()
}
