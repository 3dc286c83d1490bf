package drafting

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

// writeWorkload is the second pass. It writes a pod once its end is known, and sums up the waits.
func (d *Draft) writeWorkload(s *survey, entries Journal, to io.Writer) error {
	text := bufio.NewWriter(to)
	_, failure := text.WriteString(workload.RecordingHeader + "\n")
	lines := json.NewEncoder(text)
	var waits []time.Duration
	gangs := newGangs(s, func(p *journal.Pod, gang string) {
		if s.isStuck(p) {
			d.Stuck++
			return
		}
		line := d.lineOf(s, p)
		line.Gang = gang
		failure = cmp.Or(failure, lines.Encode(line))
		if line.On == nil {
			waits = append(waits, max(0, cmp.Or(p.Bound, p.Ended, s.until).Sub(s.clamp(p.Arrived))))
		}
	})
	err := eachPod(entries, func(journal.Entry) {}, gangs.follow, func(p *journal.Pod) {
		if p.Role == journal.Work && p.Arrived.IsZero() {
			d.Gated++
		} else if p.Role == journal.Work {
			gangs.finish(p)
		}
	})
	d.Observed.WaitMedian, d.Observed.WaitP95, d.Observed.WaitWorst = median(waits), quantile(waits, 95), quantile(waits, 100)
	return cmp.Or(err, failure, text.Flush())
}

// stuckAfter is far longer than a node takes to come.
const stuckAfter = time.Hour

// isStuck finds a pod that never had a node, for a cause that may not be played. The model would buy it one, and keep that to the end.
func (s *survey) isStuck(p *journal.Pod) bool {
	return p.Simplified && p.Bound.IsZero() && !p.Marked.IsZero() && cmp.Or(p.Ended, s.until).Sub(p.Marked) > stuckAfter
}

// clamp moves a time from before the recording to its start.
func (s *survey) clamp(at time.Time) time.Time { return alarms.Latest(at, s.from) }

// lineOf also counts the pod.
func (d *Draft) lineOf(s *survey, p *journal.Pod) workload.RecordedPod {
	line := workload.RecordedPod{
		Name: p.Name, Namespace: p.Namespace, Queue: p.Account.Queue, User: p.Account.User, Groups: p.Account.Groups, Application: p.Account.Application,
		Priority: p.Priority, Requests: p.Requests, Placement: p.Placement, Traits: p.Traits, Arrives: s.clamp(p.Arrived).Sub(s.from).Seconds(),
	}
	secondsSince := func(at time.Time) *float64 { return new(max(0, p.Ended.Sub(s.clamp(at)).Seconds())) }
	var ranIn *Pool
	switch {
	case !p.Bound.IsZero():
		n := s.nodeOf(p)
		if ranIn = n.pool; ranIn != nil && s.isFirst(n) && !p.Bound.After(s.from) {
			line.On = &workload.Seat{Pool: ranIn.Name, Node: n.seat}
		}
		if !p.Ended.IsZero() {
			line.Runs = secondsSince(p.Bound)
		}
	case p.Ended.IsZero():
		line.Waiting = true
		d.Observed.Unserved++
	default:
		line.Withdrawn = secondsSince(p.Arrived)
	}

	// Where it ran is the best that is known of where a pod could run whose own words cannot be played.
	playable := !slices.ContainsFunc(keysOf(p.Placement), func(key string) bool { return !s.selected[key] }) && !selectsByName(p.Placement)
	if p.Simplified || !playable || ranIn != nil && !ranIn.admits(p.Placement) {
		d.Observed.SimplifiedPods++
		if ranIn != nil {
			line.Pool, line.Placement = ranIn.Name, workload.Placement{}
		} else if !playable {
			line.NodeSelector, line.NodeAffinity = nil, nil
		}
	}
	d.Observed.Pods++
	if p.Assumed {
		d.Observed.AssumedPods++
	}
	return line
}

// keysOf lists the node labels that a placement reads.
func keysOf(p workload.Placement) (keys []string) {
	for key := range p.NodeSelector {
		keys = append(keys, key)
	}
	for _, term := range cmp.Or(p.NodeAffinity, &corev1.NodeSelector{}).NodeSelectorTerms {
		for _, expression := range term.MatchExpressions {
			keys = append(keys, expression.Key)
		}
	}
	return keys
}

func selectsByName(p workload.Placement) bool {
	return p.NodeAffinity != nil && slices.ContainsFunc(p.NodeAffinity.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool { return len(t.MatchFields) > 0 })
}

func (p *Pool) admits(placement workload.Placement) bool {
	affinity := &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: placement.NodeAffinity}}
	// A malformed term matches nothing.
	matches, _ := nodeaffinity.NewRequiredNodeAffinity(placement.NodeSelector, affinity).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels}})
	_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), p.Taints, placement.Tolerations, nil, true)
	return matches && !repelled
}
