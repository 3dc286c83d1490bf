// Package api has the answers of Tidemark's read-only JSON API, and its client.
package api

import (
	"encoding/json"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// Prefix starts every path. Within it, fields are only added.
	Prefix = "/api/v1"
	// MaxLimit is the most asks that one page holds.
	MaxLimit = 10000
	// StoriesAway ends the refusal for a pod that does not wait, and may have a story.
	StoriesAway = "Redis, which keeps the stories of pods, does not answer"
)

// View is part of every answer, and says how far it can be trusted.
type View struct {
	Stale  bool   `json:"stale"`
	Reason string `json:"reason,omitempty"`
	// AsOf is when the view was last known to be current.
	AsOf time.Time `json:"asOf,omitzero"`
}

// Partial reports whether the server has never had a whole view. What an answer lacks may then well exist.
func (v View) Partial() bool { return v.Stale && v.AsOf.IsZero() }

// Status answers /status.
type Status struct {
	View    View   `json:"view"`
	Version string `json:"version"`
	// Now is the server's clock, by which a client can tell ages whatever its own says.
	Now time.Time `json:"now"`
	// Config is the digest of the configuration in force.
	Config  string `json:"config,omitempty"`
	Pools   int    `json:"pools"`
	Buffers int    `json:"buffers"`
	// Asks counts the waiting pods by reason, and Placeholders those that only keep a seat warm, which are not among them.
	Asks         map[string]int `json:"asks"`
	Placeholders map[string]int `json:"placeholders,omitempty"`
	// Queues counts the queues, Running the pods that Tidemark has placed, and ActiveUsers their users.
	Queues      int `json:"queues"`
	Running     int `json:"running"`
	ActiveUsers int `json:"activeUsers"`
	// Problems has what an operator must put right, the failing ones first.
	Problems []state.Problem `json:"problems"`
	// IdleGPUs is absent without gpuUse, and while Prometheus cannot be read.
	IdleGPUs *state.IdleGPUs `json:"idleGpus,omitempty"`
	// TraceURL is the base address of Jaeger, if the server has one.
	TraceURL string `json:"traceUrl,omitempty"`
}

// List answers for a collection.
type List[T any] struct {
	View  View `json:"view"`
	Items []T  `json:"items"`
	// Total counts what matched, which may be more than Items holds.
	Total int `json:"total"`
	// Next is the offset of the following page, and absent on the last.
	Next int `json:"next,omitempty"`
}

// Buffer is an item of /buffers.
type Buffer struct {
	state.BufferStatus
	// Week holds the windows of the next seven days.
	Week []state.Window `json:"week"`
	// Term is there if it was asked for, and the buffer is no warm request.
	Term *timetable.Term `json:"term,omitempty"`
}

// Notebook is an item of /servers: a notebook server as the idle-culler last saw it.
type Notebook struct {
	// PodUID is absent for a server that has no pod in the cluster.
	PodUID    string             `json:"podUid,omitempty"`
	Source    string             `json:"source"`
	User      string             `json:"user,omitempty"`
	Name      string             `json:"name,omitempty"`
	Status    state.ServerStatus `json:"status"`
	Why       string             `json:"why,omitempty"`
	Started   time.Time          `json:"started,omitzero"`
	IdleSince time.Time          `json:"idleSince,omitzero"`
	// Stops is when it is stopped if it stays as it is, or would be but for DryRun.
	Stops  time.Time `json:"stops,omitzero"`
	DryRun bool      `json:"dryRun,omitempty"`
	// Warned is true while a notice of that stop stands. Extensions counts how often its user has kept it running, the last time until ExtendedUntil.
	Warned        bool      `json:"warned,omitempty"`
	Extensions    int       `json:"extensions,omitempty"`
	ExtendedUntil time.Time `json:"extendedUntil,omitzero"`
}

// Calendar is an item of /calendars.
type Calendar struct {
	// Name is a key of the ConfigMap, or a feed's digest and host.
	Name    string   `json:"name"`
	Buffers []string `json:"buffers"`
	// Read is true if there is a copy of it, which for a failing feed is the last good one.
	Read bool `json:"read"`
	// RefreshSeconds is set for a feed, and Failure while that cannot be read.
	RefreshSeconds int       `json:"refreshSeconds,omitempty"`
	Failure        string    `json:"failure,omitempty"`
	FailingSince   time.Time `json:"failingSince,omitzero"`
}

// Ask answers /asks/{uid}.
type Ask struct {
	View View `json:"view"`
	// Signal is absent until the pod has been told why it waits.
	Signal *state.Signal `json:"signal,omitempty"`
	// Attempt and Grant come from Redis, and Incomplete says why they could not.
	Attempt    json.RawMessage `json:"attempt,omitempty"`
	Grant      json.RawMessage `json:"grant,omitempty"`
	Incomplete string          `json:"incomplete,omitempty"`
	// Story is set for a pod that no longer waits.
	Story *state.Story `json:"story,omitempty"`
}

// Queue is an item of /queues. Parents come before their children, and siblings by name.
type Queue struct {
	state.QueueStatus
	// Full names the resources whose maximum is used or granted, and "applications" for MaxApplications.
	Full []string `json:"full,omitempty"`
	// Denied counts the pods that wait for this queue's own maximum.
	Denied int `json:"denied,omitempty"`
	// Object names the Queue object that it comes from, if one does.
	Object string `json:"object,omitempty"`
}

// QueueObject is an item of /queueobjects.
type QueueObject struct {
	Name string `json:"name"`
	// Queue is the one that it has in force. After a refused edit or a deletion, that is as it was last accepted.
	Queue   string            `json:"queue,omitempty"`
	Reason  state.QueueReason `json:"reason"`
	Message string            `json:"message,omitempty"`
}

// Asks answers /asks, oldest pod first. It takes namespace, name, queue (with those under it), user, gang and
// reason, which may be repeated, q (a part of the namespace, name, queue, user or gang), fold, placeholders, limit and offset.
type Asks struct {
	List[Waiting]
	// Reasons counts what matched every filter but reason.
	Reasons map[string]int `json:"reasons"`
	// Folded is set by fold=gangs, which lists only the oldest of a gang's members that have one reason.
	// It says by UID how many more such an item stands for.
	Folded map[string]int `json:"folded,omitempty"`
}

// Waiting is an item of /asks.
type Waiting struct {
	*state.Signal
	// Why is the gist of its explanation. It is for people, and its wording may change.
	Why string `json:"why,omitempty"`
	// Promoted is when an operator put it, or its gang, first in its queue.
	Promoted time.Time `json:"promoted,omitzero"`
}

// Explanation answers /explain/{namespace}/{name} and /explain/{uid}. Its sentences are for people, and their wording may change.
type Explanation struct {
	View View `json:"view"`
	schemas.Ask
	// Charges is what the pod counts toward quota, where its claims or its model make that differ from what its containers request.
	// Requests has the same in whole devices.
	Charges resources.List `json:"charges,omitempty"`
	Claims  []Claim        `json:"claims,omitempty"`
	Reason  schemas.Reason `json:"reason,omitempty"`
	// Created is when the pod was, and Since when it was given Reason.
	Created time.Time `json:"created,omitzero"`
	Since   time.Time `json:"since,omitzero"`
	// Promoted is when an operator put it, or its gang, first in its queue.
	Promoted time.Time `json:"promoted,omitzero"`
	// Summary is one sentence, Details the rest of the story, and Help what someone could do.
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"`
	Help    []string `json:"help,omitempty"`
	// Message is that of the pod's condition.
	Message string `json:"message,omitempty"`
	// GangStatus is how the pod's gang stands.
	GangStatus *Gang `json:"gangStatus,omitempty"`
	// Limit is the quota that stops the pod, Short names the resources of it that are, and TakenBy
	// is the pod that took the headroom which this one had been granted.
	Limit   *state.LimitStatus `json:"limit,omitempty"`
	Short   []string           `json:"short,omitempty"`
	TakenBy schemas.Pod        `json:"takenBy,omitzero"`
	Line    *Line              `json:"line,omitempty"`
	// Reservations holds the pod's own, and those that keep quota or room from it.
	Reservations []Reservation `json:"reservations,omitempty"`
	// Pools holds those that could add a node for it, and Due is when its node should be usable. It may be past.
	Pools    []*state.PoolStatus `json:"pools,omitempty"`
	Due      time.Time           `json:"due,omitzero"`
	Timeline []Moment            `json:"timeline,omitempty"`
	// Fate and Story are set for a pod that no longer waits, and PreemptedBy if the pod that it made way for is known.
	Fate        Fate         `json:"fate,omitempty"`
	Story       *state.Story `json:"story,omitempty"`
	PreemptedBy schemas.Pod  `json:"preemptedBy,omitzero"`
	// TraceURL is absent unless the server has TIDEMARK_TRACE_URL.
	TraceID  string `json:"traceId,omitempty"`
	TraceURL string `json:"traceUrl,omitempty"`
	// Incomplete says what could not be found out.
	Incomplete string `json:"incomplete,omitempty"`
}

// Fate is what became of a pod.
type Fate string

// The fates.
const (
	// Placed means that the pod has a node, and is not known to have ended.
	Placed Fate = "Placed"
	// Preempted means that it was told to stop.
	Preempted Fate = "Preempted"
	// Ended means that it had a node, and has finished or was deleted.
	Ended Fate = "Ended"
	// Deleted means that it went while it waited.
	Deleted Fate = "Deleted"
	// Unknown means that it was waiting when Tidemark last saw it, and is gone.
	Unknown Fate = "Unknown"
)

// SetTrace names the trace of the pod, its gang or its creator, and links to it if Jaeger's address is not empty.
func (e *Explanation) SetTrace(jaeger string) {
	e.TraceID = telemetry.LineageOf(e.Ask).TraceID(e.Pod.UID)
	if jaeger != "" {
		e.TraceURL = jaeger + "/trace/" + e.TraceID
	}
}

// Reservation is the quota and the room that a pod collects.
type Reservation struct {
	Pod schemas.Pod `json:"pod"`
	state.Reservation
}

// Reserver is an item of /reservations, oldest first: a pod, or the member that reserves for its gang.
type Reserver struct {
	schemas.Ask
	state.Reservation
}

// Line is a pod's place, from 1, among those that wait for the same limit or the same pools. A gang counts once.
type Line struct {
	Place  int `json:"place"`
	Length int `json:"length"`
}

// Moment is one step of a pod's story. Reason is set where the pod's condition changed.
type Moment struct {
	Time   time.Time      `json:"time"`
	Reason schemas.Reason `json:"reason,omitempty"`
	What   string         `json:"what"`
}

// Usage answers /usage, oldest sample first. It takes since, a duration of up to 168h and by default 24h.
type Usage struct {
	List[Sample]
	// InstanceTypes names every key of Cores in Items, sorted.
	InstanceTypes []string `json:"instanceTypes"`
	// StepSeconds is the resolution: of the samples in one step, the last is kept. Samples that lie
	// more than two steps and two minutes apart have a gap between them, in which nothing was recorded.
	StepSeconds int `json:"stepSeconds"`
}

// Sample is an item of /usage. It holds until the next one.
type Sample struct {
	Time time.Time `json:"time"`
	schemas.UsageSampled
}

// Cull is an item of /culls, newest first. It takes limit.
type Cull struct {
	Time time.Time `json:"time"`
	schemas.NotebookCulled
}

// Preemption is an item of /preemptions, newest first. It takes limit.
type Preemption struct {
	Time time.Time `json:"time"`
	schemas.AskPreempted
}

// Failure is the body of any answer but 200.
type Failure struct {
	Error string `json:"error"`
}
