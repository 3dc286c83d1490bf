// Package preview says what a configuration would do to a cluster as it stands.
//
// It rehearses the cluster twice with the services' own cores, under the configuration in force and under
// the proposed one, and reports where the two differ. It is pure.
package preview

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// settled is when waiting pods' reasons are read. Later, timeouts would shuffle them under any configuration.
	settled = time.Minute
	// longestDelay bounds the delays of preemption that are waited out.
	longestDelay = 24 * time.Hour
)

// Cluster is the standing records of state.SnapshotKinds, at a time.
type Cluster struct {
	Records []state.Record
	Now     time.Time
}

// InForce returns the configuration that the services are using.
func (c Cluster) InForce() (*state.Config, error) {
	if i := slices.IndexFunc(c.Records, func(r state.Record) bool { return r.Kind == state.KindConfig }); i >= 0 {
		return state.ValueOf[state.Config](c.Records[i]), nil
	}
	return nil, errors.New("no configuration is in force: `tidemark status` says why")
}

// Preview is all that would differ. No list is nil.
type Preview struct {
	Edits   []Edit    `json:"edits"`
	Refused []Refusal `json:"refused"`
	// Stranded pods lose their queue, or could never start.
	Stranded []Affected `json:"stranded"`
	// Moved pods belong in another queue.
	Moved     []Affected  `json:"moved"`
	OverQuota []OverQuota `json:"overQuota"`
	Preempted []Preempted `json:"preempted"`
	// Waiting has the other pods that wait, if they would start or get another reason.
	Waiting []Waiting `json:"waiting"`
}

// Harms reports whether a pod would be stranded or preempted, a limit newly exceeded or an object refused.
func (p *Preview) Harms() bool {
	return len(p.Refused)+len(p.Stranded)+len(p.OverQuota)+len(p.Preempted) > 0
}

// Pod is a pod in the queue that it has now.
type Pod struct {
	schemas.Pod
	Queue   string `json:"queue"`
	User    string `json:"user"`
	Running bool   `json:"running"`
}

// Affected is a pod, and what would become of it.
type Affected struct {
	Pod Pod    `json:"pod"`
	Why string `json:"why"`
}

// Preempted is a running pod that would be stopped, or sooner than it would be anyway.
type Preempted struct {
	Pod   Pod                     `json:"pod"`
	Cause schemas.PreemptionCause `json:"cause"`
	By    schemas.Pod             `json:"by,omitzero"`
	// AfterSeconds counts from the edit.
	AfterSeconds float64 `json:"afterSeconds"`
}

// Waiting is a pod's reason under each configuration, or Starts.
type Waiting struct {
	Pod     Pod    `json:"pod"`
	Before  string `json:"before"`
	After   string `json:"after"`
	Message string `json:"message,omitempty"`
}

// outcome is what one configuration does.
type outcome struct {
	tree       *queues.Tree
	configured map[string]bool
	waits      map[string]wait
	overdrawn  map[meterKey]*OverQuota
	victims    map[string]victim
}

// Of compares a proposal with the configuration in force, which is redacted.
func Of(live Cluster, proposal Proposal) (*Preview, error) {
	inForce, err := live.InForce()
	if err != nil {
		return nil, err
	}
	next, refused, err := live.compile(proposal)
	if err != nil {
		return nil, err
	}
	span := settled + min(longestDelay, max(longestDelayOf(inForce), longestDelayOf(next)))
	before, err := outcomeOf(live, inForce, span)
	if err != nil {
		return nil, err
	}
	after, err := outcomeOf(live, next, span)
	if err != nil {
		return nil, err
	}

	p := &Preview{
		Edits: editsBetween(inForce, next), Refused: refused,
		Stranded: []Affected{}, Moved: []Affected{}, Preempted: []Preempted{}, Waiting: []Waiting{},
	}
	pods := map[string]Pod{}
	for _, pod := range tenantsPods(live.Records) {
		pods[pod.UID] = describe(pod, before.tree)
		p.notePod(pod, pods[pod.UID], before, after)
	}
	p.OverQuota = newlyOverQuota(before.overdrawn, after.overdrawn, pods)
	return p, nil
}

func outcomeOf(live Cluster, configuration *state.Config, span time.Duration) (*outcome, error) {
	r, err := rehearse(live.Records, configuration, live.Now)
	if err == nil {
		err = r.playFor(settled)
	}
	if err != nil {
		return nil, err
	}
	policy := r.accountant.Policy()
	o := &outcome{tree: policy.Tree, configured: map[string]bool{}, waits: maps.Clone(r.waits), overdrawn: r.usages.overdrawn(), victims: r.victims}
	eachQueue(policy.Config.Partition.Root, func(queue *config.Queue) { o.configured[queue.Path] = true })
	return o, r.playFor(span)
}

func longestDelayOf(configuration *state.Config) (longest time.Duration) {
	parsed, _ := config.ParsePublished(configuration)
	if parsed == nil { // The rehearsal says why.
		return 0
	}
	eachQueue(parsed.Partition.Root, func(queue *config.Queue) {
		if longest = max(longest, queue.Properties.PreemptionDelay); queue.Template != nil {
			longest = max(longest, queue.Template.Properties.PreemptionDelay)
		}
	})
	return max(longest, parsed.Settings.Preemption.Delay)
}

func eachQueue(queue *config.Queue, visit func(*config.Queue)) {
	visit(queue)
	for _, child := range queue.Children {
		eachQueue(child, visit)
	}
}

// tenantsPods returns, by name, the pods whose fate anyone minds.
func tenantsPods(records []state.Record) (pods []*cluster.Pod) {
	for _, record := range records {
		if pod := state.ValueOf[cluster.Pod](record); pod != nil && !pod.Placeholder && !pod.Terminating {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.UID, b.UID))
	})
	return pods
}

// describe gives no queue to another scheduler's pod, or to a waiting one that no rule places.
func describe(pod *cluster.Pod, tree *queues.Tree) Pod {
	described := Pod{Pod: state.PodRef(pod), Running: pod.Node != ""}
	if pod.Managed {
		account, _ := tree.Assign(pod)
		if described.Running {
			account = tree.AccountOf(pod)
		}
		described.Queue, described.User = account.Queue, cmp.Or(account.User, pod.Wanted.User, queues.Nobody)
	}
	return described
}

func (p *Preview) notePod(pod *cluster.Pod, described Pod, before, after *outcome) {
	if v, stopped := after.victims[pod.UID]; stopped && described.Running {
		if due, anyway := before.victims[pod.UID]; !anyway || v.after+settled < due.after {
			p.Preempted = append(p.Preempted, Preempted{described, v.Cause, v.By, v.after.Seconds()})
		}
	}
	if !pod.Managed {
		return
	}
	was, wasRefused := before.tree.Assign(pod)
	is, refused := after.tree.Assign(pod)
	removed := before.configured[described.Queue] && !after.configured[described.Queue]
	old, next := before.waits[pod.UID], after.waits[pod.UID]
	switch {
	case refused != nil && (wasRefused == nil || removed):
		p.Stranded = append(p.Stranded, Affected{described, refused.Error()})
		return
	case next.isHopeless() && !old.isHopeless():
		p.Stranded = append(p.Stranded, Affected{described, next.message})
		return
	case removed && described.Running:
		p.Stranded = append(p.Stranded, Affected{described, removal(described.Queue, is.Queue)})
	case refused == nil && wasRefused == nil && was.Queue != is.Queue:
		p.Moved = append(p.Moved, Affected{described, "the placement rules give the queue " + is.Queue})
	}
	if old.reason != next.reason {
		p.Waiting = append(p.Waiting, Waiting{described, old.reason, next.reason, next.message})
	}
}

func (w wait) isHopeless() bool { return w.barred || w.outgrown }

func removal(queue, instead string) string {
	if instead == queue {
		return "the queue is removed, and a placement rule creates it anew with only the child template's limits and guarantee"
	}
	return "the queue is removed, and the placement rules give the queue " + instead
}
