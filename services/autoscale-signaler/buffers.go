package signaler

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
)

// bufferShell carries out the effects of package warming.
type bufferShell struct {
	*warming.Warmer
	term   *service.Term
	writes *service.Writes
	gauges *gauges
	pods   coreclient.PodInterface
	owner  *owner
	keeper keeper[forecast.Histories]
	// problems holds the last one that was logged for each buffer.
	problems map[string]string
}

func newBufferShell(ctx context.Context, term *service.Term, writes *service.Writes, gauges *gauges) *bufferShell {
	s := &bufferShell{
		Warmer: warming.New(term.Namespace), term: term, writes: writes, gauges: gauges,
		pods: term.Kube.CoreV1().Pods(term.Namespace), problems: map[string]string{},
		owner: &owner{configMaps: term.Kube.CoreV1().ConfigMaps(term.Namespace)},
	}
	s.keeper = keeper[forecast.Histories]{
		name: forecast.ConfigMapName, what: "arrivals", read: forecast.Read, current: s.Histories, remember: s.Remember,
	}
	s.keeper.load(ctx, term, writes)
	return s
}

func (s *bufferShell) step(now time.Time, pools []warming.Pool) (next time.Time) {
	s.SetPools(pools)
	effects := s.Step(now)
	for _, write := range effects.Writes {
		s.write(write)
	}
	s.term.Announce(effects.Announcements...)
	s.term.Publish(effects.Records...)
	s.gauges.follow(effects.Records...)
	for _, record := range effects.Records {
		if status := state.ValueOf[state.BufferStatus](record); status == nil {
			delete(s.problems, record.Key)
		} else if status.Problem != "" && status.Problem != s.problems[record.Key] {
			s.problems[record.Key] = status.Problem
			s.term.Log.Warn("a buffer cannot get warm", "buffer", record.Key, "problem", status.Problem)
		}
	}
	if !s.Forecasts() {
		return effects.Next
	}
	return alarms.Earliest(effects.Next, s.keeper.step(now, effects.Learned))
}

func (s *bufferShell) write(write *warming.Write) {
	action, failure := "delete a placeholder", ""
	s.writes.Go(func(ctx context.Context) (err error) {
		switch {
		case write.Create != nil:
			action = "create a placeholder"
			failure, err = s.create(ctx, write.Create)
			return err
		case write.Request:
			action = "delete the request"
			options := metav1.NewPreconditionDeleteOptions(write.UID)
			options.Preconditions.ResourceVersion = &write.Version
			return unlessGone(s.term.Kube.CoreV1().ConfigMaps(s.term.Namespace).Delete(ctx, write.Name, *options))
		default:
			return s.delete(ctx, write.Name, write.UID)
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
		s.Ended(write, result, failure, time.Now())
	})
}

// create makes a placeholder, unless it exists. If one that has ended holds the name, it deletes
// that instead and says why it ended, since the watcher does not show such pods.
func (s *bufferShell) create(ctx context.Context, pod *corev1.Pod) (failure string, err error) {
	pod = pod.DeepCopy()
	if pod.OwnerReferences, err = s.owner.references(ctx, time.Now()); err != nil {
		return "", err
	}
	if err = addAccountsPullSecrets(ctx, s.term.Kube.CoreV1().ServiceAccounts(s.term.Namespace), &pod.Spec); err != nil {
		return "", err
	}
	if _, err = s.pods.Create(ctx, pod, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return "", err
	}
	holder, err := s.pods.Get(ctx, pod.Name, metav1.GetOptions{})
	if err != nil || holder.Status.Phase != corev1.PodFailed && holder.Status.Phase != corev1.PodSucceeded {
		return "", unlessGone(err)
	}
	why := cmp.Or(holder.Status.Message, holder.Status.Reason, "its image exited")
	return fmt.Sprintf("a placeholder ended on node %s: %s", holder.Spec.NodeName, why), s.delete(ctx, holder.Name, string(holder.UID))
}

func (s *bufferShell) delete(ctx context.Context, name, uid string) error {
	return unlessGone(s.pods.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(uid)))
}

// unlessGone drops the error of a call whose object has gone or been replaced.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
