package service

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
)

type subject struct {
	kind state.Kind
	key  string
}

// view is the standing records of some kinds, up to a point of STATE. A standby keeps it up to date,
// and a term reads on from that point. So a term with no standby before it only has more to read.
type view struct {
	// rest is what remains to be read.
	rest    bus.Selection
	records map[subject]state.Record
	note    func(state.Kind, bus.Encoded) any
	// leftHead is when the reader fell behind, or zero while it is at the head.
	leftHead time.Time
	members  *telemetry.Members

	// follower, if set, gets the records in place of the map.
	follower Follower
	synced   bool
	followed time.Time
}

// views is all that a service reads.
type views struct {
	// own and others are Definition.Reads, by publisher, and inherited is Definition.Inherit.
	own, others, inherited *view
	// origin is nil if nothing has been read.
	origin *bus.Origin
}

func newViews(definition Definition) *views {
	var own, others []state.Kind
	for _, kind := range append(slices.Clone(definition.Reads), definition.AskField) {
		if kind.Publisher() == definition.Name {
			own = append(own, kind)
		} else if kind != "" {
			others = append(others, kind)
		}
	}
	for _, kind := range state.Heartbeats {
		if kind.Publisher() == definition.Name {
			own = append(own, kind)
		}
	}
	of := func(selection bus.Selection) *view {
		return &view{rest: selection, records: map[subject]state.Record{}, note: definition.Note, leftHead: time.Now(), members: telemetry.NewMembers()}
	}
	read := &views{
		own: of(bus.Selection{Kinds: own}), others: of(bus.Selection{Kinds: others}),
		inherited: of(bus.Selection{Kinds: definition.Inherit, Encoded: true}),
	}
	if definition.NewFollower != nil {
		read.others.follower, read.others.rest.Kinds = definition.NewFollower(), append(others, state.KindWatcherHeartbeat)
	}
	return read
}

func (v *views) all() []*view { return []*view{v.own, v.others, v.inherited} }

// current reports whether every tombstone that the views lack is still on the stream.
func (v *views) current() bool {
	return !slices.ContainsFunc(v.all(), func(v *view) bool { return !v.leftHead.IsZero() && time.Since(v.leftHead) > bus.MaxPause })
}

func (v *view) deliver(delivery bus.Delivery) {
	if delivery.AtHead {
		v.leftHead = time.Time{}
	} else {
		v.pause()
	}
	if delivery.Record.Kind != "" {
		v.take(delivery.Record)
	}
	// A busy stream may never let the reader reach its head, but a heartbeat also ends a whole view.
	if v.synced && (delivery.AtHead || delivery.Record.Kind == state.KindWatcherHeartbeat) && time.Since(v.followed) >= maxStepDelay {
		v.follower.Follow(time.Now())
		v.followed = time.Now()
	}
}

func (v *view) pause() { v.leftHead = cmp.Or(v.leftHead, time.Now()) }

func (v *view) take(record state.Record) {
	v.rest.After = record.Sequence
	noteMember(v.members, record)
	if v.follower != nil {
		if record.Kind == state.KindWatcherHeartbeat {
			heartbeat := state.ValueOf[state.WatcherHeartbeat](record)
			v.synced = heartbeat != nil && heartbeat.Synced
		}
		_ = v.follower.Apply(record) // It changes nothing if it fails, and the leader has logged why.
		return
	}
	at := subject{record.Kind, record.Key}
	if data, encoded := record.Value.(bus.Encoded); encoded {
		inherited := &Inherited{Kind: record.Kind, Key: record.Key}
		if len(data) > 0 {
			inherited.Digest = data.Digest()
			if v.note != nil {
				inherited.Note = v.note(record.Kind, data)
			}
		}
		record.Value = inherited
	}
	if record.Value == nil {
		delete(v.records, at)
	} else {
		v.records[at] = record
	}
}

// drain returns the records in the stream's order, and forgets them.
func (v *view) drain() []state.Record {
	records := slices.AppendSeq(make([]state.Record, 0, len(v.records)), maps.Values(v.records))
	v.records = nil
	slices.SortFunc(records, func(a, b state.Record) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return records
}
