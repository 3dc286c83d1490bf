package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

const (
	namespace, modelLabel  = "default", "model"
	plugin, driver         = "nvidia.com/gpu", "gpu.nvidia.com"
	nodePrefix, cardPrefix = "node-", "gpu-"
	// Each card has 1,000 of the capacity.
	capacity = "compute"
)

// core is the real scheduler-core, fed the records that the watcher would publish. If any pod asks for a share,
// all GPUs come through slices and claims, and otherwise from a device plugin.
type core struct{ nodeSortPolicy string }

type session struct {
	scheduler *scheduling.Scheduler
	claims    bool
	sequence  uint64
	now       time.Time
	err       error
}

func (c core) play(l *ledger, pods []pod, _ *rand.Rand) error {
	s := &session{scheduler: scheduling.New(), now: time.Date(2030, 1, 7, 8, 0, 0, 0, time.UTC)}
	s.claims = slices.ContainsFunc(pods, func(p pod) bool { return p.gpus > 0 && p.share < whole })
	queues := "partitions:\n- name: default\n  placementrules: [{name: fixed, value: root.all}]\n  queues: [{name: root, submitacl: '*', queues: [{name: all}]}]\n"
	if c.nodeSortPolicy != "" {
		queues += "  nodesortpolicy: " + c.nodeSortPolicy + "\n"
	}
	s.apply(state.KindConfig, state.Only, &state.Config{Version: "1", Queues: []byte(queues)})
	s.apply(state.KindNamespace, namespace, &cluster.Namespace{Name: namespace})
	if s.claims {
		s.apply(state.KindDeviceClass, driver, &cluster.DeviceClass{Name: driver, Selectors: []string{`device.driver == "` + driver + `"`}})
	}
	for i := range l.rooms {
		s.addNode(nodePrefix+strconv.Itoa(i), l.rooms[i].size)
	}
	for i := 0; i < len(pods) && s.err == nil; i++ {
		s.err = errors.Join(s.offer(l, "pod-"+strconv.Itoa(i), &pods[i]), s.err)
	}
	return s.err
}

func (s *session) apply(kind state.Kind, key string, value any) {
	s.sequence++
	s.err = errors.Join(s.err, s.scheduler.Apply(state.Record{Kind: kind, Key: key, Value: value, Sequence: s.sequence}))
}

func amounts(cpu, memory int64) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(cpu, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memory<<20, resource.BinarySI),
	}
}

func count(value int64) resource.Quantity { return *resource.NewQuantity(value, resource.DecimalSI) }

func (s *session) addNode(name string, n node) {
	allocatable := amounts(n.cpu, n.memory)
	// The method has no limit on pods.
	allocatable[corev1.ResourcePods] = count(10_000)
	if !s.claims {
		allocatable[plugin] = count(n.gpus)
	}
	s.apply(state.KindNode, name, trim.Node(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{modelLabel: n.model}, CreationTimestamp: metav1.NewTime(s.now.Add(-24 * time.Hour))},
		Status:     corev1.NodeStatus{Allocatable: allocatable, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}))
	if !s.claims {
		return
	}
	spec := resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &name, Pool: resourcev1.ResourcePool{Name: name, ResourceSliceCount: 1}}
	for i := range int(n.gpus) {
		spec.Devices = append(spec.Devices, resourcev1.Device{
			Name: cardPrefix + strconv.Itoa(i), AllowMultipleAllocations: new(true),
			Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{capacity: {Value: count(whole)}},
		})
	}
	s.apply(state.KindResourceSlice, name, &cluster.ResourceSlice{Name: name, Spec: spec})
}

// objectsOf returns no claim for a pod that needs none.
func (s *session) objectsOf(name string, p *pod) (*corev1.Pod, *cluster.ResourceClaim) {
	requests := amounts(p.cpu, p.memory)
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(s.now)},
		Spec:       corev1.PodSpec{SchedulerName: cluster.SchedulerName, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
	if len(p.models) > 0 {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: modelLabel, Operator: corev1.NodeSelectorOpIn, Values: p.models}}}
		object.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
	}
	if p.gpus == 0 {
		return object, nil
	}
	if !s.claims {
		requests[plugin] = count(p.gpus)
		return object, nil
	}
	object.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("template")}}
	object.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "gpu", ResourceClaimName: &name}}
	return object, &cluster.ResourceClaim{
		UID: "claim-" + name, Namespace: namespace, Name: name, Version: "1", Owner: name,
		Spec: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: driver, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: p.gpus,
			Capacity: &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{capacity: count(p.share)}},
		}}}},
	}
}

// offer creates a pod. It then shows the core its own writes, or deletes a pod that was not placed.
func (s *session) offer(l *ledger, name string, p *pod) error {
	s.now = s.now.Add(time.Second)
	object, claim := s.objectsOf(name, p)
	claimKey := namespace + "/" + name
	if claim != nil {
		s.apply(state.KindResourceClaim, claimKey, claim)
	}
	s.apply(state.KindPod, name, trim.Pod(object))
	node, writes := s.settle()
	if node == "" {
		s.apply(state.KindPod, name, nil)
		if claim != nil {
			s.apply(state.KindResourceClaim, claimKey, nil)
		}
		return l.drop(p)
	}

	at, _ := strconv.Atoi(strings.TrimPrefix(node, nodePrefix))
	cards := l.rooms[at].cardsFor(p, false)
	if claim != nil {
		if len(writes) != 1 {
			return fmt.Errorf("%s was bound with %d claims", name, len(writes))
		}
		allocated := *claim
		allocated.Version, allocated.Protected, allocated.Allocation, allocated.ReservedFor = "2", true, &writes[0].Allocation, []string{name}
		s.apply(state.KindResourceClaim, claimKey, &allocated)
		cards = nil
		for _, result := range allocated.Allocation.Devices.Results {
			card, _ := strconv.Atoi(strings.TrimPrefix(result.Device, cardPrefix))
			cards = append(cards, card)
		}
	}
	bound := object.DeepCopy()
	bound.Spec.NodeName = node
	s.apply(state.KindPod, name, trim.Pod(bound))
	return l.place(p, at, cards)
}

// settle steps the core until it rests, and returns what it wrote for the one pending pod. Every write succeeds at once.
func (s *session) settle() (node string, writes []cluster.ClaimWrite) {
	for {
		effects := s.scheduler.Step(s.now)
		for _, bind := range effects.ClaimBinds {
			s.scheduler.ClaimBindEnded(bind, state.Done, "", s.now)
			writes = bind.Writes
		}
		for _, bind := range effects.Binds {
			s.scheduler.BindEnded(bind, state.Done, "", s.now)
			node = bind.Node
		}
		if len(effects.Binds)+len(effects.ClaimBinds) == 0 && !effects.Next.Equal(s.now) {
			return node, writes
		}
	}
}
