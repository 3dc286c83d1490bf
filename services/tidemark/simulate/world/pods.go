package world

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cloudmodel"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

var podSlot = resources.List{{Name: resources.Pods, Value: 1}}

// serverLabels make a forecast take each notebook for a person, as it does a hub's servers.
var serverLabels = cluster.LabelsOf(map[string]string{"component": "singleuser-server"})

// pod is a pod as the API server holds it. Pod is replaced on each change, since the cores keep it.
type pod struct {
	*cluster.Pod
	// job is nil for a placeholder, which pulls the images if its buffer names any.
	job   *workload.Job
	pulls bool
	gang  *gang
	// needs outlasts Constraints, which a bind drops, so that the autoscaler moves the pod only to where it may run.
	needs *cluster.Constraints
	// waits is true until a job's first start, and inUse from each start until its owner leaves.
	waits, inUse, gone bool
	started            time.Time
	// refusal is why no node would help.
	refusal string
}

func (w *world) ensureNamespace(name string) {
	if !w.namespaces[name] {
		w.namespaces[name] = true
		w.publish(nil, state.Record{Kind: state.KindNamespace, Key: name, Value: &cluster.Namespace{Name: name}})
	}
}

func (w *world) nextSerial() string {
	w.serial++
	// The same number of digits keeps pods of one instant in order.
	return strconv.Itoa(1e9 + w.serial)
}

func (w *world) arrive(job *workload.Job, first bool) {
	uid := w.nextSerial()
	p := &pod{job: job, waits: first, Pod: &cluster.Pod{
		UID: uid, Namespace: job.Namespace, Name: uid, Managed: true, Priority: job.Priority,
		Requests: job.Requests.Plus(podSlot), Wanted: cluster.Account{Queue: job.Queue, User: job.User}, Constraints: w.constraintsOf(job),
	}}
	if job.Notebook {
		p.Labels = serverLabels
	}
	if job.Replaces != "" {
		w.replaceable[job.Replaces] = append(w.replaceable[job.Replaces], p)
	}
	if job.Gang != nil {
		w.join(p)
	}
	w.ensureNamespace(job.Namespace)
	if job.Recorded != nil {
		w.createRecorded(p)
	} else {
		w.create(p)
	}
}

func (w *world) create(p *pod) {
	w.pods[p.UID], p.needs = p, p.Constraints
	w.edit(p, func(object *cluster.Pod) { object.Created = w.now })
}

// edit changes a pod, and shows the change to the cores and to the autoscaler.
func (w *world) edit(p *pod, change func(*cluster.Pod)) {
	object := *p.Pod
	change(&object)
	if object.Node == "" {
		object.Version = w.nextSerial()
	}
	p.Pod = &object
	w.publish(nil, state.Record{Kind: state.KindPod, Key: p.UID, Value: p.Pod})
	evictable, disruptable := p.mobility()
	seen := cloudmodel.Pod{
		Key: p.UID, Created: p.Created, Priority: p.Priority, Requests: p.Requests, Node: p.Node, Nominated: p.Nominated,
		Pinned: !evictable, DoNotDisrupt: !disruptable,
		Marked: p.Marked() || w.policy.marking == neverTakenBack && p.Marks > 0,
	}
	if c := p.needs; c != nil {
		seen.NodeSelector, seen.NodeAffinity, seen.Tolerations = c.NodeSelector, c.NodeAffinity, c.Tolerations
	}
	w.cloud.SetPod(seen)
}

func (w *world) setCondition(p *pod, condition cluster.Condition, nominated string, marks int) {
	marked := condition.Reason == corev1.PodReasonUnschedulable
	switch sticks := w.policy.marking == neverTakenBack; {
	case p.job == nil:
	case marked && !p.Marked() && (!sticks || p.Marks == 0):
		w.meter.count(w.now, &w.meter.Marks)
	case !marked && p.Marked() && !sticks:
		w.meter.count(w.now, &w.meter.Resets)
	}
	w.edit(p, func(object *cluster.Pod) {
		object.Condition, object.Nominated, object.Marks = condition, nominated, max(object.Marks, marks)
	})
}

// lasting are the outcomes that nothing in a play can end.
var lasting = []state.Outcome{state.Blocked, state.NoMatchingPool, state.QueueHeld}

// noteAttempt keeps why a pod cannot run, and marks it if the policy marks whatever waits.
func (w *world) noteAttempt(uid string, attempt *state.Attempt) {
	p := w.pods[uid]
	if p == nil || attempt == nil {
		return
	}
	// A pod that the real cluster could not run either says nothing against a setting.
	counts := p.job != nil && (p.job.Recorded == nil || !p.job.Recorded.NeverRan)
	if counts && (slices.Contains(lasting, attempt.Outcome) || !w.CouldHold(p.job.Pool, p.job.Requests)) {
		p.refusal = attempt.Message
	}
	if w.policy.marking == everyWaiting && attempt.Outcome == state.Waiting {
		w.at(w.now, func() {
			if !p.gone && p.Node == "" && !p.Marked() {
				w.setCondition(p, cluster.Condition{Reason: corev1.PodReasonUnschedulable, Since: w.now}, "", 1)
			}
		})
	}
}

func (w *world) bind(bind scheduling.Bind) {
	p, n := w.pods[bind.Pod.UID], w.nodes[bind.Node]
	if p == nil {
		return
	}
	starts := w.now
	if p.job != nil || p.pulls {
		starts = n.pull(w.now)
	}
	w.edit(p, func(object *cluster.Pod) {
		object.Node, object.ChargedTo, object.Scheduled = bind.Node, &bind.Account, w.now
		object.Version, object.Nominated, object.Condition, object.Constraints = "", "", cluster.Condition{}, nil
		object.Mobility = cluster.DoNotDisrupt
		if p.Member != nil {
			member := *p.Member
			member.BoundWith = bind.GangMinimum
			object.Member, object.Withheld = &member, false
		}
		if p.job == nil {
			object.Mobility, object.Running = cluster.SafeToEvict, starts.Equal(w.now)
		} else if p.job.Notebook {
			object.Jupyter = &cluster.Jupyter{User: p.job.User}
		}
	})
	if p.job != nil {
		if named := p.job.Queue; named != "" && !w.policy.recorded && !strings.EqualFold(named, bind.Account.Queue) && w.meter.Misplaced == "" {
			w.meter.Misplaced = "Pods that name the queue " + named + " were charged to " + bind.Account.Queue + "."
		}
		w.meter.occupy(w.now, n, p.Requests, 1)
		if p.gang != nil {
			w.noteBound(p.gang)
			w.later(p, starts, w.awaitOthers)
		} else {
			w.later(p, starts, w.start)
		}
	} else if !p.Running {
		w.later(p, starts, func(p *pod) { w.edit(p, func(object *cluster.Pod) { object.Running = true }) })
	}
}

// later acts on a pod at a time, unless it has gone by then.
func (w *world) later(p *pod, when time.Time, act func(*pod)) {
	w.at(when, func() {
		if !p.gone {
			act(p)
		}
	})
}

func (w *world) start(p *pod) {
	p.started = w.now
	if p.waits {
		p.waits = false
		w.meter.waited(p, w.now)
	}
	w.setInUse(p, true)
	if peers := w.replaceable[p.job.Replaces]; len(peers) > 0 {
		at := slices.Index(peers, p)
		for _, older := range peers[:at] {
			w.remove(older)
		}
		w.replaceable[p.job.Replaces] = peers[at:]
	}
	w.later(p, w.now.Add(runsOf(p.job)), w.leave)
	if p.job.Notebook && w.culler != nil {
		w.culler.follow(p)
	}
}

func (w *world) leave(p *pod) {
	w.setInUse(p, false)
	delete(w.gangs, p.job.Gang)
	lingers := p.job.Lingers
	if w.policy.foresees {
		lingers = p.job.Computes
	}
	w.later(p, w.now.Add(lingers), w.remove)
}

func (w *world) setInUse(p *pod, inUse bool) {
	if p.inUse != inUse {
		p.inUse = inUse
		w.meter.use(cmp.Or(p.job.User, p.UID), inUse)
	}
}

// displace ends a pod at once, and counts it if it is a job's. A job that had work left starts again.
func (w *world) displace(p *pod, counter *int) {
	if p == nil {
		return
	}
	again := p.job != nil && (p.inUse || p.started.IsZero())
	if again && p.gang != nil {
		w.meter.count(w.now, counter)
		w.restart(p.gang)
		return
	}
	waits := p.waits
	p.waits = false
	w.remove(p)
	if p.job != nil {
		w.meter.count(w.now, counter)
	}
	if again {
		w.arrive(w.workLeft(p), waits)
	}
}

func (w *world) remove(p *pod) {
	if p == nil || p.gone {
		return
	}
	p.gone = true
	delete(w.pods, p.UID)
	if p.waits {
		w.meter.waited(p, w.now)
	}
	if p.job != nil && p.Node != "" {
		w.setInUse(p, false)
		w.chargeLowerBound(p)
		w.meter.countDevices(p, w.now)
		w.meter.occupy(w.now, w.nodes[p.Node], p.Requests, -1)
	}
	w.publish(nil, state.Record{Kind: state.KindPod, Key: p.UID})
	w.cloud.RemovePod(p.UID)
}
