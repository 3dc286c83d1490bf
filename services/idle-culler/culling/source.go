package culling

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// maxMissed is how many listings in a row must lack a server before it is forgotten.
	maxMissed = 3
	// minSamplingGap outlasts a restart of the culler.
	minSamplingGap = 5 * time.Minute
)

// Source is what is known of one hub's servers, or of the Notebook objects.
type Source struct {
	name    string
	policy  config.CullPolicy
	servers map[ID]*memory
	// waits is true if a stop is put off until its warning has stood for long enough.
	waits bool
	// inherited holds a predecessor's records, by key, until the first listing.
	inherited map[string]state.Server

	removal Removal
	// lastUses holds, by user and server, what the hub does not know of the servers that have stopped.
	lastUses map[string]map[string]lastUse
	// lacking names the scopes that the token has for nobody.
	lacking []string

	lastPass time.Time
	failure  string
	// recovered is when a long outage ended. People kept working meanwhile, and a hub takes minutes to hear of it.
	recovered time.Time
	// watched is since when CPU use has been sampled without a gap, and sampled when it last was.
	watched, sampled time.Time
	// cpuFailure says why the last sample failed, and noMetrics is true where there is no API to ask.
	cpuFailure string
	noMetrics  bool
	// gpuSampled is when the use of GPUs was last read, and gpuFailure why it could not be since.
	gpuSampled time.Time
	gpuFailure string
	// forgotten holds, by UID, the pods that say they run a server which is not listed.
	forgotten map[string]*stray

	effects Effects
}

// NewSource returns a source that knows nothing yet.
func NewSource(name string, policy config.CullPolicy, removal Removal) *Source {
	return &Source{
		name: name, policy: policy, removal: removal, waits: !policy.DryRun,
		servers: map[ID]*memory{}, inherited: map[string]state.Server{}, lastUses: map[string]map[string]lastUse{},
	}
}

// NeverWait has servers stopped as they fall due, however short their notice, as jupyterhub-idle-culler does.
func (s *Source) NeverWait() { s.waits = false }

// Adopt takes a record that a predecessor published, before the first listing. It reports whether
// the record is this source's.
func (s *Source) Adopt(record state.Record) bool {
	if server := state.ValueOf[state.Server](record); server != nil && server.Source == s.name {
		s.inherited[record.Key] = *server
		return true
	}
	if use := state.ValueOf[state.LastUse](record); use != nil && use.Source == s.name && s.removal.wanted() {
		s.setLastUse(ID{use.User, use.Name}, lastUse{use.At, time.Duration(use.RetentionSeconds) * time.Second})
		return true
	}
	if summary := state.ValueOf[state.CullSource](record); summary != nil && summary.Name == s.name {
		s.lastPass, s.failure, s.recovered, s.gpuSampled = summary.LastPass, summary.Error, summary.Recovered, summary.GPUSampled
		if s.policy.CPUThreshold() > 0 {
			s.watched, s.sampled = summary.Watched, summary.Sampled
		}
		return true
	}
	return false
}

// Unlisted notes that the servers could not be listed. Nothing is due until they are.
func (s *Source) Unlisted(err error) { s.failure = err.Error() }

// Lacks takes the scopes that a hub's token has for nobody.
func (s *Source) Lacks(scopes []string) { s.lacking = scopes }

// Listed takes every running server, and their pods' use of CPU where the policy has a threshold.
func (s *Source) Listed(servers []Server, cpu CPU, now time.Time) {
	if s.failure != "" && !s.lastPass.IsZero() && now.Sub(s.lastPass) > minSamplingGap {
		s.recovered = now
	}
	wasAway := now.Sub(s.lastPass) > s.longGap()
	s.lastPass, s.failure = now, ""
	for _, m := range s.servers {
		m.missed++
	}
	for _, server := range servers {
		s.see(server, now)
	}
	for _, key := range slices.Sorted(maps.Keys(s.inherited)) {
		record := s.inherited[key]
		if m := s.servers[ID{record.User, record.Name}]; m != nil && m.key == "" && m.Started.Equal(record.Started) {
			m.adopt(key, record, s.policy.DryRun)
			m.noteListing(now)
		} else {
			s.bury(key)
			s.noteLastUse(ID{record.User, record.Name}, lastUse{now, s.lastUses[record.User][record.Name].retention})
		}
	}
	clear(s.inherited)
	s.sample(cpu, now)

	var changed []*memory
	for _, m := range s.servers {
		m.lapsed = wasAway && now.After(m.warning.stops)
		if m.missed > 0 || m.unconfirmedStop != nil {
			changed = append(changed, m)
		} else if (m.sign == state.SignTerminal || m.sign == state.SignOpaque) && m.measured {
			m.endWork(now)
		}
	}
	slices.SortFunc(changed, func(a, b *memory) int { return a.compare(b.ID) })
	for _, m := range changed {
		s.settle(m, m.missed > 0 || m.Stopping, now)
		if m.missed > 0 {
			s.withdraw(m)
		}
		if m.missed == 1 && m.stoppedAt.IsZero() {
			s.noteLastUse(m.ID, lastUse{now, m.rule.retention})
		}
		if m.missed >= maxMissed {
			delete(s.servers, m.ID)
		}
	}
}

func (s *Source) see(server Server, now time.Time) {
	m := s.servers[server.ID]
	// A hub clears the start time of a server that is stopping.
	if m != nil && server.Stopping {
		server.Started = m.Started
	}
	if m == nil || !m.Started.Equal(server.Started) {
		if m != nil {
			s.settle(m, true, now)
			s.withdraw(m)
		}
		m = newMemory(server)
		s.servers[server.ID] = m
	}
	if !server.Stopping && now.Sub(m.stoppedAt) > stopPatience {
		m.stoppedAt = time.Time{}
	}
	m.Server, m.rule, m.missed, m.rechecked = server, s.ruleFor(&server, now), 0, false
	m.noteListing(now)
}

func (s *Source) sample(cpu CPU, now time.Time) {
	threshold := s.policy.CPUThreshold()
	s.cpuFailure, s.noMetrics = "", false
	switch {
	case threshold == 0:
		cpu = CPU{}
	case cpu.Err != nil:
		s.cpuFailure = "use of CPU cannot be read: " + cpu.Err.Error()
	case cpu.Cores != nil:
		if s.watched.IsZero() || now.Sub(s.sampled) > s.longGap() {
			s.watched = now
		}
		s.sampled = now
	case !s.watched.IsZero():
		s.cpuFailure = "the metrics API has gone"
	default:
		s.noMetrics = true
	}
	for _, m := range s.servers {
		if m.missed > 0 {
			continue
		}
		measurable := cpu.Cores != nil || s.cpuFailure != ""
		m.cpuDoubt, m.measured = "", measurable && m.Pod != nil
		if !m.measured {
			if measurable {
				m.cpuDoubt = "its pod was not found in the hub's namespace, so its use of CPU is unknown"
			}
			m.setComputing(false, now)
			continue
		}
		cores, sampled := cpu.Cores[m.Pod.Namespace+"/"+m.Pod.Name]
		if !sampled {
			m.cpuDoubt, m.cpuUnseen = cmp.Or(s.cpuFailure, "the metrics API has no sample of its pod"), cmp.Or(m.cpuUnseen, now)
			m.setComputing(false, now)
			continue
		}
		if !m.cpuUnseen.IsZero() && now.Sub(m.cpuUnseen) > minSamplingGap {
			m.lastBusy = now
		}
		m.cpuUnseen = time.Time{}
		m.setComputing(cores > threshold, now)
	}
}

// longGap is more time between passes than a restart of the culler explains.
func (s *Source) longGap() time.Duration { return max(minSamplingGap, 3*s.policy.Every) }

// sorted returns the listed servers that rank accepts, by their rank and then by name.
func (s *Source) sorted(rank func(*memory) (time.Time, bool)) []*memory {
	type ranked struct {
		*memory
		at time.Time
	}
	var all []ranked
	for _, m := range s.servers {
		if m.missed > 0 || s.failure != "" {
			continue
		}
		if at, wanted := rank(m); wanted {
			all = append(all, ranked{m, at})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(a.at.Compare(b.at), a.compare(b.ID)) })
	memories := make([]*memory, len(all))
	for i, r := range all {
		memories[i] = r.memory
	}
	return memories
}
