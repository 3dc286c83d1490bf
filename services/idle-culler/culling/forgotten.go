package culling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// maxNamedStrays keeps a problem to a line or two.
const maxNamedStrays = 10

// stray is a pod that says it runs a server which its hub does not list.
type stray struct {
	pod   *cluster.Pod
	since time.Time
	// listings counts those that have lacked it, and certain is set once no slow stop or skipped page explains that.
	listings int
	certain  bool
}

// Account takes every pod in the hub's namespace that says it runs one of its servers, just after a
// listing of all of them. A pod that the hub has forgotten is pointed out and left alone: nothing
// shows whether it is at work.
func (s *Source) Account(pods []*cluster.Pod, now time.Time) {
	strays := map[string]*stray{}
	for _, pod := range pods {
		if m := s.servers[ID{pod.Jupyter.User, pod.Jupyter.Server}]; m != nil && m.missed == 0 {
			continue
		}
		lost := cmp.Or(s.forgotten[pod.UID], &stray{since: now})
		lost.pod, strays[pod.UID] = pod, lost
		lost.listings++
		if !lost.certain && lost.listings >= maxMissed && now.Sub(lost.since) >= min(s.policy.Timeout, minSamplingGap) {
			lost.certain = true
			s.effects.Notices = append(s.effects.Notices, state.Notice{
				Pod: state.PodRef(pod), Warning: true, Reason: "NotebookForgotten", Message: "The hub lists no server for this pod, so nothing will stop it",
			})
		}
	}
	s.forgotten = strays
}

// forgottenPods returns them oldest first.
func (s *Source) forgottenPods() (pods []*cluster.Pod) {
	for lost := range maps.Values(s.forgotten) {
		if lost.certain {
			pods = append(pods, lost.pod)
		}
	}
	slices.SortFunc(pods, cluster.CompareAge)
	return pods
}

func describeForgotten(pods []*cluster.Pod) (message, fix string) {
	var names, described []string
	for _, pod := range pods[:min(len(pods), maxNamedStrays)] {
		names = append(names, pod.Name)
		described = append(described, fmt.Sprintf("%s (user %s, node %s)", pod.Name, wording.Quote(pod.Jupyter.User), pod.Node))
	}
	if more := len(pods) - len(names); more > 0 {
		described = append(described, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("the hub has forgotten %s, which nothing will stop: %s", wording.Count(len(pods), "pod"), strings.Join(described, ", ")),
		fmt.Sprintf("see that no work is in them, and run kubectl -n %s delete pod %s", pods[0].Namespace, strings.Join(names, " "))
}
