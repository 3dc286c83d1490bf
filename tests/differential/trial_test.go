package differential

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

const (
	creators     = 8
	pollInterval = time.Second

	allowAdminAccess = `{"metadata":{"labels":{"` + resourcev1.DRAAdminNamespaceLabelKey + `":"true"}}}`
)

// A verdict is what a scheduler did with a scenario's pod.
type verdict struct {
	runs bool
	// detail is the node, or the reason and the message.
	detail string
	// devices says what the claims of a pod that runs were given. See describeDevices.
	devices string
}

// A scheduler describes the process on trial.
type scheduler func(context.Context, *lab.ControlPlane) (*lab.Process, error)

func tidemark(ctx context.Context, plane *lab.ControlPlane) (*lab.Process, error) {
	kubeconfig, err := plane.Kubeconfig(lab.Scheduler)
	if err != nil {
		return nil, err
	}
	up, err := lab.NewUp(ctx, plane.Dir, lab.Wiring{Kubeconfig: kubeconfig})
	if err != nil {
		return nil, err
	}
	return up.Process, nil
}

// kube-scheduler sees the nominations of its own profiles only, hence the second one.
// Preemption is off because it would clear them.
const kubeSchedulerConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: -1}
leaderElection: {leaderElect: false}
profiles:
  - {schedulerName: tidemark, plugins: {postFilter: {disabled: [{name: DefaultPreemption}]}}}
  - {schedulerName: ` + otherScheduler + `, plugins: {postFilter: {disabled: [{name: DefaultPreemption}]}}}
`

func kubeScheduler(ctx context.Context, plane *lab.ControlPlane) (*lab.Process, error) {
	program, err := lab.Program(ctx, "kube-scheduler")
	if err != nil {
		return nil, err
	}
	kubeconfig, err := plane.Kubeconfig(lab.Admin)
	if err != nil {
		return nil, err
	}
	config := filepath.Join(plane.Dir, "kube-scheduler.yaml")
	return lab.NewProcess(plane.Dir, "kube-scheduler", program, append(plane.GateFlags(), "--config", config, "--secure-port=0")...),
		os.WriteFile(config, fmt.Appendf(nil, kubeSchedulerConfig, kubeconfig), 0o600)
}

// try sets scenarios up on a new control plane, starts a scheduler and returns its verdicts by pod.
// No kubelet runs, so every other pod stays just as it was generated.
func try(ctx context.Context, describe scheduler, scenarios []*scenario) (verdicts map[string]verdict, err error) {
	var options lab.Options
	hasDevices := slices.ContainsFunc(scenarios, func(s *scenario) bool { return s.rig != nil })
	if hasDevices {
		options = lab.DeviceOptions()
	}
	plane, err := lab.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	process, err := describe(ctx, plane)
	if err != nil {
		return nil, err
	}
	for _, object := range scenery() {
		if err := plane.Add(ctx, object); err != nil {
			return nil, err
		}
	}
	if _, err := plane.Client.CoreV1().Namespaces().Patch(ctx, home, types.MergePatchType, []byte(allowAdminAccess), metav1.PatchOptions{}); err != nil {
		return nil, err
	}
	failures := make([]error, len(scenarios))
	workqueue.ParallelizeUntil(ctx, creators, len(scenarios), func(i int) { failures[i] = scenarios[i].create(ctx, plane) })
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, err
	}
	defer process.Kill()
	if verdicts, err = awaitVerdicts(ctx, plane, process, scenarios); err == nil && hasDevices {
		err = describeDevices(ctx, plane, verdicts)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", process.Name, err, process.Tail(30))
	}
	return verdicts, err
}

func (s *scenario) create(ctx context.Context, plane *lab.ControlPlane) error {
	uids := map[string]types.UID{}
	for _, object := range s.objects() {
		if claim, is := object.(*resourcev1.ResourceClaim); is {
			for i, consumer := range claim.Status.ReservedFor {
				claim.Status.ReservedFor[i].UID = cmp.Or(consumer.UID, uids[consumer.Name])
			}
		}
		if owners := object.GetOwnerReferences(); len(owners) > 0 && owners[0].UID == "" {
			owners[0].UID = s.pod.UID
		}
		err := plane.Add(ctx, object)
		if apierrors.IsForbidden(err) {
			// Admission learns of the priority classes a moment after they were created.
			err = lab.Until(ctx, func() error { return plane.Add(ctx, object) })
		}
		if err != nil {
			return err
		}
		uids[object.GetName()] = object.GetUID()
	}
	// With no kubelet and no controller, grace periods and finalizers never end.
	for _, object := range s.deleted {
		var err error
		switch api, name := plane.Client.CoreV1(), object.GetName(); object.(type) {
		case *corev1.Pod:
			err = api.Pods(object.GetNamespace()).Delete(ctx, name, metav1.DeleteOptions{})
		case *corev1.PersistentVolumeClaim:
			err = api.PersistentVolumeClaims(object.GetNamespace()).Delete(ctx, name, metav1.DeleteOptions{})
		case *resourcev1.ResourceClaim:
			err = plane.Client.ResourceV1().ResourceClaims(object.GetNamespace()).Delete(ctx, name, metav1.DeleteOptions{})
		default:
			err = api.PersistentVolumes().Delete(ctx, name, metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitVerdicts returns once every pod has a verdict, no volume is being bound, and a further look shows no change.
func awaitVerdicts(ctx context.Context, plane *lab.ControlPlane, process *lab.Process, scenarios []*scenario) (map[string]verdict, error) {
	var previous map[string]verdict
	for deadline := time.Now().Add(lab.Patience); ; {
		time.Sleep(pollInterval)
		verdicts, undecided, readErr := readVerdicts(ctx, plane)
		bound, bindErr := bindVolumes(ctx, plane)
		if err := errors.Join(process.Crashed(), readErr, bindErr); err != nil {
			return nil, err
		}
		for _, s := range scenarios {
			if at := slices.Index(undecided, s.id); at >= 0 && s.unanswered {
				verdicts[s.id], undecided = verdict{detail: "no condition"}, slices.Delete(undecided, at, at+1)
			}
		}
		switch {
		case bound > 0 || !maps.Equal(verdicts, previous):
			if len(verdicts) > len(previous) {
				deadline = time.Now().Add(lab.Patience)
			}
		case len(undecided) == 0:
			return verdicts, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the verdicts did not settle; these pods have none: %v", undecided)
		}
		previous = verdicts
	}
}

func readVerdicts(ctx context.Context, plane *lab.ControlPlane) (verdicts map[string]verdict, undecided []string, err error) {
	pods, err := plane.Client.CoreV1().Pods(home).List(ctx, metav1.ListOptions{LabelSelector: subjectLabel})
	if err != nil {
		return nil, nil, err
	}
	verdicts = map[string]verdict{}
	for _, pod := range pods.Items {
		at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
		switch {
		case pod.Spec.NodeName != "":
			verdicts[pod.Name] = verdict{runs: true, detail: "runs on " + pod.Spec.NodeName}
		case at >= 0 && !passing(pod.Status.Conditions[at]):
			verdicts[pod.Name] = verdict{detail: pod.Status.Conditions[at].Reason + ": " + pod.Status.Conditions[at].Message}
		default:
			undecided = append(undecided, pod.Name)
		}
	}
	return verdicts, undecided, nil
}

// passing reports whether a condition comes from a scheduler that is still at work on the pod.
func passing(condition corev1.PodCondition) bool {
	return condition.Reason == string(schemas.ReasonWaitingForVolume) || strings.Contains(condition.Message, "deallocation of ResourceClaim completed")
}

// bindVolumes plays the volume controller and the provisioner, and returns how many claims it bound.
func bindVolumes(ctx context.Context, plane *lab.ControlPlane) (bound int, err error) {
	claims, claimsErr := plane.Client.CoreV1().PersistentVolumeClaims(home).List(ctx, metav1.ListOptions{})
	volumes, volumesErr := plane.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err := errors.Join(claimsErr, volumesErr); err != nil {
		return 0, err
	}
	for _, claim := range claims.Items {
		chosen := slices.IndexFunc(volumes.Items, func(v corev1.PersistentVolume) bool {
			return v.Spec.ClaimRef != nil && v.Spec.ClaimRef.UID == claim.UID
		})
		switch {
		case claim.Spec.VolumeName != "":
		case chosen >= 0:
			bound, err = bound+1, errors.Join(err, plane.CompleteBinding(ctx, &volumes.Items[chosen]))
		case claim.Annotations[lab.SelectedNodeAnnotation] != "":
			bound, err = bound+1, errors.Join(err, plane.Provision(ctx, &claim))
		}
	}
	return bound, err
}
