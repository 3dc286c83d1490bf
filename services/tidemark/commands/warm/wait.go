package warm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

const (
	pollInterval = time.Second
	// repeatProgress is how often a wait in which nothing changes shows that it is alive.
	repeatProgress = 30 * time.Second
	// patience is how long Tidemark gets to make a first placeholder before it is asked after.
	patience = 10 * time.Second
	// pullPatience outlasts the kubelet's first retry of a pull, which comes after 10 s.
	pullPatience = 15 * time.Second
)

// requester stores a request and follows it.
type requester struct {
	client  kubernetes.Interface
	home    string
	storage storage
	// api is zero where Tidemark's API was not found.
	api     api.Client
	notes   *cli.Printer
	request *warmResult
	// named is true if the request's name was typed, and like is zero without --like.
	named bool
	like  workloadRef
	// unpulled says which image the last look found failing, if any.
	unpulled string
	// replaced holds the UIDs of the placeholders of the request's earlier form.
	replaced map[string]bool
}

func (w *requester) placeholders(ctx context.Context) (pods []*cluster.Pod, err error) {
	list, err := w.client.CoreV1().Pods(w.home).List(ctx, metav1.ListOptions{LabelSelector: cluster.BufferLabel + "=" + w.request.Buffer})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if pod := trim.PodFor(w.home, &list.Items[i]); pod != nil && !pod.Terminating && !w.replaced[pod.UID] {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

func (w *requester) ignoreExisting(ctx context.Context) error {
	w.replaced = map[string]bool{}
	pods, err := w.placeholders(ctx)
	for _, pod := range pods {
		w.replaced[pod.UID] = true
	}
	return err
}

// wait returns nil once the seats are warm. It outlasts an outage of the API server.
func (w *requester) wait(ctx context.Context, timeout time.Duration) error {
	began, shown, shownAt, name := time.Now(), "", time.Time{}, w.request.Name
	var failingSince time.Time
	for {
		status, err := w.look(ctx)
		now, progress := time.Now(), describeProgress(status)
		if w.unpulled == "" {
			failingSince = time.Time{}
		} else if failingSince.IsZero() {
			failingSince = now
		}
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("interrupted; the request stands until you run: tidemark warm %s --cancel", name)
		case err == nil && status.Warm >= status.Wanted:
			return nil
		case err == nil && w.unpulled != "" && now.Sub(failingSince) >= pullPatience:
			return w.giveUpPulling(ctx, status)
		case !now.Before(w.request.Spec.Expires):
			return fmt.Errorf("the request expired before its seats were warm (%s)", wording.Escape(cmp.Or(shown, progress)))
		case apierrors.IsNotFound(err):
			return fmt.Errorf("the request %s ended before its seats were warm: they were taken, or it was cancelled", name)
		case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return fmt.Errorf("the request stands, but cannot be followed: %w", kubeError(err))
		case err != nil:
			progress = kubeError(err).Error()
		case status.Bound+status.Pending == 0 && status.Problem == "" && now.Sub(began) > patience:
			progress += "; no placeholder was made, so check that Tidemark runs in " + w.home + " and see `tidemark buffers`"
		}
		if timeout > 0 && now.Sub(began) >= timeout {
			return fmt.Errorf("not warm after %s (%s); the request stands", timeout, wording.Escape(progress))
		}
		if progress != shown || now.Sub(shownAt) >= repeatProgress {
			shown, shownAt = progress, now
			if !status.Due.IsZero() {
				progress += ", due " + cli.Due(status.Due, now)
			}
			w.notes.Line("%6s  %s", wording.Duration(now.Sub(began).Round(time.Second)), progress)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

// giveUpPulling gives back nodes that are held for nothing, but no seat that is warm.
func (w *requester) giveUpPulling(ctx context.Context, status state.BufferStatus) error {
	ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	outcome := "stands"
	// It was stored by this very command, whatever its name came from.
	w.named = true
	if status.Warm == 0 && w.cancel(ctx) == nil {
		outcome = "was cancelled"
	}
	return fmt.Errorf("%s: check its name and Tidemark's imagePullSecrets, or pull none with --image \"\"; the request %s", wording.Escape(w.unpulled), outcome)
}

// look counts the seats from Kubernetes, and adds what only Tidemark knows if its API answers.
func (w *requester) look(ctx context.Context) (status state.BufferStatus, err error) {
	ctx, cancel := context.WithTimeout(ctx, kubeTimeout)
	defer cancel()
	status.Wanted, w.unpulled = w.request.Spec.Seats, ""
	if _, err := w.storage.get(ctx, w.request.Name); err != nil {
		return status, err
	}
	pods, err := w.placeholders(ctx)
	usable := map[string]bool{}
	for _, pod := range pods {
		if _, known := usable[pod.Node]; pod.Running && !known {
			usable[pod.Node] = w.nodeIsUsable(ctx, pod.Node)
		}
		status.Count(pod, pod.Running && usable[pod.Node])
		status.Problem, w.unpulled = cmp.Or(status.Problem, pod.Hindrance()), cmp.Or(w.unpulled, pod.Stuck)
	}
	if w.api.URL == "" {
		return status, err
	}

	ctx, cancel = context.WithTimeout(ctx, pollInterval)
	defer cancel()
	list, apiErr := api.Get[api.List[api.Buffer]](ctx, w.api, "/buffers")
	at := slices.IndexFunc(list.Items, func(b api.Buffer) bool {
		// The end tells this request from an earlier one of its name, and from another cluster's.
		return b.Name == w.request.Buffer && len(b.Open) == 1 && b.Open[0].End.Equal(w.request.Spec.Expires)
	})
	if apiErr == nil && !list.View.Stale && at >= 0 {
		known := list.Items[at]
		status.Due, status.Problem = known.Due, cmp.Or(known.Problem, status.Problem)
		status.Wanted = max(1, status.Wanted-known.Open[0].Taken)
	}
	return status, err
}

// nodeIsUsable takes the word of the running placeholder from someone who may not read nodes.
func (w *requester) nodeIsUsable(ctx context.Context, name string) bool {
	node, err := w.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return apierrors.IsForbidden(err)
	}
	trimmed := trim.Node(node)
	return !trimmed.NotReady && !trimmed.Cordoned
}

func describeProgress(status state.BufferStatus) string {
	parts := []string{fmt.Sprintf("%d of %d warm", status.Warm, status.Wanted)}
	if starting := status.Bound - status.Warm; starting > 0 {
		parts = append(parts, fmt.Sprintf("%d starting", starting))
	}
	if status.Marked > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting for a node", status.Marked))
	}
	if status.Problem != "" {
		return strings.Join(parts, ", ") + "; " + status.Problem
	}
	return strings.Join(parts, ", ")
}
