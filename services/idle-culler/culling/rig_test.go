package culling

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

var (
	start        = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	errForbidden = errors.New("403 Forbidden")
)

// fakeServer is a server, and the truth about it.
type fakeServer struct {
	Server
	Reading
	// silent is a cell that Jupyter does not know of.
	silent                      bool
	err                         error
	cores                       float64
	asked, disturbed, connected int
}

type subject struct {
	kind state.Kind
	key  string
}

// rig drives a source through passes in virtual time.
type rig struct {
	policy  config.CullPolicy
	removal Removal
	source  *Source
	now     time.Time
	servers map[string]*fakeServer
	cpu     func(CPU) CPU
	result  state.Result

	stream  map[subject]state.Record
	writes  int
	events  []state.Announcement
	notices []Notice
	stops   map[string]Stop
	stopped map[string]time.Duration
	summary Summary
}

func newRig(t *testing.T, policy string) *rig {
	t.Helper()
	parsed, problems := config.Parse(nil, []byte("culling: {hubs: [{url: 'http://hub', namespace: hub, "+policy+"}]}"))
	require.NotNil(t, parsed, problems.String())
	hub := &parsed.Settings.Culling.Hubs[0]
	// There is a metrics API only where the test names busyCpu, or asks for one.
	r := &rig{
		policy: hub.CullPolicy, removal: RemovalOf(hub), now: start, servers: map[string]*fakeServer{}, cpu: func(CPU) CPU { return CPU{} },
		stream: map[subject]state.Record{}, stops: map[string]Stop{}, stopped: map[string]time.Duration{},
	}
	if hub.WantsCPU() {
		r.withMetrics()
	}
	r.restart()
	return r
}

func (r *rig) withMetrics() *rig {
	r.cpu = func(cpu CPU) CPU { return cpu }
	return r
}

func (r *rig) restart() {
	r.source = NewSource("hub", r.policy, r.removal)
	for _, record := range r.stream {
		r.source.Adopt(record)
	}
}

// add adds a server with one kernel, last used some time ago. Only one behind the proxy has no pod.
func (r *rig) add(user string, reach Reach, idle time.Duration) *fakeServer {
	used := r.now.Add(-idle)
	s := &fakeServer{
		Server:  Server{ID: ID{User: user}, Started: start.Add(-12 * time.Hour), LastActivity: used, Reach: reach},
		Reading: Reading{Sessions: 1, Worked: used, Touched: used},
	}
	if reach == ReachNone {
		s.Lacks = []string{ScopeAccess}
	}
	if reach != ReachProxy {
		s.Pod = &cluster.Pod{UID: user, Namespace: "hub", Name: user, Requests: resources.FromMap(map[string]int64{"cpu": 1000})}
	}
	r.servers[user] = s
	return s
}

func (r *rig) ask(question Question) {
	s := r.servers[question.User]
	answer := Answer{Reading: s.Reading, Err: s.err, From: r.now, Until: r.now, Disturbed: s.Reach == ReachProxy}
	s.asked++
	if answer.Disturbed {
		s.disturbed++
		s.LastActivity = r.now
	}
	if seemsIdle := s.err == nil && s.Sessions > 0 && !s.Busy; seemsIdle && question.AskShells {
		// Jupyter and then the hub take a connection to a kernel for activity.
		answer.ShellBusy, answer.Connected = s.silent, true
		s.Worked, s.Touched, s.LastActivity = r.now, r.now, r.now
		s.connected++
	} else {
		answer.Unverified = seemsIdle
	}
	r.source.Answered(question, answer)
}

func (r *rig) pass() {
	var servers []Server
	cpu := CPU{Cores: map[string]float64{}}
	for _, user := range slices.Sorted(maps.Keys(r.servers)) {
		servers = append(servers, r.servers[user].Server)
		cpu.Cores["hub/"+user] = r.servers[user].cores
	}
	r.source.Listed(servers, r.cpu(cpu), r.now)
	for _, question := range r.source.Questions(r.now) {
		r.ask(question)
	}
	for _, due := range r.source.Due(r.now) {
		if question, needed := r.source.Looked(r.servers[due.User].Server, false, r.now); needed {
			r.ask(question)
		}
		if question, needed := r.source.Verify(due.ID, false, r.now); needed {
			r.ask(question)
		}
		if stop, confirmed := r.source.Confirm(due.ID, "", r.now); confirmed {
			r.source.Stopped(stop, r.result, r.now)
			r.stops[due.User], r.stopped[due.User] = stop, r.now.Sub(start)
			if !r.policy.DryRun {
				delete(r.servers, due.User)
			}
		}
	}
	r.summary = r.source.Review(r.now)
	effects := r.source.TakeEffects()
	r.events, r.notices = append(r.events, effects.Announcements...), append(r.notices, effects.Notices...)
	for _, record := range effects.Records {
		if record.Kind == state.KindServer {
			r.writes++
		}
		if r.stream[subject{record.Kind, record.Key}] = record; record.Value == nil {
			delete(r.stream, subject{record.Kind, record.Key})
		}
	}
}

// run makes a pass a minute, and calls each before it.
func (r *rig) run(span time.Duration, each ...func()) {
	for end := r.now.Add(span); r.now.Before(end); r.now = r.now.Add(time.Minute) {
		for _, f := range each {
			f()
		}
		r.pass()
	}
}

func (r *rig) record(uid string) *state.Server {
	return state.ValueOf[state.Server](r.stream[subject{state.KindServer, uid}])
}

// problems returns the text of those that fail `tidemark status`, or of the others.
func (r *rig) problems(failing bool) (text string) {
	for _, problem := range r.summary.Problems {
		if problem.Failing == failing {
			text += problem.Message + "\n"
		}
	}
	return text
}

func (r *rig) eventNames() (names []schemas.Name) {
	for _, event := range r.events {
		names = append(names, event.Data.EventName())
	}
	return names
}
