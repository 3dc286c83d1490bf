package core

import (
	"context"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// sendJournaled makes a write that a successor must know of, once STATE tells of it.
func (w *worker) sendJournaled(patient bool, write service.Write, ended func(error)) {
	journaled, send := w.journaled, w.writes.GoPromptly
	if patient {
		send = w.writes.GoPatiently
	}
	send(func(ctx context.Context) error {
		select {
		case <-journaled:
		case <-w.ctx.Done():
		case <-ctx.Done():
		}
		if ctx.Err() != nil || !w.term.MayWrite() {
			return service.ErrMayNotWrite
		}
		return write(ctx)
	}, ended)
}

func (w *worker) bind(bind scheduling.Bind) {
	start := time.Now()
	var seenUnbound time.Time
	w.sendJournaled(bind.Patient, func(ctx context.Context) error {
		sent := time.Now()
		err := sendBind(ctx, w.term.Kube, bind)
		bind.Took = time.Since(sent)
		if read := time.Now(); bind.Repeats && service.ResultOf(err) == state.Refused && isUnbound(ctx, w.term.Kube, bind.Pod) {
			seenUnbound = read
		}
		return err
	}, func(err error) {
		if !seenUnbound.IsZero() {
			w.scheduler.SeenUnbound(bind, seenUnbound)
		}
		result, cause := w.reportBind(err)
		w.scheduler.BindEnded(bind, result, cause, time.Now())
		if bind.DryRun {
			return
		}
		w.metrics.binds.WithLabelValues(result.String()).Inc()
		if result != state.Postponed && w.term.Tracer.Enabled() {
			w.term.Tracer.Record(telemetry.Span{
				Pod: bind.Pod, Queue: bind.Account.Queue, User: bind.Account.User, Name: "bind", Start: start, Error: cause,
				Attributes: []attribute.KeyValue{attribute.String("k8s.node.name", bind.Node)},
			})
		}
	})
}

func sendBind(ctx context.Context, client kubernetes.Interface, bind scheduling.Bind) error {
	// The API server copies a binding's annotations to the pod, so recording the account costs no second write.
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: bind.Pod.Namespace, Name: bind.Pod.Name, UID: types.UID(bind.Pod.UID), Annotations: annotationsOf(bind)},
		Target:     corev1.ObjectReference{Kind: "Node", Name: bind.Node},
	}
	request := client.CoreV1().RESTClient().Post().UseProtobufAsDefault().
		Namespace(bind.Pod.Namespace).Resource("pods").Name(bind.Pod.Name).SubResource("binding")
	if bind.DryRun {
		request = request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Timeout(bind.Timeout()).Body(binding).Do(ctx).Error()
}

// isUnbound reads the pod through its status, which shows no more than the reply to a patch of that does.
func isUnbound(ctx context.Context, client kubernetes.Interface, ref schemas.Pod) bool {
	var pod corev1.Pod
	err := client.CoreV1().RESTClient().Get().UseProtobufAsDefault().
		Namespace(ref.Namespace).Resource("pods").Name(ref.Name).SubResource("status").Do(ctx).Into(&pod)
	return err == nil && string(pod.UID) == ref.UID && pod.Spec.NodeName == ""
}

func annotationsOf(bind scheduling.Bind) map[string]string {
	protection := map[string]string{}
	if bind.DoNotDisrupt {
		protection[cluster.DoNotDisruptAnnotation] = "true"
	}
	if bind.NotSafeToEvict {
		protection[cluster.SafeToEvictAnnotation] = "false"
	}
	if bind.GangMinimum > 0 {
		protection[cluster.BoundAsGangAnnotation] = strconv.Itoa(bind.GangMinimum)
	}
	return trim.AnnotationsThatFit(bind.AnnotationBytes, trim.ChargedAnnotations(bind.Account), protection)
}

func (w *worker) bindVolumes(bind scheduling.VolumeBind) {
	write := writeVolume
	if bind.Undo {
		write = undoVolume
	}
	w.writes.Go(func(ctx context.Context) error {
		for _, volume := range bind.Writes {
			if err := write(ctx, w.term.Kube, volume); err != nil {
				return err
			}
		}
		return nil
	}, func(err error) {
		result, cause := w.reportBind(err)
		w.scheduler.VolumeBindEnded(bind, result, cause, time.Now())
	})
}

func (w *worker) bindClaims(bind scheduling.ClaimBind) {
	w.sendJournaled(bind.Patient, func(ctx context.Context) error {
		sent := time.Now()
		defer func() { bind.Took = time.Since(sent) }()
		return writeClaims(ctx, w.term.Kube, bind.Pod, bind.Writes)
	}, func(err error) {
		result, cause := w.reportBind(err)
		w.scheduler.ClaimBindEnded(bind, result, cause, time.Now())
	})
}

// releaseClaim is prompt, since a successor that has not outwaited it may bind a pod to the allocation that it takes back.
func (w *worker) releaseClaim(release scheduling.ClaimRelease) {
	w.writes.GoPromptly(func(ctx context.Context) error {
		return releaseClaim(ctx, w.term.Kube, release.Pod, release.ClaimRelease)
	}, func(err error) {
		result, _ := w.reportBind(err)
		w.scheduler.ClaimReleaseEnded(release, result, time.Now())
	})
}

// reportBind logs a failure that is not routine, and says what the scheduler needs to know of a write.
func (w *worker) reportBind(err error) (result state.Result, cause string) {
	if !service.IsRace(err) {
		w.binding.Report(err)
	}
	if err != nil {
		cause = err.Error()
	}
	return service.ResultOf(err), cause
}
