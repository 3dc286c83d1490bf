package server

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

// member is all that is kept of a pod, and only of one in a gang.
type member struct{ bound, gated bool }

// members holds the pods of each gang that are not being deleted.
type members struct {
	// byGang is keyed as the gangs' records are, and then by UID.
	byGang   map[string]map[string]member
	gangOf   map[string]string
	lineages *telemetry.Members
}

func newMembers() members {
	return members{byGang: map[string]map[string]member{}, gangOf: map[string]string{}, lineages: telemetry.NewMembers()}
}

func (m members) apply(record state.Record) {
	if key, known := m.gangOf[record.Key]; known {
		delete(m.gangOf, record.Key)
		m.lineages.Set(record.Key, telemetry.Lineage{})
		if delete(m.byGang[key], record.Key); len(m.byGang[key]) == 0 {
			delete(m.byGang, key)
		}
	}
	pod := state.ValueOf[cluster.Pod](record)
	if pod == nil || pod.Member == nil || pod.Terminating {
		return
	}
	m.lineages.Set(record.Key, telemetry.LineageOfPod(pod))
	key := pod.GangID().Key()
	if m.byGang[key] == nil {
		m.byGang[key] = map[string]member{}
	}
	m.gangOf[record.Key], m.byGang[key][record.Key] = key, member{bound: pod.Node != "", gated: pod.Gated()}
}
