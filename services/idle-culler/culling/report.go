package culling

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Effects is what a source wants published.
type Effects struct {
	Records       []state.Record
	Announcements []state.Announcement
	Notices       []state.Notice
}

// Summary is the state of a source after a pass.
type Summary struct {
	state.CullSource
	Statuses map[state.ServerStatus]int
	// Doubt is why one of the unknown servers is.
	Doubt         string
	MissingScopes []string
	// Forgotten counts the pods for which the hub lists no server.
	Forgotten int
}

// TakeEffects returns what has accrued since it was last called.
func (s *Source) TakeEffects() Effects {
	effects := s.effects
	s.effects = Effects{}
	return effects
}

// Review ends a pass: it warns of the stops that are near, and brings the records up to date.
func (s *Source) Review(now time.Time) Summary {
	summary := Summary{Statuses: map[state.ServerStatus]int{}, CullSource: state.CullSource{
		Name: s.name, LastPass: s.lastPass, Error: s.failure, DryRun: s.policy.DryRun,
		Recovered: s.recovered, Watched: s.watched, Sampled: s.sampled, GPUSampled: s.gpuSampled,
	}}
	activeUsers, spots := map[string]bool{}, new(blindSpots)
	for _, m := range s.sorted(func(*memory) (time.Time, bool) { return time.Time{}, true }) {
		v := s.judge(m, now)
		s.reviewWarning(m, v, now)
		s.publish(m, v)
		s.noteBlindSpot(spots, m, v, now)
		summary.Servers++
		summary.Statuses[v.status]++
		switch v.status {
		case state.ServerActive, state.ServerBusy:
			activeUsers[cmp.Or(m.User, m.Name)] = true
		case state.ServerUnknown:
			summary.Doubt = cmp.Or(summary.Doubt, v.why)
		}
	}
	if s.failure != "" {
		for _, m := range s.servers {
			if m.missed == 0 {
				summary.Servers++
				summary.Statuses[state.ServerUnknown]++
			}
		}
	}
	s.forgetLastUses(now)
	summary.MissingScopes = s.missingScopes(spots)
	spots.forgotten = s.forgottenPods()
	summary.Problems, summary.Forgotten = s.problems(spots, summary.MissingScopes), len(spots.forgotten)
	summary.ActiveUsers, summary.Unknown = len(activeUsers), summary.Statuses[state.ServerUnknown]
	s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindCullSource, Key: s.name, Value: new(summary.CullSource)})
	return summary
}

func (s *Source) announceStop(stop Stop, now time.Time) {
	culled := schemas.NotebookCulled{Notebook: s.describe(&stop.Server, stop.idleSince), Cause: stop.Cause, Message: stop.Message, Removed: stop.Removes}
	if stop.Pod != nil {
		if culled.Freed = stop.Pod.Requests.Map(); stop.charge != nil {
			culled.Freed = stop.charge.Amounts.Map()
		}
		s.effects.Notices = append(s.effects.Notices, state.Notice{Pod: culled.Pod, Reason: "NotebookCulled", Message: "The notebook server was stopped: " + stop.Reason})
	}
	s.effects.Announcements = append(s.effects.Announcements, state.Announcement{ID: s.runID(&stop.Server) + "/culled", Time: now, Data: culled})
}

func (s *Source) describe(server *Server, idleSince time.Time) schemas.Notebook {
	notebook := schemas.Notebook{Source: s.name, User: server.User, Server: server.Name, Started: server.Started, IdleSince: idleSince}
	if pod := server.Pod; pod != nil {
		notebook.Pod, notebook.Node = state.PodRef(pod), pod.Node
		if pod.ChargedTo != nil {
			notebook.Queue = pod.ChargedTo.Queue
		}
	}
	return notebook
}

// runID names one run of a server, whether or not its pod is known.
func (s *Source) runID(server *Server) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", s.name, server.User, server.Name, server.Started.UnixMicro()))
	return fmt.Sprintf("%s%x", state.PodlessPrefix, sum[:16])
}

// publish leaves out every time that moves with each use, so that an active server's record stands.
func (s *Source) publish(m *memory, v verdict) {
	record := state.Server{
		Source: s.name, User: m.User, Name: m.Name, Started: m.Started, Stops: v.ends, Status: v.status, Why: v.why, DryRun: s.policy.DryRun,
		Busy: m.showsWork, Sign: m.sign, Computing: m.computing, BusySince: m.busySince, LastBusy: m.lastBusy, NoAPI: m.noAPI, GPUIdleSince: m.gpuIdleSince,
		Warned: m.warning.stops, WarnedOf: m.warning.cause, Extensions: m.extensions, ExtendedUntil: m.extendedUntil,
		Jupyter: m.jupyter, Discounted: m.discounted,
	}
	switch {
	case v.status == state.ServerIdle:
		record.IdleSince, record.Stops = v.idleSince, v.stops
	case v.status == state.ServerBusy || v.doubt != "" || v.cause == schemas.CulledIdleGPU:
		record.Stops = v.stops
	}
	if m.warning.stands() {
		record.Stops = m.warning.stops
	}
	if len(m.echoes) > 0 {
		last := m.echoes[len(m.echoes)-1]
		record.AskedFrom, record.AskedUntil, record.AskedKernel, record.UsedBefore = last.from, last.until, last.connected, last.hides
	}
	var key string
	if m.Pod != nil {
		key = m.Pod.UID
	} else if record.Busy || len(m.echoes) > 0 || m.warning.stands() || m.extensions > 0 || m.noAPI || !m.lastBusy.IsZero() {
		key = s.runID(&m.Server)
	}
	if key != m.key {
		s.withdraw(m)
	}
	if key != "" && record != m.published {
		m.key, m.published = key, record
		s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindServer, Key: key, Value: &record})
	}
}

func (s *Source) withdraw(m *memory) {
	if m.key != "" {
		s.bury(m.key)
	}
	m.key, m.published = "", state.Server{}
}

func (s *Source) bury(key string) {
	s.effects.Records = append(s.effects.Records, state.Record{Kind: state.KindServer, Key: key})
}
