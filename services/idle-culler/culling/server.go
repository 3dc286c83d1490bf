// Package culling decides which notebook servers to stop. It does no I/O and reads no clock.
//
// A Source holds what is known of one hub's servers, or of the Notebook objects. One pass is:
//
//	source.Listed(servers, cpu, now); source.SampledGPUs(gpus, now); source.Account(pods, now)
//	for each of source.Questions(now):  source.Answered(question, answer)
//	for each of source.Due(now):        look again; source.Looked; ask; source.Verify; ask;
//	                                    if source.Confirm agrees, say source.Farewell;
//	                                    unless source.Told calls it off, stop it; source.Stopped
//	source.Wanted(those that pressure needs); source.Press(each set of them), which are then as if due
//	source.Review(now)
//	for each of source.Bulletins(now):  source.Told(bulletin, receipt)
//	source.TakeEffects()
//	for each of a hub's accounts:       source.Abandoned(account, now)
//
// Whatever is not known counts for the user.
package culling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// ID names a server within its source.
type ID struct {
	User string
	// Name is empty for a user's default server, and namespace/name for a Notebook object.
	Name string
}

func (id ID) compare(other ID) int {
	return cmp.Or(cmp.Compare(id.User, other.User), cmp.Compare(id.Name, other.Name))
}

// Reach says how a server can be asked about its kernels, and at what cost.
type Reach int

// The reaches.
const (
	// ReachNone means that the token may not ask.
	ReachNone Reach = iota
	// ReachProxy means that the hub takes a question for activity.
	ReachProxy
	// ReachDirect leaves no trace but shows the server a token. The proxy is the fallback.
	ReachDirect
	// ReachOpen costs nothing, and is the only word of the server's activity.
	ReachOpen
)

// Server is a server as its platform lists it.
type Server struct {
	ID
	// Started tells one run from the next. It and LastActivity may be zero.
	Started, LastActivity time.Time
	Starting, Stopping    bool
	// Groups are the user's at the hub, unless GroupsHidden.
	Groups       []string
	GroupsHidden bool
	// Doubt, if set, says why nothing may be concluded about the server.
	Doubt string
	// Contested is true if several pods claim to run it, so that none is taken for its own.
	Contested bool
	// AgeOnly is true if only maxAge may stop it.
	AgeOnly bool
	Reach   Reach
	// Lacks names the scopes for want of which the reach is ReachNone.
	Lacks []string
	// Pod is nil if it has none in the cluster.
	Pod *cluster.Pod
	// gpu says whether the pod holds one by its claims or its charges, and charge is nil if that is what it requests.
	gpu    match
	charge *state.Charge
	// Handle is the adapter's own.
	Handle any
}

// CPU is one sample of the metrics API. The zero value says that there is no such API.
type CPU struct {
	// Cores is keyed by the pod's namespace/name.
	Cores map[string]float64
	Err   error
}

// Question is a server to ask about its kernels.
type Question struct {
	Server
	// MayDisturb allows a way of asking that the hub takes for activity.
	MayDisturb bool
	// AskShells has each kernel that is listed as idle asked itself. Jupyter may take that for activity.
	AskShells bool
}

// Reading is what a server says of itself.
type Reading struct {
	// Busy is true if a kernel is listed as such, and ShellBusy if one that is not did not answer.
	Busy, ShellBusy bool
	// Unverified is true if no kernel is listed as busy, and some could be asked themselves but were not.
	Unverified bool
	// Terminal is true if one is open.
	Terminal bool
	// Opaque is true if the server only imitates Jupyter, and so tells of its user but not of what runs in it.
	Opaque bool
	// NoAPI is true if a hub's server answers, but as something else, such as a dashboard. Nothing more is known then.
	NoAPI bool
	// Sessions counts kernels and terminals, and Worked is the newest activity among them.
	Sessions int
	Worked   time.Time
	// Touched is the server's own record of any use, which an open tab moves too. It may be zero.
	Touched time.Time
}

// Answer is the outcome of a Question.
type Answer struct {
	Reading
	Err         error
	From, Until time.Time
	// Disturbed is true if the question went through the proxy, and Connected if it reached a kernel.
	Disturbed, Connected bool
}

func latest(first time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(first) {
			first = other
		}
	}
	return first
}

func notAfter(t, limit time.Time) time.Time {
	if t.After(limit) {
		return limit
	}
	return t
}

// brief leaves out the seconds of anything long.
func brief(d time.Duration) string {
	if d >= 2*time.Minute {
		d = d.Truncate(time.Minute)
	}
	return wording.Duration(d.Truncate(time.Second))
}
