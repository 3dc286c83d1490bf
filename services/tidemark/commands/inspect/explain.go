package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/explain"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

const podLookupTimeout, completionTimeout = 10 * time.Second, 2 * time.Second

var uidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

type explainFlags struct {
	stateFlags
	cluster cli.Cluster
}

// Explain returns `tidemark explain`.
func Explain() *cobra.Command {
	var f explainFlags
	command := &cobra.Command{
		Use:   "explain POD",
		Short: "Say why a pod is pending and what would help, or what became of it",
		Long: `Say what a pod waits for, who holds that, its place in line, when its node is due, and what would help.
For a day after a pod was placed, preempted or deleted, say how long it waited for what, and what became of it.
POD is NAME, pod/NAME, NAMESPACE/NAME or a UID. A pod that is not waiting for Tidemark is also looked up in Kubernetes.`,
		Args: func(command *cobra.Command, names []string) error {
			if len(names) != 1 {
				return fmt.Errorf("give one pod: `%s asks` lists those that wait", command.Root().DisplayName())
			}
			return nil
		},
		ValidArgsFunction: f.completePods,
		RunE: func(command *cobra.Command, names []string) error {
			explanation, err := f.explain(command.Context(), names[0])
			if err != nil {
				return err
			}
			return f.print(command, explanation.View, explanation, func(p *cli.Printer) { printExplanation(p, explanation, time.Now()) })
		},
	}
	f.add(command)
	f.cluster.AddFlags(command)
	return command
}

func (f *explainFlags) parsePod(text string) (namespace, name string, err error) {
	namespace, name, qualified := strings.Cut(text, "/")
	if !qualified {
		name = text
	}
	if !qualified || namespace == "pod" || namespace == "pods" || namespace == "po" {
		namespace, err = f.cluster.NamespaceOrDefault()
	} else if given := f.cluster.GivenNamespace(); given != "" && given != namespace {
		err = fmt.Errorf("%.80q is not in the namespace that -n names", text)
	}
	switch {
	case err != nil:
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		err = fmt.Errorf("%.80q cannot be the name of a pod", name)
	case len(validation.IsDNS1123Label(namespace)) > 0:
		err = fmt.Errorf("%.80q cannot be the name of a namespace", namespace)
	}
	return namespace, name, err
}

func (f *explainFlags) explain(ctx context.Context, text string) (api.Explanation, error) {
	namespace, name, err := f.parsePod(text)
	if err != nil {
		return api.Explanation{}, err
	}
	known, apiErr := get[api.Explanation](ctx, &f.api, "/explain/"+namespace+"/"+name)
	if errors.Is(apiErr, api.ErrNotFound) && uidPattern.MatchString(text) {
		if byUID, err := get[api.Explanation](ctx, &f.api, "/explain/"+text); err == nil {
			return byUID, nil
		}
	}
	if apiErr == nil && !known.View.Stale && known.Story == nil {
		return known, nil
	}
	pod, err := f.lookUp(ctx, namespace, name)
	answered := errors.Is(apiErr, api.ErrNotFound)
	switch {
	case known.Story != nil && err != nil:
		return known, nil
	case apierrors.IsNotFound(err) && apiErr != nil && (!answered || strings.Contains(apiErr.Error(), api.StoriesAway)):
		return known, fmt.Errorf("there is no pod %q in namespace %s, and what became of it could not be asked: %w", name, namespace, apiErr)
	case apierrors.IsNotFound(err):
		return known, fmt.Errorf("there is no pod %q in namespace %s%s", name, namespace, f.elsewhere(ctx, name))
	// A stale story is still the fullest, unless Kubernetes shows that it has ended.
	case apiErr == nil && known.Story == nil && (err != nil || string(pod.UID) == known.Pod.UID && pod.Spec.NodeName == ""):
		return known, nil
	case err != nil && answered:
		return known, fmt.Errorf("%s/%s is not waiting for Tidemark%s, and Kubernetes could not be asked: %w", namespace, name, f.elsewhere(ctx, name), err)
	case err != nil:
		return known, fmt.Errorf("%w; nor could Kubernetes be asked: %w", apiErr, err)
	}
	explanation, trimmed := explainPod(pod), trim.Pod(pod)
	if trimmed != nil {
		explanation.Claims = f.lookUpClaims(ctx, trimmed)
	}
	if pod.Spec.SchedulerName != cluster.SchedulerName {
		return explanation, nil
	}
	var status api.Status
	if apiErr == nil || answered {
		status, _ = get[api.Status](ctx, &f.api, "/status") // Without it there is just no link.
	}
	explanation.SetTrace(status.TraceURL)
	if known.Story != nil && known.Pod.UID == explanation.Pod.UID && pod.Spec.NodeName != "" {
		addStory(&explanation, known)
	}
	switch reached := apiErr == nil || answered; {
	case trimmed == nil:
	case reached:
		if trimmed.IsAsk() {
			f.addSeat(ctx, &explanation)
		}
		if trimmed.Member != nil {
			addGang(ctx, &f.api, &explanation, trimmed.GangID())
		}
	case trimmed.IsAsk():
		explanation.Incomplete = "this is only what the pod itself says: " + apiErr.Error()
	}
	return explanation, nil
}

// addStory adds the past of a pod that Kubernetes still has. That knows better how it stands, unless it was preempted.
func addStory(e *api.Explanation, past api.Explanation) {
	e.Ask, e.Fate, e.Story, e.PreemptedBy, e.Timeline = past.Ask, past.Fate, past.Story, past.PreemptedBy, past.Timeline
	switch past.Fate {
	case api.Preempted:
		e.Summary, e.Details = past.Summary, append(past.Details, e.Summary)
		return
	case api.Placed:
		e.Details = append(e.Details, past.Summary)
	default:
	}
	e.Details, e.Help = append(e.Details, past.Details...), append(e.Help, past.Help...)
}

// addSeat says so if a pod that has no reason is being bound.
func (f *explainFlags) addSeat(ctx context.Context, e *api.Explanation) {
	var attempt state.Attempt
	ask, err := get[api.Ask](ctx, &f.api, "/asks/"+url.PathEscape(e.Pod.UID))
	if err == nil && json.Unmarshal(ask.Attempt, &attempt) == nil && attempt.Charged() {
		e.Summary, e.Help = "It has a seat on node "+attempt.Node+", and is about to be bound.", nil
		if attempt.Message != "" {
			e.Details = []string{attempt.Message}
		}
	}
}

func (f *explainFlags) lookUp(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	client, err := f.cluster.Connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, podLookupTimeout)
	defer cancel()
	return client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
}

// lookUpClaims reads them as the user, who may not be allowed to.
func (f *explainFlags) lookUpClaims(ctx context.Context, pod *cluster.Pod) []api.Claim {
	ctx, cancel := context.WithTimeout(ctx, podLookupTimeout)
	defer cancel()
	connect := sync.OnceValues(f.cluster.Connect)
	return explain.Claims(pod.Devices, func(name string) (*explain.ClaimFacts, error) {
		client, err := connect()
		if err != nil {
			return nil, err
		}
		claim, err := client.ResourceV1().ResourceClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		if err != nil {
			return nil, errors.New(kube.Explain(err))
		}
		return explain.FactsOfClaim(trim.ResourceClaim(claim)), nil
	})
}

// elsewhere is a hint for someone who left out -n.
func (f *explainFlags) elsewhere(ctx context.Context, name string) string {
	asks, err := get[api.Asks](ctx, &f.api, "/asks?limit=1&name="+name)
	if err != nil || len(asks.Items) == 0 {
		return ""
	}
	return " (one of that name waits elsewhere: add -n " + wording.Escape(asks.Items[0].Ask.Pod.Namespace) + ")"
}

func (f *explainFlags) completePods(command *cobra.Command, given []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
	namespace, err := f.cluster.NamespaceOrDefault()
	if err != nil || len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	// A shell has nowhere to show an error.
	asks, _ := get[api.Asks](ctx, &f.api, "/asks?"+url.Values{"namespace": {namespace}, "q": {namespace + "/" + prefix}}.Encode())
	for _, signal := range asks.Items {
		names = append(names, cobra.CompletionWithDesc(wording.Escape(signal.Ask.Pod.Name), wording.Escape(string(signal.Reason))))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// explainPod says what can be told from the pod alone.
func explainPod(pod *corev1.Pod) (e api.Explanation) {
	e.Pod = schemas.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}
	e.Created = pod.CreationTimestamp.UTC()
	e.Timeline = []api.Moment{{Time: e.Created, What: "created"}}
	if trimmed := trim.Pod(pod); trimmed != nil {
		e.Requests, e.Priority = trimmed.Requests.Map(), trimmed.Priority
	}
	// A pod that has ended is trimmed to nothing, and its spans are still in the trace of its gang or its creator.
	unfinished := *pod
	unfinished.Status.Phase = corev1.PodPending
	described := state.DescribeAsk(trim.Pod(&unfinished), cluster.Account{})
	e.Gang, e.CreatorSpan, e.Placeholder = described.Gang, described.CreatorSpan, described.Placeholder
	managed, node := pod.Spec.SchedulerName == cluster.SchedulerName, pod.Spec.NodeName
	if managed && node != "" {
		e.Queue, e.User = pod.Annotations[cluster.ChargedQueueAnnotation], pod.Annotations[cluster.ChargedUserAnnotation]
	}
	for _, condition := range pod.Status.Conditions {
		switch at := condition.LastTransitionTime.UTC(); {
		case at.IsZero():
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue:
			e.Timeline = append(e.Timeline, api.Moment{Time: at, What: "placed on node " + node})
		case condition.Type == corev1.PodScheduled && node == "":
			e.Since = at
		}
		if condition.Type == corev1.PodScheduled && node == "" {
			e.Reason, e.Message = schemas.Reason(condition.Reason), condition.Message
		}
	}
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		e.Summary, e.Message = "It has ended: its phase is "+string(pod.Status.Phase)+".", pod.Status.Message
	case pod.DeletionTimestamp != nil:
		e.Summary = "It is being deleted."
	case pod.Status.Phase == corev1.PodRunning:
		e.Summary, e.Details = "It is running on node "+node+".", waitingContainers(pod)
	case node != "":
		e.Summary, e.Details = "It has been placed on node "+node+", which is starting it.", waitingContainers(pod)
		e.Help = []string{"Scheduling is done. The rest is in: kubectl describe pod -n " + pod.Namespace + " " + pod.Name}
	case len(pod.Spec.SchedulingGates) > 0:
		var gates []string
		for _, gate := range pod.Spec.SchedulingGates {
			gates = append(gates, gate.Name)
		}
		e.Summary = "It is gated, so no scheduler tries it and no node is added for it."
		e.Details = []string{"Its scheduling gates: " + strings.Join(gates, ", ") + "."}
		e.Help = []string{"Removing those gates, which is up to the controller or the person that set them."}
		return e
	case !managed:
		e.Summary = "It waits for the scheduler " + pod.Spec.SchedulerName + ", and Tidemark leaves it alone."
		e.Help = []string{"To have Tidemark place it, create it again with schedulerName: tidemark."}
	case e.Reason == "":
		e.Summary = "Tidemark has not given it a reason yet."
		e.Help = []string{"If this lasts more than a few seconds, `tidemark status` and `tidemark doctor` show whether Tidemark is at work."}
	default:
		e.Summary = "It is pending."
	}
	if e.Message != "" {
		e.Details = append(e.Details, e.Message)
	}
	return e
}

func waitingContainers(pod *corev1.Pod) (lines []string) {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for _, status := range statuses {
			if waiting := status.State.Waiting; waiting != nil {
				lines = append(lines, strings.TrimSpace("Container "+status.Name+" is waiting: "+waiting.Reason+". "+waiting.Message))
			}
		}
	}
	return lines
}
