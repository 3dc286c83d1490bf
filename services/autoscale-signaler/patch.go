package signaler

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/signaling"
)

func (w *worker) patch(patch signaling.Patch) {
	start, version := time.Now(), ""
	w.writes.Go(func(ctx context.Context) (err error) {
		version, err = writeStatus(ctx, w.term.Kube.CoreV1().Pods(patch.Pod.Namespace), patch)
		return err
	}, func(err error) {
		if !service.IsRace(err) {
			w.patching.Report(err)
		}
		w.signaler.PatchEnded(patch, version, time.Now())
		w.metrics.observePatch(patch, service.ResultOf(err))
		w.tracePatch(patch, start, err)
	})
}

// writeStatus writes the condition with Tidemark's annotations or, if that is refused, without: the
// pod may have no room for them, or a policy may forbid them, and they are only aids to memory.
func writeStatus(ctx context.Context, pods coreclient.PodInterface, patch signaling.Patch) (version string, err error) {
	version, err = sendPatch(ctx, pods, patch)
	if len(annotationsOf(patch)) > 0 && service.ResultOf(err) == state.Refused {
		patch.Marks, patch.Reasons, patch.Condition.DeniedBy = 0, 0, ""
		return sendPatch(ctx, pods, patch)
	}
	return version, err
}

func sendPatch(ctx context.Context, pods coreclient.PodInterface, patch signaling.Patch) (version string, err error) {
	body, err := json.Marshal(statusPatch(patch))
	if err != nil {
		return "", err
	}
	pod, err := pods.Patch(ctx, patch.Pod.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{}, "status")
	if err != nil {
		return "", err
	}
	return pod.ResourceVersion, nil
}

// statusPatch is a strategic merge patch. The UID and resourceVersion in it are preconditions.
func statusPatch(patch signaling.Patch) map[string]any {
	metadata := map[string]any{"uid": patch.Pod.UID, "resourceVersion": patch.Version}
	if annotations := annotationsOf(patch); len(annotations) > 0 {
		metadata["annotations"] = annotations
	}
	condition := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: patch.Condition.Reason,
		Message: patch.Condition.Message, LastTransitionTime: metav1.NewTime(patch.Condition.Since),
	}
	status := map[string]any{"nominatedNodeName": patch.Nominated}
	if condition.Reason != "" {
		status["conditions"] = []corev1.PodCondition{condition}
	}
	return map[string]any{"metadata": metadata, "status": status}
}

func annotationsOf(patch signaling.Patch) map[string]string {
	annotations := map[string]string{}
	if patch.Marks > 0 {
		annotations[cluster.MarksAnnotation] = strconv.Itoa(patch.Marks)
	}
	if patch.Reasons > 0 {
		annotations[cluster.ReasonsAnnotation] = strconv.Itoa(patch.Reasons)
	}
	if limit := patch.Condition.DeniedBy; limit != "" {
		annotations[cluster.DeniedByAnnotation] = limit
	}
	return annotations
}
