package fairqueue

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

type job struct {
	Tenant
	priority, id int
}

func byPriority(a, b job) int { return cmp.Compare(b.priority, a.priority) }

func pushMany(q *Queue[job], count int, j job) {
	for range count {
		q.Push(j.Tenant, j)
	}
}

func startAll(q *Queue[job], slots int) (started int) {
	for _, ok := q.Start(slots); ok; _, ok = q.Start(slots) {
		started++
	}
	return started
}

func TestNeitherPriorityNorMoreUsersGainAQueueATurn(t *testing.T) {
	q := New(byPriority)
	for i := range 100 {
		pushMany(q, 1, job{Tenant: Tenant{"a", strconv.Itoa(i)}, priority: 9})
	}
	pushMany(q, 3, job{Tenant: Tenant{Queue: "b"}})
	var order string
	for range 8 {
		j, _ := q.Pop()
		order += j.Queue
	}
	require.Equal(t, "abababaa", order)
}

func TestABusyQueueLeavesSlotsForANewcomer(t *testing.T) {
	q := New(byPriority)
	pushMany(q, 500, job{Tenant: Tenant{Queue: "a"}})
	require.Equal(t, 64, startAll(q, 192))
	pushMany(q, 500, job{Tenant: Tenant{Queue: "b"}})
	require.Equal(t, 43, startAll(q, 192))
}

func byParity(a, b job) int { return a.id%2 - b.id%2 }

// model is the rules, written with lists.
type model struct {
	jobs     []job
	queues   []string
	users    []Tenant
	inFlight []Tenant
	held     map[string]bool
}

func (m *model) push(j job) {
	m.jobs = append(m.jobs, j)
	if !slices.Contains(m.queues, j.Queue) {
		m.queues = append(m.queues, j.Queue)
	}
	if !slices.Contains(m.users, j.Tenant) {
		m.users = append(m.users, j.Tenant)
	}
}

func (m *model) remove(id int) {
	m.jobs = slices.DeleteFunc(m.jobs, func(j job) bool { return j.id == id })
	m.queues = slices.DeleteFunc(m.queues, func(queue string) bool {
		return !slices.ContainsFunc(m.jobs, func(j job) bool { return j.Queue == queue })
	})
	m.users = slices.DeleteFunc(m.users, func(user Tenant) bool {
		return !slices.ContainsFunc(m.jobs, func(j job) bool { return j.Tenant == user })
	})
}

func (m *model) take(may func(queue string) bool) (job, bool) {
	turn := slices.IndexFunc(m.queues, func(queue string) bool { return !m.held[queue] && may(queue) })
	if turn < 0 {
		return job{}, false
	}
	own := slices.DeleteFunc(slices.Clone(m.jobs), func(j job) bool { return j.Queue != m.queues[turn] })
	next := slices.MinFunc(own, func(a, b job) int {
		return cmp.Or(byPriority(a, b), slices.Index(m.users, a.Tenant)-slices.Index(m.users, b.Tenant), byParity(a, b), a.id-b.id)
	})
	m.queues = append(slices.Delete(m.queues, turn, turn+1), next.Queue)
	m.users = append(slices.DeleteFunc(m.users, func(user Tenant) bool { return user == next.Tenant }), next.Tenant)
	m.remove(next.id)
	return next, true
}

func (m *model) start(slots int) (job, bool) {
	next, ok := m.take(func(queue string) bool {
		own := slices.DeleteFunc(slices.Clone(m.inFlight), func(t Tenant) bool { return t.Queue != queue })
		return 2*len(own) < slots-len(m.inFlight)
	})
	if ok {
		m.inFlight = append(m.inFlight, next.Tenant)
	}
	return next, ok
}

func TestQueueAgreesWithTheRulesAndLeavesNothingBehind(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		q, m, slots := New(byPriority).ThenBy(byParity), &model{held: map[string]bool{}}, 1+random.IntN(12)
		entries := []*Entry[job]{nil}
		for range 400 {
			var want, got job
			var wanted, ok bool
			switch action := random.IntN(11); {
			case action == 10:
				queue, held := strconv.Itoa(random.IntN(4)), random.IntN(3) == 0
				q.Hold(queue, held)
				m.held[queue] = held
			case action < 4:
				j := job{Tenant{strconv.Itoa(random.IntN(4)), strconv.Itoa(random.IntN(3))}, random.IntN(2), len(entries)}
				entries = append(entries, q.Push(j.Tenant, j))
				m.push(j)
			case action < 5:
				id := random.IntN(len(entries))
				entries[id].Remove()
				m.remove(id)
			case action < 6:
				want, wanted = m.take(func(string) bool { return true })
				got, ok = q.Pop()
			case action < 8:
				want, wanted = m.start(slots)
				got, ok = q.Start(slots)
			case len(m.inFlight) > 0:
				i := random.IntN(len(m.inFlight))
				q.Done(m.inFlight[i])
				m.inFlight = slices.Delete(m.inFlight, i, i+1)
			}
			require.Equal(t, wanted, ok, "seed %d", seed)
			require.Equal(t, want, got, "seed %d", seed)
			require.Equal(t, len(m.jobs), q.Len())
			require.Equal(t, slices.Contains(m.queues, "0"), q.Has("0"))
		}
		for _, e := range entries {
			e.Remove()
		}
		for _, tenant := range m.inFlight {
			q.Done(tenant)
		}
		for queue := range m.held {
			q.Hold(queue, false)
		}
		require.Empty(t, q.held)
		require.Empty(t, q.lanes)
		require.Zero(t, q.turns.Len()+q.waiting+q.inFlight)
	}
}
