package scheduling

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/order"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/muster"
)

// lostDescribed keeps a gang's record within its size.
const lostDescribed = 1000

// vacancies keeps quota and room for the members of a started gang that have no node: those that it declares
// and that do not exist yet, and those that it has lost. Each vacancy is counted as a pod of the gang, on
// a node or on none, so whoever could preempt the gang can take it.
type vacancies struct {
	held []*tracked
	// wanted is what they were opened for. They are opened afresh when that changes.
	wanted resources.List
	// lost is what each lost member had.
	lost []state.ReservedRoom
	// until is when the declared ones are given up, or zero if they have been.
	until time.Time
	// resumed is set once until is known.
	resumed bool
	// habitat is where the latest member could run, which a bound pod no longer says. roomless gives up on guessing from that.
	habitat  *cluster.Constraints
	roomless bool
	// debtIn is its queue if the gang started without room for them all.
	debtIn string
}

func (v *vacancies) keepsDeclared() bool { return !v.until.IsZero() }

// kept is the quota that they are charged.
func (v *vacancies) kept() (sum resources.List, priority int32) {
	var total resources.Tally
	for _, t := range v.held {
		total.Add(t.Pod.Charges())
		priority = t.Pod.Priority
	}
	return total.View(), priority
}

// absent is muster's answer, with a guess at where members of unknown shape will run.
func (v *vacancies) absent(roll *muster.Roll) []muster.Absence {
	if c := roll.Placed[len(roll.Placed)-1].Constraints; roll.Placed[len(roll.Placed)-1].Node == "" && c != nil {
		v.habitat = &cluster.Constraints{NodeSelector: c.NodeSelector, NodeAffinity: c.NodeAffinity, Tolerations: c.Tolerations}
	}
	absent := roll.Absent()
	for i := range absent {
		if absent[i].Guessed {
			absent[i].Constraints = v.habitat
		}
	}
	return absent
}

// vacancyFor returns a pod that stands for one of the absent members.
func (n *gang) vacancyFor(absence *muster.Absence, member *cluster.Pod) *cluster.Pod {
	return n.confine(&cluster.Pod{
		Namespace: member.Namespace, Created: member.Created, Priority: member.Priority, Managed: true, Requests: absence.Requests, Constraints: absence.Constraints,
	})
}

// noteLoss is called before a member leaves its node for good, or has its bind refused.
func (s *Scheduler) noteLoss(t *tracked) {
	if n := t.gang; n != nil && s.leading && t.isOnNode() && t.Load.Phase != quota.Lost {
		lost := state.ReservedRoom{Node: t.Node, Requests: t.Pod.Requests}
		if t.Pod.Counted != nil {
			lost.Charges = t.Pod.Charges()
		}
		n.vacancies.lost = append(n.vacancies.lost, lost)
	}
}

// openVacancies keeps what a seating has for absent members. Those that it has no node for get quota alone.
func (s *Scheduler) openVacancies(n *gang, found *seating) {
	v := &n.vacancies
	for _, one := range found.seated {
		if one.member == nil {
			s.openVacancy(n, one.pod, one.node.Name)
		}
	}
	for _, q := range found.missing {
		for _, place := range q.places {
			s.openVacancy(n, place.pod, "")
		}
	}
	v.wanted = nil
	for _, t := range v.held {
		v.wanted = v.wanted.Plus(t.Pod.Requests)
	}
	if v.until, v.resumed = (time.Time{}), true; len(v.held) > 0 {
		v.until = s.now.Add(s.vacancyTimeout(n))
	}
}

func (s *Scheduler) openVacancy(n *gang, like *cluster.Pod, node string) {
	pod := *like
	pod.Name = fmt.Sprint("vacancy ", len(n.vacancies.held))
	pod.UID, pod.Constraints = n.id.Key()+"/"+pod.Name, nil
	t := newTracked(pod.UID)
	t.Pod, t.state, t.gang = &pod, vacant, n
	s.addToNode(t, node, n.account)
	n.vacancies.held = append(n.vacancies.held, t)
}

func (s *Scheduler) dropVacancies(n *gang) {
	held := n.vacancies.held
	n.vacancies.held, n.vacancies.wanted = nil, nil
	for _, t := range held {
		s.release(t)
	}
}

// reviewVacancies opens none for which there is no quota, so it never takes more than the gang has just had.
func (s *Scheduler) reviewVacancies(n *gang, roll *rollCall) {
	v := &n.vacancies
	if len(roll.placed) == 0 || !roll.understood {
		s.dropVacancies(n)
		s.endDebt(n)
		*v = vacancies{}
		return
	}
	if n.launch != nil && !n.launch.late {
		return
	}
	if !v.resumed && (n.record == nil || len(n.record.Kept) > 0) && roll.placed[0].boundWith() > 0 {
		v.until = roll.placed[0].Pod.Scheduled.Add(s.vacancyTimeout(n))
	}
	if v.resumed = true; v.keepsDeclared() {
		v.until = alarms.Earliest(v.until, s.now.Add(s.vacancyTimeout(n)))
	}
	var absent []muster.Absence
	if v.until.After(s.now) {
		// A member that is charged elsewhere takes no vacancy, but has no use for one either.
		absent = v.absent(roll.after(podsOf(slices.DeleteFunc(slices.Clone(roll.pending), func(t *tracked) bool { return t.account().Equal(n.account) }))))
	}
	if len(absent) == 0 {
		v.until = time.Time{}
		s.endDebt(n)
	} else {
		s.reviewBy(n, v.until)
	}
	lost := s.lostToKeep(n, len(absent) > 0)
	var wanted resources.Tally
	for _, absence := range absent {
		wanted.Add(absence.Requests.Times(int64(absence.Count)))
	}
	for _, room := range lost {
		wanted.Add(room.Requests)
	}
	if !slices.Equal(wanted.View(), v.wanted) {
		s.reopenVacancies(n, absent, lost, roll.placed[0])
		v.wanted = wanted.View()
	}
}

// lostToKeep returns a lost member's room for each replacement that could use a vacancy. A launch may yet be taken back, so it forgets none then.
func (s *Scheduler) lostToKeep(n *gang, declared bool) []state.ReservedRoom {
	v, count := &n.vacancies, 0
	if n.run.broken && !declared {
		count = n.call.Short
		for _, pod := range n.call.Needed {
			if t := s.pods[pod.UID]; t.state != refused && !t.account().Equal(n.account) {
				count--
			}
		}
	}
	if len(v.lost) <= count {
		return v.lost
	}
	// Where a replacement has taken a lost member's room, that is the one to give up.
	s.dropVacancies(n)
	slices.SortStableFunc(v.lost, func(a, b state.ReservedRoom) int { return order.TrueFirst(s.hasRoomFor(a), s.hasRoomFor(b)) })
	if n.launch == nil {
		v.lost = v.lost[:count]
	}
	return v.lost[:count]
}

func (s *Scheduler) hasRoomFor(lost state.ReservedRoom) bool {
	node := s.cluster.Node(lost.Node)
	return node == nil || lost.Requests.FitsIn(node.Free())
}

// likeVacancies returns a vacancy of the same size for each of the pods, or nil if there are too few.
func (v *vacancies) likeVacancies(pods []*cluster.Pod) (like []*tracked) {
	for _, t := range slices.Backward(v.held) {
		if len(like) < len(pods) && slices.Equal(t.Pod.Requests, pods[len(like)].Requests) {
			like = append(like, t)
		}
	}
	if len(like) < len(pods) {
		return nil
	}
	return like
}

// fillVacancies ends those whose room members have been given.
func (s *Scheduler) fillVacancies(n *gang, filled []*tracked) {
	if len(filled) == len(n.vacancies.held) {
		s.dropVacancies(n)
		return
	}
	for _, t := range filled {
		n.vacancies.wanted = n.vacancies.wanted.Minus(t.Pod.Requests).Positive()
		s.release(t)
	}
}

func (s *Scheduler) reopenVacancies(n *gang, absent []muster.Absence, lost []state.ReservedRoom, member *tracked) {
	s.dropVacancies(n)
	hasQuota := func(pod *cluster.Pod) bool {
		return member.Book.Fits(quota.Ask{Load: quota.LoadOf(pod), Held: true, Granted: true})
	}
	for _, room := range lost {
		pod := n.vacancyFor(&muster.Absence{Requests: room.Requests}, member.Pod)
		if room.Charges != nil {
			pod.Counted = &cluster.Counted{Own: room.Requests, Charges: room.Charges}
		}
		switch {
		case !hasQuota(pod):
		case s.hasRoomFor(room):
			s.openVacancy(n, pod, room.Node)
		default:
			s.openVacancy(n, pod, "")
		}
	}
	for i := range absent {
		pod, model := s.absentMember(n, &absent[i], member.Pod)
		shape, full := s.cluster.Acquire(s.devices.Confine(pod, model)), absent[i].Guessed && n.vacancies.roomless
		for left := absent[i].Count; left > 0 && hasQuota(pod); left-- {
			name := ""
			if !full {
				node := s.cluster.FindWhere(shape, func(node *placement.Node) bool { return s.onNodes.FitsBesidePlaceholders(shape, node) })
				if full = node == nil; !full {
					name = node.Name
				}
			}
			s.openVacancy(n, pod, name)
		}
		s.cluster.Release(shape)
	}
}

// warnIfOutgrown spares the workers of a LeaderWorkerSet, whose size is guessed from their leader.
func (s *Scheduler) warnIfOutgrown(n *gang, t *tracked) {
	declared := muster.Declared(&n.spec, t.Pod)
	at := slices.IndexFunc(declared, func(a resources.Amount) bool { return t.Pod.Requests.Get(a.Name) > a.Value })
	if at < 0 || n.id.Form == cluster.FormLeaderWorkerSet {
		return
	}
	asked := resources.Amount{Name: declared[at].Name, Value: t.Pod.Requests.Get(declared[at].Name)}
	message := fmt.Sprintf("This pod requests %s, where its task group declares %s. It is placed and charged as it asks, and what was kept for it is released.", asked, declared[at])
	s.notices = append(s.notices, Notice{state.Notice{Pod: state.PodRef(t.Pod), Warning: true, Reason: "LargerThanDeclared", Message: message}, writerOf(t.account(), t.Pod.Namespace)})
}
