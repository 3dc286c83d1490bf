package state

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Outcome is what came of trying to place an ask.
type Outcome string

// The outcomes.
const (
	// Waiting means that quota or room is short. It does not say which: the accountant does,
	// so a queue that fills and drains changes none of the attempts behind it.
	Waiting Outcome = "Waiting"
	// Placing means that the ask is charged to Node and its bind is on the way.
	Placing Outcome = "Placing"
	// Provisioning means that the ask is charged to Node and waits for its volumes.
	Provisioning Outcome = "Provisioning"
	// Attaching means that the ask is charged to Node and waits for the binding conditions of its devices.
	Attaching Outcome = "Attaching"
	// Preempting means that the ask is charged to Node and waits for pods to leave.
	Preempting Outcome = "Preempting"
	// WaitingForGang means that the ask is not tried until other members of its gang exist, or have started.
	WaitingForGang Outcome = "WaitingForGang"
	// NoMatchingPool means that no node and no pool could ever host the ask.
	NoMatchingPool Outcome = "NoMatchingPool"
	// BudgetExhausted means that a budget is spent for a resource that the ask would be charged.
	BudgetExhausted Outcome = "BudgetExhausted"
	// QueueHeld means that an operator holds the ask's queue, or one above it.
	QueueHeld Outcome = "QueueHeld"
	// Blocked means that no node would help.
	Blocked Outcome = "Blocked"
)

// Prospect is what the pools offer a waiting ask.
type Prospect string

// The prospects.
const (
	// CanGrow means that some pool could host the ask and can add a node, or that no pool is known.
	CanGrow Prospect = ""
	// Doubtful means that no known pool could help, but there may be others. The ask is granted last.
	Doubtful Prospect = "Doubtful"
	// Paused means that the autoscaler adds no node for now to any pool that could host the ask. It is granted after all others.
	Paused Prospect = "Paused"
	// AtMaximum means that only nodes that exist could host the ask.
	AtMaximum Prospect = "AtMaximum"
	// NoPoolMatches means that no pool could ever host the ask. An attempt says so by its Outcome instead.
	NoPoolMatches Prospect = "NoPoolMatches"
	// NodeComing means that Attempt.Node will fit the ask once it has started. The autoscaler knows that too,
	// and only the mark keeps it from giving that room to the next pod.
	NodeComing Prospect = "NodeComing"
	// NodeJoined means that Attempt.Node will fit the ask once it advertises its devices. The autoscaler takes the node
	// for usable as it is, and would answer a mark with another.
	NodeJoined Prospect = "NodeJoined"
)

// HasNode reports whether a node that is joining will fit the ask.
func (p Prospect) HasNode() bool { return p == NodeComing || p == NodeJoined }

// Miss is a node that came for an ask and could not run it, for a reason that the autoscaler does not see.
type Miss struct {
	// Pool is empty for a node of no known pool. Revision is the pool's at the time.
	Pool     string `json:"pool,omitempty"`
	Revision string `json:"revision,omitempty"`
	// Shared is true if other pods ran on the node, so that it may have been chosen for them.
	Shared bool `json:"shared,omitempty"`
	// Flaw is set, to follow a subject, if the node was not what the autoscaler expected: too small, tainted, or short of a device.
	Flaw string `json:"flaw,omitempty"`
	// Node and CSINode are kept to ask again, since the node itself is soon removed.
	Node    *cluster.Node    `json:"node"`
	CSINode *cluster.CSINode `json:"csiNode,omitempty"`
}

// Attempt is the core's standing answer for an ask. It is republished only when it changes.
type Attempt struct {
	// ID grows with each change.
	ID      uint64          `json:"id,string"`
	Outcome Outcome         `json:"outcome"`
	Account cluster.Account `json:"account,omitzero"`
	Node    string          `json:"node,omitempty"`
	// Pools names the pools that could add a node for a waiting ask.
	Pools    []string `json:"pools,omitempty"`
	Prospect Prospect `json:"prospect,omitempty"`
	// Misses lists the nodes that came for the ask in vain, oldest first.
	Misses []Miss `json:"misses,omitempty"`
	// Displaces holds the UIDs of the placeholders that give way to the ask.
	Displaces []string `json:"displaces,omitempty"`
	// Victims is on record before they are deleted, so that a successor can announce them.
	Victims []schemas.AskPreempted `json:"victims,omitempty"`
	// Gang is set if the ask is tried together with others.
	Gang *GangAsk `json:"gang,omitempty"`
	// Brief means that the ask waits for placeholders alone, which is not worth a write.
	Brief bool `json:"brief,omitempty"`
	// Application is when the waiting ask's application began, if it names one.
	Application time.Time `json:"application,omitzero"`
	// Promotion is set if the waiting ask, or a member of its gang, was put first in its queue.
	Promotion Promotion `json:"promotion,omitzero"`
	// Rights says which quota the waiting ask may count on preempting.
	Rights Rights `json:"rights,omitzero"`
	// Reserves is the ask's own reservation, and Behind is one that keeps it waiting.
	Reserves *Reservation `json:"reserves,omitempty"`
	Behind   Behind       `json:"behind,omitzero"`
	// Never means that the ask is Blocked by what it is: it may use no queue, or needs something unsupported. Other blocks pass.
	Never bool `json:"never,omitempty"`
	// Message says what is short and what would help, with no count or time that drifts.
	Message string    `json:"message,omitempty"`
	At      time.Time `json:"at"`
}

// Promotion is an ask's place at the front of its queue. The zero value is none.
type Promotion struct {
	// At orders promotions, the latest first.
	At time.Time `json:"at"`
	// Priority is the highest among the asks of its queue, its own included. It counts for the order, and never for preemption.
	Priority int32 `json:"priority,omitempty"`
}

// IsZero reports whether the ask is not promoted.
func (p Promotion) IsZero() bool { return p.At.IsZero() }

// Equal reports whether two promotions are the same.
func (p Promotion) Equal(other Promotion) bool {
	return p.At.Equal(other.At) && p.Priority == other.Priority
}

// Rights says for which causes an ask may preempt.
type Rights struct {
	ByPriority  bool `json:"byPriority,omitempty"`
	ByGuarantee bool `json:"byGuarantee,omitempty"`
}

// Reservation is what a unit of work collects, from Since until it starts. It lapses no sooner than Until.
type Reservation struct {
	Since time.Time       `json:"since"`
	Until time.Time       `json:"until"`
	Quota []ReservedQuota `json:"quota,omitempty"`
	// Room has only the first few of a gang's nodes.
	Room []ReservedRoom `json:"room,omitempty"`
	// Early is true if a gang keeps only the nodes that have come for it so far, and its quota.
	Early bool `json:"early,omitempty"`
}

// ReservedQuota is an amount of one resource under one limit.
type ReservedQuota struct {
	Limit    schemas.Limit `json:"limit"`
	Resource string        `json:"resource"`
	// Amount is a resources.Amount's Value, and is written as one is.
	Amount int64 `json:"amount"`
}

type writtenQuota struct {
	Limit    schemas.Limit   `json:"limit"`
	Resource string          `json:"resource"`
	Amount   json.RawMessage `json:"amount"`
}

// MarshalJSON implements json.Marshaler.
func (q ReservedQuota) MarshalJSON() ([]byte, error) {
	return json.Marshal(writtenQuota{q.Limit, q.Resource, resources.Amount{Name: q.Resource, Value: q.Amount}.AppendJSON(nil)})
}

// UnmarshalJSON implements json.Unmarshaler.
func (q *ReservedQuota) UnmarshalJSON(text []byte) error {
	var written writtenQuota
	if err := json.Unmarshal(text, &written); err != nil {
		return err
	}
	amount, err := resources.ParseJSON(written.Resource, written.Amount)
	*q = ReservedQuota{written.Limit, written.Resource, amount.Value}
	return err
}

// ReservedRoom is room on one node.
type ReservedRoom struct {
	Node     string         `json:"node"`
	Requests resources.List `json:"requests"`
	// Charges is set for a gang's lost member that was charged otherwise than it requested.
	Charges resources.List `json:"charges,omitempty"`
}

// Equal reports whether two reservations, either of which may be nil, are the same.
func (r *Reservation) Equal(other *Reservation) bool {
	if r == nil || other == nil {
		return r == other
	}
	sameRoom := func(a, b ReservedRoom) bool { return a.Node == b.Node && slices.Equal(a.Requests, b.Requests) }
	return r.Early == other.Early && r.Since.Equal(other.Since) && r.Until.Equal(other.Until) && slices.Equal(r.Quota, other.Quota) && slices.EqualFunc(r.Room, other.Room, sameRoom)
}

// Behind has the UIDs of the asks whose reservations keep quota and room from another.
type Behind struct {
	Quota string `json:"quota,omitempty"`
	Room  string `json:"room,omitempty"`
}

// Charged reports whether the ask already counts as usage.
func (a *Attempt) Charged() bool {
	return a.Outcome == Placing || a.Outcome == Provisioning || a.Outcome == Attaching || a.Outcome == Preempting
}

// Decision is the accountant's answer.
type Decision string

// The decisions.
const (
	// Granted means that the ask fits its headroom, and is subtracted for those behind it.
	Granted Decision = "Granted"
	// Denied means that Grant.Limit has no headroom for the ask.
	Denied Decision = "Denied"
	// SignalOff means that the ask would fit but may not be marked, so it is not subtracted.
	SignalOff Decision = "SignalOff"
)

// Grant says whether a waiting ask could use a node if one came.
type Grant struct {
	Decision Decision `json:"decision"`
	// Attempt and Config name what the decision rests on. Without both it is void.
	Attempt uint64 `json:"attempt,string"`
	Config  string `json:"config"`
	// Limit and Resource name what denied the ask.
	Limit    schemas.Limit `json:"limit,omitzero"`
	Resource string        `json:"resource,omitempty"`
	// TakenBy is the pod whose placement or grant ended this ask's grant, if one did.
	TakenBy schemas.Pod `json:"takenBy,omitzero"`
	// Never means that the ask is larger than the whole of that limit.
	Never bool `json:"never,omitempty"`
	Timeouts
	// Since is when the decision was first made.
	Since time.Time `json:"since"`
}

// Timeouts is an ask's history of grants that no node answered in time.
type Timeouts struct {
	// Overdue puts the ask behind the others, until Retry. That is set once it has lost its grant to one of them.
	Overdue bool      `json:"overdue,omitempty"`
	Retry   time.Time `json:"retry,omitzero"`
	Count   int       `json:"timeouts,omitempty"`
	// Last is when the last timeout was. The ask then counts as no older than that when it is granted.
	Last time.Time `json:"lastTimeout,omitzero"`
}

// Signal is what an ask is telling the autoscaler, as far as it has been announced.
// A new signaler compares it with the pod and announces what its predecessor did not.
type Signal struct {
	Ask schemas.Ask `json:"ask"`
	// Charges is the pod's Charge, if it has one. Ask has it too, rounded up to whole devices.
	Charges          resources.List `json:"charges,omitempty"`
	ScaleUpTriggered bool           `json:"scaleUpTriggered"`
	Reason           schemas.Reason `json:"reason"`
	Message          string         `json:"message,omitempty"`
	// Marks counts the times that the ask was marked.
	Marks int `json:"marks,omitempty"`
	// Since is when Reason was written, and Reasons counts those that the ask has had, with this one.
	Since   time.Time `json:"since"`
	Reasons int       `json:"reasons,omitempty"`
	// Created is when the pod was, and Pools names those that could add a node for it.
	Created time.Time `json:"created,omitzero"`
	Pools   []string  `json:"pools,omitempty"`
	// Earlier holds the reasons before this one, oldest first, up to MaxEarlier.
	Earlier []EarlierReason `json:"earlier,omitempty"`
	// Older has the seconds that were spent in each reason before those.
	Older map[schemas.Reason]float64 `json:"older,omitempty"`
}

// Continue gives a new reason the history of the last signal. If reasons came between the two, all the
// time from the one to the other is put down to none, since nothing says how it was divided.
func (s *Signal) Continue(last *Signal) {
	s.Earlier, s.Older = append(slices.Clone(last.Earlier), EarlierReason{last.Reason, last.Since}), last.Older
	if s.Reasons > last.Reasons+1 {
		s.Earlier = append(s.Earlier, EarlierReason{Since: last.Since})
	}
	if excess := len(s.Earlier) - MaxEarlier; excess > 0 {
		s.Earlier, s.Older = s.Earlier[excess:], addSpells(s.Older, s.Earlier[:excess], s.Earlier[excess].Since)
	}
}

// Previous returns the reason before this one, if that is known.
func (s *Signal) Previous() schemas.Reason {
	if len(s.Earlier) == 0 {
		return ""
	}
	return s.Earlier[len(s.Earlier)-1].Reason
}

// Spells returns the earlier reasons, and then the present one.
func (s *Signal) Spells() []EarlierReason {
	return append(slices.Clone(s.Earlier), EarlierReason{s.Reason, s.Since})
}

// Spent returns the seconds that the ask has spent in each reason up to a time.
func (s *Signal) Spent(until time.Time) map[schemas.Reason]float64 {
	return addSpells(s.Older, s.Spells(), until)
}

// addSpells leaves the sums that it is given as they are. The times may be from different clocks, or cut to seconds.
func addSpells(sums map[schemas.Reason]float64, spells []EarlierReason, until time.Time) map[schemas.Reason]float64 {
	added := map[schemas.Reason]float64{}
	maps.Copy(added, sums)
	for _, spell := range slices.Backward(spells) {
		if spell.Since.IsZero() || !spell.Since.Before(until) {
			continue
		}
		if spell.Reason != "" {
			added[spell.Reason] += until.Sub(spell.Since).Seconds()
		}
		until = spell.Since
	}
	return added
}

// Wanted is what the pod would count toward quota.
func (s *Signal) Wanted() resources.List {
	if s.Charges != nil {
		return s.Charges
	}
	return resources.FromMap(s.Ask.Requests)
}

// MaxEarlier bounds a signal's history. The pod's trace has all of it.
const MaxEarlier = 16

// EarlierReason is a reason that a pod had from Since until the next one. An empty Reason stands for any that were not recorded.
type EarlierReason struct {
	Reason schemas.Reason `json:"reason"`
	Since  time.Time      `json:"since"`
}

// SharesCard starts the message of an ask that has a grant and needs no mark of its own.
const SharesCard = "This pod will share a GPU with others, and one of them asks for the node."

// NoNodeCouldHold starts the message of an ask that may not ask for a node, and suits none of those in service.
const NoNodeCouldHold = "No node that exists could hold this pod even if empty, so it can never run until one is added."

// QuotaHeadline starts the message of an ask that this limit denied. The condition is rewritten
// only when its headline changes.
func QuotaHeadline(limit schemas.Limit) string {
	return "The quota of " + limit.String() + " has no headroom for this pod:"
}

// Notice is a Kubernetes Event that a core wants recorded on a pod. It may be dropped.
type Notice struct {
	Pod             schemas.Pod
	Warning         bool
	Reason, Message string
}
