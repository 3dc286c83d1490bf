package scheduling

import (
	"cmp"
	"iter"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/devices"
	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling/preemption"
)

// podState is how far a pod has come. Every pod starts idle, and is idle again once it is gone.
//
//	      idle ------> awaitingNamespace, awaitingTemplate
//	       |                  |
//	       +<-----------------+
//	       |
//	       +------------> refused      no queue takes it, or one of its writes was refused
//	       +------------> queueHeld    an operator holds its queue
//	       v
//	    inGroup                        waiting in an askGroup, which is active or blocked
//	       |
//	. . . .|. . . . . . . . . . . . .  below here the pod is counted on its node and in its quota
//	       |
//	       +-----------> nominated     other pods must leave first
//	       |                 |
//	       +<----------------+
//	       v
//	 awaitingWrite ---> writingVolumes ---> awaitingVolumes
//	   |   ^   |                                  |
//	   |   |   +------> writingClaims             |
//	   |   |                 v                    |
//	   |   +----------- awaitingDevices <---------+   before its claims are written, and after
//	   v
//	bindSent
//	   |
//	   v
//	 bound                             the watcher shows it on a node
//
// Three kinds of step are not drawn. A write that is to be repeated goes back to awaitingWrite.
// A pod that is edited, loses its node or ends its refusal starts again from idle (see requeue).
// And a pod that someone else binds is bound from any state.
//
// A member that its gang needs is withGang instead of inGroup, and awaitingPeers instead of nominated.
// It is that again once its volumes are bound and its claims written.
type podState uint8

const (
	// idle is also the state of a pod that is no ask: gated, terminating, or another scheduler's.
	idle podState = iota
	// awaitingNamespace lasts until the pod's namespace, and so its quota, has been seen.
	awaitingNamespace
	// awaitingTemplate lasts a few seconds at most, while the claims that are made for the pod do not exist.
	awaitingTemplate
	refused
	queueHeld
	inGroup
	withGang
	nominated
	awaitingPeers
	// awaitingWrite is a pod in the bindQueue, or one that pauses before it goes there again.
	awaitingWrite
	writingVolumes
	awaitingVolumes
	awaitingDevices
	writingClaims
	bindSent
	bound
	// vacant is the state of a gang's vacancy, which is no pod at all.
	vacant
)

// onNode reports whether the pod is counted on a node.
func (p podState) onNode() bool { return p >= nominated }

// assumed reports whether the pod is counted on a node that the watcher does not show it on yet.
func (p podState) assumed() bool { return p.onNode() && p < bound }

// tracked is what the core knows under one pod UID.
type tracked struct {
	uid string
	// Its Pod is nil if only an attempt or a grant has been seen. The rest applies while the pod is on a node.
	preemption.Resident
	state podState

	// attempt and grant are the standing records on STATE. attemptStale means that attempt may have to change.
	attemptStale bool
	attempt      *state.Attempt
	grant        *state.Grant
	// charge is the standing record of what it is charged. model is the one that it is aimed at while it waits.
	charge      *state.Charge
	chargeStale bool
	model       devices.Model
	// failures counts the pod's writes that have failed.
	failures int

	// refusal says why the pod is refused or held, and queueless whether that is because it may use no queue.
	refusal   string
	queueless bool
	distrust  *distrust
	// queued is its next write, while that waits for a slot.
	queued *fairqueue.Entry[queuedWrite]

	// standing is set from when the ask first waits in a line until it is bound.
	standing *standing
	// group and groupEntry are set while the pod is waiting.
	group      *askGroup
	groupEntry *fitindex.Entry[*tracked]

	// gang is the one that it is a member or a vacancy of. A pending member is inParty, or an ordinary
	// ask, or neither while its gang has an excuse. wanted is its account meanwhile.
	gang              *gang
	inParty, ordinary bool
	// sidelined is set once it is found that no node could run it, so that other members make up the minimum.
	sidelined bool
	wanted    *cluster.Account
	// standsFor is set on the ask that waits for a gang's party. Its pod is their sum.
	standsFor *gang

	// binding is set while the pod is assumed.
	binding *binding

	// eviction is set from choosing the pod as a victim until the watcher shows it terminating.
	eviction *eviction
	// awaitedBy lists the nominees that wait for this pod to leave.
	awaitedBy []*tracked
}

func newTracked(uid string) *tracked {
	t := &tracked{uid: uid}
	t.Owner = t
	return t
}

func trackedOf(r *preemption.Resident) *tracked { return r.Owner.(*tracked) }

// podsOn yields the pods that are counted on a node.
func (s *Scheduler) podsOn(node string) iter.Seq[*tracked] {
	return func(yield func(*tracked) bool) {
		for _, r := range s.onNodes.On(node) {
			if !yield(trackedOf(r)) {
				return
			}
		}
	}
}

// Gang implements preemption.Owner.
func (t *tracked) Gang() *preemption.Gang {
	if n := cmp.Or(t.gang, t.standsFor); n != nil {
		return &n.asVictim
	}
	return nil
}

// Revocable implements preemption.Owner.
func (t *tracked) Revocable() bool {
	return t.state == vacant || t.state.assumed() && t.state != bindSent && !t.binding.doubt.exists()
}

// account is whose quota a pod uses or waits for.
func (t *tracked) account() cluster.Account {
	switch {
	case t.Book != nil:
		return t.Book.Account
	case t.group != nil:
		return t.group.book.Account
	case t.wanted != nil:
		return *t.wanted
	default:
		return cluster.Account{}
	}
}

func oldestFirst(a, b *tracked) int { return cluster.CompareAge(a.Pod, b.Pod) }

// podSet is every tracked pod, by UID.
type podSet map[string]*tracked

func (p podSet) track(uid string) *tracked {
	t := p[uid]
	if t == nil {
		t = newTracked(uid)
		p[uid] = t
	}
	return t
}

func (p podSet) forgetIfUnused(t *tracked) {
	if t.Pod == nil && t.attempt == nil && t.grant == nil && t.charge == nil && p[t.uid] == t {
		delete(p, t.uid)
	}
}
