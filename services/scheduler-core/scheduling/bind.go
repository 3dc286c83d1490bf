package scheduling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/placement"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	bindsInFlight  = 64
	firstBindRetry = 200 * time.Millisecond
	lastBindRetry  = 30 * time.Second
	// doubtLasts is how long the watcher has to show a bind whose reply was lost, before a
	// refusal of its retry is believed.
	doubtLasts = time.Minute
)

// Bind is a write that binds a pod and stamps its account.
type Bind struct {
	Pod     schemas.Pod
	Node    string
	Account cluster.Account
}

// binding is an assumed pod's way to being bound.
type binding struct {
	account   cluster.Account
	shape     *placement.Shape
	node      *placement.Node
	queued    *fitindex.Entry[*tracked]
	order     uint64
	confirmed bool
	// doubted is when a reply was last lost. A doubted bind is never moved to another node.
	doubted time.Time
}

// bindQueue holds the binds that wait for one of the slots, most important first.
type bindQueue struct {
	waiting  *fitindex.Index[*tracked]
	count    uint64
	inFlight int
}

func (q *bindQueue) push(t *tracked) {
	if q.waiting == nil {
		q.waiting = fitindex.New(func(a, b *tracked) int {
			return cmp.Or(cmp.Compare(b.pod.Priority, a.pod.Priority), cmp.Compare(a.binding.order, b.binding.order))
		})
	}
	q.count++
	t.binding.order = q.count
	t.binding.queued = q.waiting.Insert(t, fitindex.Size{})
}

// assume counts a placement at once, so that neither room nor quota is spent twice.
func (s *Scheduler) assume(t *tracked, node *placement.Node) {
	book := t.cohort.book
	t.binding = &binding{account: book.Account, shape: s.cluster.Retain(t.cohort.shape), node: node}
	s.seat(t, node.Name, book.Account)
	s.leaveCohort(t)
	// The accountant needs to hear of it only where a limit applies or it knew the ask as waiting.
	if t.attempt != nil || len(book.Meters) > 0 {
		s.publishAttempt(t, state.Attempt{Outcome: state.Placing, Account: book.Account, Node: node.Name})
	}
	s.binds.push(t)
}

func (s *Scheduler) startBinds() {
	for s.binds.inFlight < bindsInFlight && s.binds.waiting != nil && s.binds.waiting.Len() > 0 {
		t := s.binds.waiting.First()
		t.binding.queued.Remove()
		if t.binding.doubted.IsZero() && (!t.pod.IsAsk() || !t.binding.shape.Class.Admits(t.binding.node)) {
			s.release(t)
			s.enqueue(t)
			s.needsAnswer(t)
			continue
		}
		s.binds.inFlight++
		s.effects.Binds = append(s.effects.Binds, Bind{Pod: state.PodRef(t.pod), Node: t.node, Account: t.binding.account})
	}
}

// BindEnded takes in the result of a Bind. Each must be reported exactly once.
func (s *Scheduler) BindEnded(bind Bind, result state.Result, cause string, now time.Time) {
	s.now = now
	s.binds.inFlight--
	t := s.pods[bind.Pod.UID]
	if t == nil || t.binding == nil {
		return
	}
	if result == state.Done {
		s.confirm(t)
		return
	}
	if result == state.Unknown {
		t.binding.doubted = now
	}
	if result == state.Refused && now.Sub(t.binding.doubted) > doubtLasts {
		s.release(t)
		t.refusal = "The API server refused to bind this pod: " + cause
		s.needsAnswer(t)
	}
	t.bindFailures++
	s.retries.Set(t, now.Add(alarms.Backoff(t.bindFailures, firstBindRetry, lastBindRetry)))
}

// retry repeats a bind on the same node, or puts a refused ask back in line.
func (s *Scheduler) retry(t *tracked) {
	if t.binding != nil {
		s.binds.push(t)
		return
	}
	t.refusal = ""
	s.enqueue(t)
}

// confirm announces a bind at the first word of it, from the API server or from the watcher.
func (s *Scheduler) confirm(t *tracked) {
	if t.binding.confirmed {
		return
	}
	t.binding.confirmed = true
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{
		ID: t.uid + ".placed", Time: s.now,
		Data: schemas.AskPlaced{
			Ask: state.DescribeAsk(t.pod, t.binding.account), Node: t.node,
			WaitedSeconds: max(0, s.now.Sub(t.pod.Created).Seconds()),
		},
	})
}

func (s *Scheduler) dropBinding(t *tracked) {
	s.retries.Clear(t)
	if t.binding != nil {
		t.binding.queued.Remove()
		s.cluster.Release(t.binding.shape)
		t.binding = nil
	}
}
