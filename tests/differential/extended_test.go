package differential

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// backed returns an extended resource that the rig's class stands for.
func (s *scenario) backed() corev1.ResourceName {
	r := s.devices()
	r.class.Spec.ExtendedResourceName = new(r.driver + "/gpu")
	return corev1.ResourceName(*r.class.Spec.ExtendedResourceName)
}

func (s *scenario) limited(name corev1.ResourceName, count int) corev1.Container {
	container := s.container(0)
	container.Resources = corev1.ResourceRequirements{Limits: corev1.ResourceList{name: *resource.NewQuantity(int64(count), resource.DecimalSI)}}
	return container
}

// askFor has the pod's containers request so many between them.
func (s *scenario) askFor(name corev1.ResourceName, count int) {
	spec, part := &s.pod.Spec, s.between(0, count-1)
	spec.Containers = append(spec.Containers, s.limited(name, count-part))
	if other := s.limited(name, part); s.chance(.5) {
		spec.Containers = append(spec.Containers, other)
	} else {
		other.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		spec.InitContainers = append(spec.InitContainers, other)
	}
	// 1.34 gives an init container devices of its own. Later releases give it those of the containers that follow.
	if sameAllocator() && s.chance(.4) {
		spec.InitContainers = append([]corev1.Container{s.limited(name, count)}, spec.InitContainers...)
	}
}

func extendedByDRA(s *scenario) {
	r, name := s.devices(), s.backed()
	// 1.34 knows neither the name that every class has, nor that a plugin which offers none has gone.
	if sameAllocator() && s.chance(.3) {
		name = corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix + r.class.Name)
	} else if sameAllocator() && s.chance(.3) {
		s.target.Offer(name, "0")
	}
	if s.combined {
		r.add(r.need)
	}
	s.askFor(name, r.need)
	s.spoil(func(device *resourcev1.Device) { s.take(device) })
}

// plug has a node's device plugin offer just enough for the pod beside a resident, or one too few.
func (s *scenario) plug(node *lab.NodeBuilder, name corev1.ResourceName, enough bool) {
	resident, taken := s.addResident(node), s.between(1, 2)
	resident.Spec.Containers = append(resident.Spec.Containers, s.limited(name, taken))
	if !enough {
		taken--
	}
	node.Offer(name, fmt.Sprint(s.rig.need+taken))
}

// extendedByPlugin has a plugin offer what a class stands for. Free devices in the node's slices then count for nothing.
func extendedByPlugin(s *scenario) {
	name := s.backed()
	s.askFor(name, s.rig.need)
	s.plug(s.target, name, !s.hostile())
}

// extendedOnMixedNodes has one node with the driver and one with the plugin, of which at most one has room.
func extendedOnMixedNodes(s *scenario) {
	r, name := s.devices(), s.backed()
	s.askFor(name, r.need)
	room := lean(s, pick(s, "driver", "plugin"), "")
	s.spare = s.addNode("a")
	s.plug(s.spare, name, room == "plugin")
	for i := r.need - 1; room != "driver" && i < r.count(); i++ {
		s.take(&r.slice.Spec.Devices[i])
	}
}
