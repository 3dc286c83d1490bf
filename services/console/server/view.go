package server

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const (
	// freshFor is as long as the services trust the watcher's heartbeat.
	freshFor = 5 * time.Second
	// maxSilence outlasts a clean failover, and the longest step of a large cluster.
	maxSilence = 5 * state.HeartbeatInterval
)

var reads = append([]state.Kind{
	state.KindWatcherHeartbeat, state.KindConfig, state.KindPool, state.KindBufferStatus, state.KindSignal, state.KindServer, state.KindQueue, state.KindLimit,
	state.KindAttempt, state.KindGrant, state.KindProblems, state.KindCullSource, state.KindGang, state.KindPod, state.KindResourceClaim,
	state.KindSpending, state.KindLedger, state.KindCalendar, state.KindNode, state.KindQueueObject,
}, state.Heartbeats...)

// records is what one reading of STATE has seen. The values are never changed.
type records struct {
	version string
	// config is nil if there is none that this release can read.
	config    *config.Config
	pools     map[string]*state.PoolStatus
	buffers   map[string]*state.BufferStatus
	calendars timetable.Calendars
	signals   map[string]*state.Signal
	grants    map[string]*state.Grant
	// reserving has the attempts that have a reservation or are behind one.
	reserving map[string]*state.Attempt
	servers   map[string]*state.Server
	queues    map[string]*state.QueueStatus
	limits    map[string]*state.LimitStatus
	sources   map[string]*state.CullSource

	queueObjects map[string]*state.QueueObject

	gangs   map[string]*state.Gang
	members members
	pods    livePods
	// together has the part of each attempt that says with whom its pod is tried.
	together map[string]*state.GangAsk
	claims   claims
	// promotions has those of the attempts that have one.
	promotions map[string]state.Promotion
	// barred has the message of each attempt that is blocked for good.
	barred map[string]string
	nodes  nodes

	configProblems []state.Problem
	spending       *cluster.Spending
	ledger         state.LedgerStatus
}

func newRecords() *records {
	return &records{
		pools: map[string]*state.PoolStatus{}, buffers: map[string]*state.BufferStatus{},
		signals: map[string]*state.Signal{}, servers: map[string]*state.Server{},
		queues: map[string]*state.QueueStatus{}, limits: map[string]*state.LimitStatus{},
		sources: map[string]*state.CullSource{}, grants: map[string]*state.Grant{}, reserving: map[string]*state.Attempt{},
		gangs: map[string]*state.Gang{}, members: newMembers(), pods: newLivePods(), together: map[string]*state.GangAsk{}, claims: newClaims(),
		promotions: map[string]state.Promotion{}, barred: map[string]string{}, nodes: nodes{}, queueObjects: map[string]*state.QueueObject{},
	}
}

func (r *records) apply(record state.Record) {
	switch record.Kind {
	case state.KindPool:
		state.Mirror(r.pools, record)
	case state.KindBufferStatus:
		state.Mirror(r.buffers, record)
	case state.KindCalendar:
		r.calendars = r.calendars.With(record.Key, state.ValueOf[state.Calendar](record))
	case state.KindSignal:
		state.Mirror(r.signals, record)
	case state.KindGrant:
		state.Mirror(r.grants, record)
	case state.KindAttempt:
		r.noteAttempt(record.Key, state.ValueOf[state.Attempt](record))
	case state.KindNode:
		r.nodes.set(record.Key, state.ValueOf[cluster.Node](record))
	case state.KindGang:
		state.Mirror(r.gangs, record)
	case state.KindPod:
		r.members.apply(record)
		r.pods.apply(record)
		r.claims.notePod(record)
	case state.KindResourceClaim:
		r.claims.set(record.Key, state.ValueOf[cluster.ResourceClaim](record))
	case state.KindServer:
		state.Mirror(r.servers, record)
	case state.KindQueue:
		state.Mirror(r.queues, record)
	case state.KindQueueObject:
		state.Mirror(r.queueObjects, record)
	case state.KindLimit:
		state.Mirror(r.limits, record)
	case state.KindCullSource:
		state.Mirror(r.sources, record)
	case state.KindSpending:
		r.spending = state.ValueOf[cluster.Spending](record)
	case state.KindLedger:
		r.ledger = ptr.Deref(state.ValueOf[state.LedgerStatus](record), state.LedgerStatus{})
	case state.KindProblems:
		r.configProblems = nil
		if problems := state.ValueOf[state.Problems](record); problems != nil {
			r.configProblems = problems.Items
		}
	case state.KindConfig:
		if text := state.ValueOf[state.Config](record); text != nil && text.Version != r.version {
			r.version = text.Version
			r.config, _ = config.ParsePublished(text)
		}
	}
}

func (r *records) noteAttempt(uid string, attempt *state.Attempt) {
	delete(r.reserving, uid)
	delete(r.together, uid)
	delete(r.barred, uid)
	delete(r.promotions, uid)
	if attempt == nil {
		return
	}
	if !attempt.Promotion.IsZero() {
		r.promotions[uid] = attempt.Promotion
	}
	if attempt.Never {
		r.barred[uid] = attempt.Message
	}
	if attempt.Reserves != nil || attempt.Behind != (state.Behind{}) {
		r.reserving[uid] = attempt
	}
	if attempt.Gang != nil {
		r.together[uid] = attempt.Gang
	}
}

// mirror holds the last whole view. Through an outage it is still served, as stale.
type mirror struct {
	mutex   sync.RWMutex
	records *records
	asOf    time.Time
	// staleReason is why the view is stale whatever its age.
	staleReason string
	// watched is true once a watcher has been heard in sync.
	watched bool
	// heard is when each heartbeat last came, or when the view became current if that is later:
	// no service is at work without the watcher.
	heard  map[state.Kind]time.Time
	culler cullerWatch
}

func newMirror() *mirror {
	return &mirror{records: newRecords(), staleReason: "it is starting", heard: map[state.Kind]time.Time{}}
}

// read calls use, which must be brief, and returns how far what it saw can be trusted.
func (m *mirror) read(now time.Time, use func(*records)) api.View {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	use(m.records)
	view := api.View{Reason: m.staleReason, AsOf: m.asOf.UTC()}
	if view.Reason == "" && now.Sub(m.asOf) > freshFor {
		view.Reason = "the watcher has fallen silent"
	}
	if view.Reason == "" {
		m.noteSilence(&view, now)
	}
	view.Stale = view.Reason != ""
	return view
}

func (m *mirror) noteSilence(view *api.View, now time.Time) {
	var silent []state.Kind
	for _, kind := range state.Heartbeats {
		if heard := m.heard[kind]; now.Sub(heard) > maxSilence {
			silent, view.AsOf = append(silent, kind), alarms.Earliest(view.AsOf, heard.UTC())
		}
	}
	if len(silent) > 0 {
		view.Reason = notAtWork(silent)
	}
}

// reconnects paces the readers of both streams.
var reconnects = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: math.MaxInt32, Cap: 2 * time.Second}

func (m *mirror) run(ctx context.Context, server bus.Server, log *slog.Logger, metrics *bus.Metrics) {
	service.Retry(ctx, reconnects, time.Minute, func() {
		err := m.follow(ctx, server, log, metrics)
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.staleReason = err.Error()
	})
}

// follow reads STATE from its start, and returns why it could not go on.
func (m *mirror) follow(ctx context.Context, server bus.Server, log *slog.Logger, metrics *bus.Metrics) error {
	conn, err := bus.Dial(server, "tidemark-api")
	if err != nil {
		return err
	}
	defer conn.Close()
	observer, err := conn.Observe(ctx, bus.Options{Publisher: state.Watcher, Log: log, Metrics: metrics}, reads)
	if err != nil {
		return err
	}
	defer observer.Close()
	next := newReading(observer.Head)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-observer.Context().Done():
			return context.Cause(observer.Context())
		case delivery := <-observer.Deliveries:
			m.take(next, delivery)
		}
	}
}

// take believes only a heartbeat from after the reading began: an older one may be a dead watcher's last.
func (m *mirror) take(next *reading, delivery bus.Delivery) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	next.take(delivery)
	// A refusal may be the very reason why this reading never becomes the view.
	if delivery.Record.Kind == state.KindProblems {
		m.records.apply(delivery.Record)
	}
	if delivery.AtHead && m.asOf.IsZero() {
		m.records = next.records
	}
	if slices.Contains(state.Heartbeats, delivery.Record.Kind) {
		m.heard[delivery.Record.Kind] = delivery.Arrived
	}
	if delivery.Record.Kind != state.KindWatcherHeartbeat {
		return
	}
	switch heartbeat := state.ValueOf[state.WatcherHeartbeat](delivery.Record); {
	case heartbeat == nil || !heartbeat.Synced:
		m.staleReason = "the watcher is not in sync with Kubernetes"
	case delivery.Record.Sequence <= next.head:
		m.staleReason = "the watcher has not been heard from yet"
	default:
		m.watched = true
		if lack := next.lacks(delivery); lack != "" {
			m.staleReason = lack
		} else {
			m.confirm(next.records, delivery.Arrived)
		}
	}
}

// confirm makes whole records the view, as of now.
func (m *mirror) confirm(whole *records, now time.Time) {
	resumed := m.staleReason != "" || now.Sub(m.asOf) > freshFor
	if resumed || whole.version != m.culler.version {
		m.culler.restart(whole, now)
	}
	if resumed {
		for _, kind := range state.Heartbeats {
			m.heard[kind] = now
		}
	}
	m.records, m.asOf, m.staleReason = whole, now, ""
}
