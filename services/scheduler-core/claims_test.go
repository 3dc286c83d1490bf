package core

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	resourceclient "k8s.io/client-go/kubernetes/typed/resource/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// claimRig holds one claim, named c. The writes under test go through client, and the test's own through admin.
type claimRig struct {
	*testing.T
	client, admin kubernetes.Interface
	claims        resourceclient.ResourceClaimInterface
	namespace     string
	pod           schemas.Pod

	mu       sync.Mutex
	requests []string
	// fault may answer a request with a status code.
	fault func(request string) int
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newClaimRig(t *testing.T, gateOff bool) *claimRig {
	config := serveClaims(t, gateOff)
	r := &claimRig{T: t, admin: kubernetes.NewForConfigOrDie(config), namespace: "ns", fault: func(string) int { return 0 }}
	r.claims, r.pod = r.admin.ResourceV1().ResourceClaims(r.namespace), schemas.Pod{Namespace: r.namespace, Name: "p", UID: "uid-p"}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			timeout, err := time.ParseDuration(request.URL.Query().Get("timeout"))
			assert.True(t, err == nil && timeout < time.Minute, "%s could land after the deadline", request.URL)
			line := request.Method + " " + path.Base(path.Dir(request.URL.Path)) + "/" + path.Base(request.URL.Path)
			r.mu.Lock()
			r.requests = append(r.requests, line)
			r.mu.Unlock()
			if code := r.fault(line); code != 0 {
				answer := httptest.NewRecorder()
				answer.WriteHeader(code)
				return answer.Result(), nil
			}
			return next.RoundTrip(request)
		})
	})
	r.client = kubernetes.NewForConfigOrDie(config)
	return r
}

func (r *claimRig) bounded() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	r.Cleanup(cancel)
	return ctx
}

func (r *claimRig) write(w cluster.ClaimWrite) error {
	r.requests = nil
	return writeClaims(r.bounded(), r.client, r.pod, []cluster.ClaimWrite{w})
}

func (r *claimRig) release(seen *resourcev1.ResourceClaim, extended bool) error {
	return releaseClaim(r.bounded(), r.client, r.pod, cluster.ClaimRelease{Namespace: r.namespace, Name: "c", UID: string(seen.UID), Version: seen.ResourceVersion, Extended: extended})
}

// claim returns nil if there is none.
func (r *claimRig) claim() *resourcev1.ResourceClaim {
	claim, err := r.claims.Get(r.Context(), "c", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(r, err)
	return claim
}

func allocationOf(request string, devices ...string) (allocation resourcev1.AllocationResult) {
	for _, device := range devices {
		allocation.Devices.Results = append(allocation.Devices.Results, resourcev1.DeviceRequestAllocationResult{Request: request, Driver: "example.com", Pool: "n1", Device: device})
	}
	return allocation
}

// create returns the write that allocates the new claim.
func (r *claimRig) create(meta metav1.ObjectMeta) cluster.ClaimWrite {
	meta.Name = "c"
	claim, err := r.claims.Create(r.Context(), &resourcev1.ResourceClaim{ObjectMeta: meta, Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{
		Requests: []resourcev1.DeviceRequest{{Name: "r", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu"}}},
	}}}, metav1.CreateOptions{})
	require.NoError(r, err)
	return cluster.ClaimWrite{Namespace: r.namespace, Name: "c", UID: string(claim.UID), Allocation: allocationOf("r", "gpu-0")}
}

func (r *claimRig) allocateByHand(device string) {
	claim := r.claim()
	claim.Status.Allocation = new(allocationOf("r", device))
	_, err := r.claims.UpdateStatus(r.Context(), claim, metav1.UpdateOptions{})
	require.NoError(r, err)
}

func (r *claimRig) delete() {
	require.NoError(r, r.claims.Delete(r.Context(), "c", metav1.DeleteOptions{}))
}

func (r *claimRig) requireRefusal(err error, cause string) {
	require.ErrorContains(r, err, cause)
	require.Equal(r, state.Refused, service.ResultOf(err))
}

func TestANewClaimTakesTwoWritesAndARepeatNone(t *testing.T) {
	r := newClaimRig(t, false)
	w := r.create(metav1.ObjectMeta{})
	require.NoError(t, r.write(w))
	assert.Equal(t, []string{"PATCH resourceclaims/c", "PUT c/status"}, r.requests)
	claim := r.claim()
	assert.Equal(t, []string{resourcev1.Finalizer}, claim.Finalizers)
	assert.Equal(t, resourcev1.ResourceClaimStatus{
		Allocation: &w.Allocation, ReservedFor: []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: "p", UID: "uid-p"}},
	}, claim.Status)
	require.NoError(t, r.write(w))
	assert.Equal(t, claim, r.claim())

	r.pod.Name, r.pod.UID, w.Allocated = "q", "uid-q", true
	require.NoError(t, r.write(w))
	assert.Equal(t, []string{"GET resourceclaims/c", "PUT c/status"}, r.requests)
	assert.Len(t, r.claim().Status.ReservedFor, 2)
}

func TestTheFinalizerJoinsOthersAndIsNotTakenOnTrust(t *testing.T) {
	for _, protected := range []bool{false, true} {
		r := newClaimRig(t, false)
		w := r.create(metav1.ObjectMeta{Finalizers: []string{"example.com/other"}})
		w.Protected = protected
		require.NoError(t, r.write(w))
		assert.Equal(t, []string{"example.com/other", resourcev1.Finalizer}, r.claim().Finalizers)
		assert.NotNil(t, r.claim().Status.Allocation)
	}
}

func TestBindingConditionsStartTheClock(t *testing.T) {
	r := newClaimRig(t, false)
	w := r.create(metav1.ObjectMeta{})
	w.Allocation.Devices.Results[0].BindingConditions, w.Allocation.Devices.Results[0].BindingFailureConditions = []string{"Attached"}, []string{"Broken"}
	require.NoError(t, r.write(w))
	assert.NotNil(t, r.claim().Status.Allocation.AllocationTimestamp)
}

func TestAClaimThatWasOvertakenIsNotWritten(t *testing.T) {
	for _, test := range []struct {
		cause  string
		change func(*claimRig, *cluster.ClaimWrite)
	}{
		{"was deleted", func(r *claimRig, _ *cluster.ClaimWrite) { r.delete() }},
		{"was deleted", func(r *claimRig, _ *cluster.ClaimWrite) { r.delete(); r.create(metav1.ObjectMeta{}) }},
		{"is being deleted", func(r *claimRig, w *cluster.ClaimWrite) {
			r.delete()
			*w = r.create(metav1.ObjectMeta{Finalizers: []string{"example.com/other"}})
			r.delete()
		}},
		{"was given other devices", func(r *claimRig, _ *cluster.ClaimWrite) { r.allocateByHand("gpu-1") }},
		{"is no longer allocated", func(_ *claimRig, w *cluster.ClaimWrite) { w.Allocated = true }},
	} {
		r := newClaimRig(t, false)
		w := r.create(metav1.ObjectMeta{})
		test.change(r, &w)
		before := r.claim()
		r.requireRefusal(r.write(w), test.cause)
		assert.Equal(t, before, r.claim(), test.cause)
	}
}

func TestAnAllocationBetweenTheTwoWritesStands(t *testing.T) {
	r := newClaimRig(t, false)
	w := r.create(metav1.ObjectMeta{})
	r.fault = func(request string) int {
		if request == "PUT c/status" {
			r.allocateByHand("gpu-1")
		}
		return 0
	}
	r.requireRefusal(r.write(w), "was given other devices")
	assert.Empty(t, r.claim().Status.ReservedFor)
}

func TestManyPodsReserveOneClaimAtOnce(t *testing.T) {
	const pods = 8
	r := newClaimRig(t, false)
	w := r.create(metav1.ObjectMeta{})
	var writing sync.WaitGroup
	for i := range pods {
		writing.Go(func() {
			assert.NoError(t, writeClaims(r.bounded(), r.client, schemas.Pod{Name: fmt.Sprint("p", i), UID: fmt.Sprint("uid-p", i)}, []cluster.ClaimWrite{w}))
		})
	}
	writing.Wait()
	assert.Len(t, r.claim().Status.ReservedFor, pods)
}

func TestOnlyTheVersionThatWasSeenIsReleased(t *testing.T) {
	r := newClaimRig(t, false)
	w := r.create(metav1.ObjectMeta{})
	require.NoError(t, r.write(w))
	seen := r.claim()
	r.pod.Name, r.pod.UID = "q", "uid-q"
	require.NoError(t, r.write(w))
	r.requireRefusal(r.release(seen, false), "has changed")
	assert.NotNil(t, r.claim().Status.Allocation)

	r.requests = nil
	require.NoError(t, r.release(r.claim(), false))
	assert.Equal(t, []string{"PATCH c/status"}, r.requests)
	assert.Zero(t, r.claim().Status)
}

func needing(name string, gpus int64) corev1.Container {
	amounts := corev1.ResourceList{"cpu": resource.MustParse("1"), "example.com/gpu": *resource.NewQuantity(gpus, resource.DecimalSI)}
	return corev1.Container{Name: name, Image: "i", Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts}}
}

var wholeGPUs = []cluster.ExtendedRequest{{Name: "whole", Resource: "example.com/gpu", Class: "gpu"}}

// createPod returns the write for a pod whose two containers request three GPUs.
func (r *claimRig) createPod(node string) cluster.ClaimWrite {
	pod, err := r.admin.CoreV1().Pods(r.namespace).Create(r.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{needing("a", 1), needing("b", 2)}},
	}, metav1.CreateOptions{})
	require.NoError(r, err)
	r.pod.UID = string(pod.UID)
	return cluster.ClaimWrite{Namespace: r.namespace, Name: "c", Allocation: allocationOf("whole", "gpu-0", "gpu-1", "gpu-2"), Extended: wholeGPUs}
}

func (r *claimRig) readPod() *corev1.Pod {
	pod, err := r.admin.CoreV1().Pods(r.namespace).Get(r.Context(), "p", metav1.GetOptions{})
	require.NoError(r, err)
	return pod
}

func TestExtendedResourcesGetAClaimWhichAReleaseRemoves(t *testing.T) {
	r := newClaimRig(t, false)
	w := r.createPod("")
	require.NoError(t, r.write(w))
	assert.Equal(t, []string{"GET p/status", "POST " + r.namespace + "/resourceclaims", "PUT c/status", "PATCH p/status"}, r.requests)
	claim, pod := r.claim(), r.readPod()
	assert.True(t, metav1.IsControlledBy(claim, pod))
	assert.Equal(t, []any{"true", []string{resourcev1.Finalizer}}, []any{claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation], claim.Finalizers})
	assert.Equal(t, append(allocationOf("container-0-request-1", "gpu-0").Devices.Results, allocationOf("container-1-request-1", "gpu-1", "gpu-2").Devices.Results...),
		claim.Status.Allocation.Devices.Results)
	assert.Equal(t, &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: "c", RequestMappings: []corev1.ContainerExtendedResourceRequest{
		{ContainerName: "a", ResourceName: "example.com/gpu", RequestName: "container-0-request-1"},
		{ContainerName: "b", ResourceName: "example.com/gpu", RequestName: "container-1-request-1"},
	}}, pod.Status.ExtendedResourceClaimStatus)

	require.NoError(t, r.write(w))
	stale := claim.DeepCopy()
	stale.ResourceVersion = "1"
	r.requireRefusal(r.release(stale, true), "has changed")
	assert.Equal(t, []any{claim, pod}, []any{r.claim(), r.readPod()})

	for range 2 {
		require.NoError(t, r.release(claim, true))
		assert.Nil(t, r.claim())
		assert.Nil(t, r.readPod().Status.ExtendedResourceClaimStatus)
	}
}

func TestAnExtendedWriteGoesOnWhereItWasCutOff(t *testing.T) {
	for cut, allocated := range map[string]bool{"PUT c/status": false, "PATCH p/status": true} {
		r := newClaimRig(t, false)
		w := r.createPod("")
		r.fault = func(request string) int { return map[string]int{cut: http.StatusGatewayTimeout}[request] }
		require.Equal(t, state.Unknown, service.ResultOf(r.write(w)))
		first := r.claim()
		// A ResourceQuota is full now.
		r.fault = func(request string) int {
			return map[string]int{"POST " + r.namespace + "/resourceclaims": http.StatusForbidden}[request]
		}
		w.Allocated = allocated
		require.NoError(t, r.write(w))
		assert.Equal(t, []any{first.UID, 1}, []any{r.claim().UID, len(r.claim().Status.ReservedFor)})
		assert.NotNil(t, r.readPod().Status.ExtendedResourceClaimStatus)
	}
}

func TestOnlyThePodsOwnClaimIsReplaced(t *testing.T) {
	r := newClaimRig(t, false)
	w := r.createPod("")
	r.create(metav1.ObjectMeta{})
	r.requireRefusal(r.write(w), "was not made for this pod")
	r.delete()

	owner := metav1.NewControllerRef(r.readPod(), corev1.SchemeGroupVersion.WithKind("Pod"))
	old := r.create(metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{*owner}, Finalizers: []string{resourcev1.Finalizer}})
	require.NoError(t, r.write(w))
	assert.NotEqual(t, old.UID, string(r.claim().UID))
	assert.Len(t, r.claim().Status.Allocation.Devices.Results, 3)
}

func TestABoundPodGetsNoNewClaim(t *testing.T) {
	r := newClaimRig(t, false)
	r.requireRefusal(r.write(r.createPod("n1")), "was deleted")
	assert.Nil(t, r.claim())
}

func TestWithTheGateOffNoDeviceStaysTaken(t *testing.T) {
	r := newClaimRig(t, true)
	w := r.createPod("")
	r.requireRefusal(r.write(w), "DRAExtendedResource is off")
	assert.Nil(t, r.claim())

	r.fault = func(request string) int { return map[string]int{"PATCH c/status": http.StatusForbidden}[request] }
	assert.Equal(t, state.Unknown, service.ResultOf(r.write(w)), "the allocation stands, so this is no refusal")
}

func TestInitContainersBorrowTheDevicesOfThoseThatStartLater(t *testing.T) {
	sidecar := needing("sidecar", 1)
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	plan := planExtendedClaim(&corev1.PodSpec{
		InitContainers: []corev1.Container{needing("small", 1), needing("early", 4), sidecar, needing("late", 4)},
		Containers:     []corev1.Container{needing("none", 0), needing("main", 2)},
	}, wholeGPUs)
	var lines []string
	for _, request := range plan.requests {
		lines = append(lines, fmt.Sprint(request.Name, " ", request.Exactly.Count))
	}
	for _, mapping := range plan.mappings {
		lines = append(lines, mapping.ContainerName+" "+mapping.RequestName)
	}
	assert.Equal(t, []string{
		"container-2-request-1 1", "container-3-request-1 2", "container-5-request-1 2",
		"sidecar container-2-request-1", "main container-5-request-1", "small container-2-request-1",
		"early container-2-request-1", "early container-5-request-1", "early container-3-request-1",
		"late container-5-request-1", "late container-3-request-1",
	}, lines)

	whole := allocationOf("whole", "a", "b", "c", "d", "e")
	whole.Devices.Config = []resourcev1.DeviceAllocationConfiguration{{Requests: []string{"whole"}}, {}}
	shared, err := plan.shareOut(whole)
	require.NoError(t, err)
	assert.Equal(t, []resourcev1.DeviceAllocationConfiguration{{Requests: []string{"container-2-request-1", "container-3-request-1", "container-5-request-1"}}, {}}, shared.Devices.Config)
	assert.Equal(t, "whole", whole.Devices.Results[0].Request)
	_, err = plan.shareOut(allocationOf("whole", "a"))
	assert.ErrorContains(t, err, "are not the 5")
}
