package signaler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
)

func (w *worker) stepBuffers(now time.Time) (next time.Time) {
	w.warmer.SetPools(warming.PoolsOf(w.pools.Catalog(), w.pools.BootTime))
	effects := w.warmer.Step(now)
	for _, write := range effects.Writes {
		w.writeForBuffer(write)
	}
	w.publish(effects.Announcements, effects.Records)
	for _, record := range effects.Records {
		if status := state.ValueOf[state.BufferStatus](record); status == nil {
			delete(w.problems, record.Key)
		} else if status.Problem != "" && status.Problem != w.problems[record.Key] {
			w.problems[record.Key] = status.Problem
			w.term.Log.Warn("a buffer cannot get warm", "buffer", record.Key, "problem", status.Problem)
		}
	}
	if !w.warmer.Forecasts() {
		return effects.Next
	}
	return alarms.Earliest(effects.Next, w.arrivals.step(now, effects.Learned))
}

func (w *worker) writeForBuffer(write *warming.Write) {
	action, failure := "delete a placeholder", ""
	w.writes.Go(func(ctx context.Context) (err error) {
		switch {
		case write.Create != nil:
			action = "create a placeholder"
			failure, err = w.createPlaceholder(ctx, write.Create)
			return err
		case write.Request:
			action = "delete the request"
			options := metav1.NewPreconditionDeleteOptions(write.UID)
			options.Preconditions.ResourceVersion = &write.Version
			if write.Object {
				return unlessGone(w.term.Kube.Dynamic.Resource(cluster.WarmRequests).Delete(ctx, write.Name, *options))
			}
			return unlessGone(w.term.Kube.CoreV1().ConfigMaps(w.term.Namespace).Delete(ctx, write.Name, *options))
		default:
			return w.deletePlaceholder(ctx, write.Name, write.UID)
		}
	}, func(err error) {
		result := service.ResultOf(err)
		switch {
		case failure != "":
			result = state.Refused
		case apierrors.IsForbidden(err):
			// Admission and resource quotas forbid too, so it need not be a missing permission.
			failure = fmt.Sprintf("cannot %s: %v", action, err)
		case err != nil:
			failure = fmt.Sprintf("cannot %s: %s", action, kube.Explain(err))
		}
		w.warmer.Ended(write, result, failure, time.Now())
	})
}

// createPlaceholder makes a placeholder, unless it exists. If one that has ended has the name, it deletes
// that instead and says why it ended, since the watcher does not show such pods.
func (w *worker) createPlaceholder(ctx context.Context, pod *corev1.Pod) (failure string, err error) {
	pod = pod.DeepCopy()
	pod.OwnerReferences, err = w.owner.references(ctx, time.Now())
	if err != nil {
		return "", err
	}
	if err := addAccountsPullSecrets(ctx, w.term.Kube.CoreV1().ServiceAccounts(w.term.Namespace), &pod.Spec); err != nil {
		return "", err
	}
	if _, err = w.pods.Create(ctx, pod, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return "", err
	}
	existing, err := w.pods.Get(ctx, pod.Name, metav1.GetOptions{})
	if err != nil || existing.Status.Phase != corev1.PodFailed && existing.Status.Phase != corev1.PodSucceeded {
		return "", unlessGone(err)
	}
	return fmt.Sprintf("a placeholder ended on node %s: %s", existing.Spec.NodeName, whyEnded(existing.Status)), w.deletePlaceholder(ctx, existing.Name, string(existing.UID))
}

func whyEnded(status corev1.PodStatus) string {
	why := "its image exited"
	for _, container := range status.InitContainerStatuses {
		if end := container.State.Terminated; end != nil && end.ExitCode != 0 {
			why = fmt.Sprintf("image %s failed: %.300s", container.Image, cmp.Or(end.Message, fmt.Sprint("exit status ", end.ExitCode)))
			break
		}
	}
	return cmp.Or(status.Message, status.Reason, why)
}

func (w *worker) deletePlaceholder(ctx context.Context, name, uid string) error {
	return unlessGone(w.pods.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(uid)))
}

// unlessGone drops the error of a call whose object has gone or been replaced.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
