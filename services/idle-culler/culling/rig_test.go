package culling

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const defaultNotice = 10 * time.Minute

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
	// gpus is nil if Prometheus has no samples.
	gpus *gpuuse.Use
	// shows is the last bulletin, if it has the package. While keeps is true, its user answers every warning.
	hasPackage, keeps bool
	shows             Bulletin
	told              int
	// tellFails stands in for the outcome of each bulletin.
	tellFails *Receipt
	// heard is what a hub that lags knows of its activity.
	heard time.Time
}

// listed is the server as its hub gives it.
func (s *fakeServer) listed() Server {
	server := s.Server
	server.LastActivity = cmp.Or(s.heard, s.LastActivity)
	return server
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
	gpuErr  error
	// relief is the users whose going pressure wants, all together.
	relief []string

	stream  map[subject]state.Record
	writes  int
	events  []state.Announcement
	notices []state.Notice
	stops   map[string]Stop
	stopped map[string]time.Duration
	summary Summary
}

func newRig(t *testing.T, policy string) *rig {
	t.Helper()
	parsed, problems := config.Parse(nil, []byte("gpuUse: {prometheus: 'http://prometheus'}\nculling: {hubs: [{url: 'http://hub', namespace: hub, "+policy+"}]}"))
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

func (r *rig) tell(bulletin Bulletin) (extended bool) {
	s := r.servers[bulletin.User]
	receipt := Receipt{Taken: s.hasPackage, Ignored: !s.hasPackage, From: r.now, Until: r.now, Disturbed: s.Reach == ReachProxy}
	if s.told++; s.tellFails != nil {
		receipt.Taken, receipt.Ignored = false, s.tellFails.Ignored
	} else if s.hasPackage {
		s.shows = bulletin
	}
	if s.keeps && receipt.Taken {
		receipt.Kept = bulletin.WarningID
	}
	if receipt.Disturbed {
		s.LastActivity = r.now
	}
	return r.source.Told(bulletin, receipt)
}

func (r *rig) recheck(id ID, pressure bool) {
	if question, needed := r.source.Looked(r.servers[id.User].listed(), pressure, r.now); needed {
		r.ask(question)
	}
	if question, needed := r.source.Verify(id, pressure, r.now); needed {
		r.ask(question)
	}
}

func (r *rig) stop(id ID, relief string) {
	r.recheck(id, relief != "")
	stop, confirmed := r.source.Confirm(id, relief, r.now)
	if !confirmed {
		return
	}
	if bulletin, needed := r.source.Farewell(stop); needed && r.tell(bulletin) {
		return
	}
	r.source.Stopped(stop, r.result, r.now)
	r.stops[id.User], r.stopped[id.User] = stop, r.now.Sub(start)
	if !r.policy.DryRun {
		delete(r.servers, id.User)
	}
}

func (r *rig) relieve() {
	var ids []ID
	wanted := map[ID]bool{}
	for _, candidate := range r.source.Candidates(r.now) {
		if slices.Contains(r.relief, candidate.User) {
			ids, wanted[candidate.ID] = append(ids, candidate.ID), true
			if !candidate.Warned {
				r.recheck(candidate.ID, true)
			}
		}
	}
	if len(ids) == 0 || len(ids) < len(r.relief) {
		r.source.Wanted(nil)
	} else if r.source.Wanted(wanted); r.source.Press(ids, r.now) {
		for _, id := range ids {
			r.stop(id, "it admits a pod")
		}
	}
}

func (r *rig) pass() {
	var servers []Server
	cpu, gpus := CPU{Cores: map[string]float64{}}, GPUs{Pods: map[string]gpuuse.Use{}, Err: r.gpuErr}
	for _, user := range slices.Sorted(maps.Keys(r.servers)) {
		s := r.servers[user]
		servers, cpu.Cores["hub/"+user] = append(servers, s.listed()), s.cores
		if s.gpus != nil {
			gpus.Pods["hub/"+user] = *s.gpus
		}
	}
	r.source.Listed(servers, r.cpu(cpu), r.now)
	if r.policy.UsesGPUs() {
		r.source.SampledGPUs(gpus, r.now)
	}
	for _, question := range r.source.Questions(r.now) {
		r.ask(question)
	}
	for _, due := range r.source.Due(r.now) {
		r.stop(due.ID, "")
	}
	r.relieve()
	r.summary = r.source.Review(r.now)
	for _, bulletin := range r.source.Bulletins(r.now) {
		r.tell(bulletin)
	}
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

// story tells a user's events by the minute, as "50 idle Idle 60".
func (r *rig) story(user string) (lines []string) {
	minute := func(at time.Time) int { return int(at.Sub(start).Minutes()) }
	for _, event := range r.events {
		var of, line string
		switch data := event.Data.(type) {
		case schemas.NotebookIdle:
			of, line = data.User, fmt.Sprint("idle ", data.Cause, " ", minute(data.Stops))
		case schemas.NotebookResumed:
			of, line = data.User, "resumed: "+data.Message
		case schemas.NotebookCulled:
			of, line = data.User, fmt.Sprint("culled ", data.Cause)
		}
		if of == user {
			lines = append(lines, fmt.Sprint(minute(event.Time), " ", line))
		}
	}
	return lines
}
