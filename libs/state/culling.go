package state

import (
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// Server is what the idle-culler knows of a running notebook server. It is keyed by its pod's UID,
// or, where it has no pod and there is something to remember, by its source, user and name.
type Server struct {
	// Source is the hub's URL, or "notebooks".
	Source string `json:"source"`
	User   string `json:"user,omitempty"`
	// Name is a named server's name, or a Notebook object's namespace/name.
	Name    string    `json:"name,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// IdleSince is zero while the server is in use, or if that is unknown.
	IdleSince time.Time `json:"idleSince,omitzero"`
	// Stops is when it is stopped if it stays as it is. It is zero where IdleSince is, unless
	// maxAge, keepBusy or gpuTimeout sets a time.
	Stops time.Time `json:"stops,omitzero"`
	// Status is one word, and Why a phrase such as "a kernel is busy".
	Status ServerStatus `json:"status"`
	Why    string       `json:"why,omitempty"`
	DryRun bool         `json:"dryRun,omitempty"`

	// The rest is the culler's note to its successor.

	// Busy is true if the server showed work when it was last asked, as it has since BusySince. That
	// is a busy kernel, unless Sign names another.
	Busy      bool      `json:"busy,omitempty"`
	Sign      WorkSign  `json:"sign,omitempty"`
	BusySince time.Time `json:"busySince,omitzero"`
	// Computing is true if its pod was using CPU at the last sample.
	Computing bool `json:"computing,omitempty"`
	// LastBusy is when work that has ended was last seen.
	LastBusy time.Time `json:"lastBusy,omitzero"`
	// AskedFrom and AskedUntil span the last question that the hub will have taken for activity.
	AskedFrom  time.Time `json:"askedFrom,omitzero"`
	AskedUntil time.Time `json:"askedUntil,omitzero"`
	// AskedKernel is true if the server will have too.
	AskedKernel bool `json:"askedKernel,omitempty"`
	// UsedBefore is the last use before that question, whose time hides it at the hub.
	UsedBefore time.Time `json:"usedBefore,omitzero"`
	// Discounted is a last_activity at the hub that was put down to such a question.
	Discounted time.Time `json:"discounted,omitzero"`
	// Jupyter is true if it has answered as Jupyter does, and NoAPI if as something else.
	Jupyter bool `json:"jupyter,omitempty"`
	NoAPI   bool `json:"noApi,omitempty"`
	// GPUIdleSince is since when every sample has shown its GPUs idle.
	GPUIdleSince time.Time `json:"gpuIdleSince,omitzero"`
	// Warned is the stop that it stands warned of, and WarnedOf its cause.
	Warned   time.Time         `json:"warned,omitzero"`
	WarnedOf schemas.CullCause `json:"warnedOf,omitempty"`
	// Extensions counts how often its user has chosen to keep it running, the last time until ExtendedUntil.
	Extensions    int       `json:"extensions,omitempty"`
	ExtendedUntil time.Time `json:"extendedUntil,omitzero"`
}

// WorkSign is how a server shows work.
type WorkSign string

// The signs.
const (
	// SignKernel is a kernel that Jupyter lists as busy.
	SignKernel WorkSign = ""
	// SignShell is a kernel that Jupyter lists as idle, and whose shell does not answer.
	SignShell WorkSign = "shell"
	// SignTerminal is an open terminal, where nothing measures what runs in it.
	SignTerminal WorkSign = "terminal"
	// SignOpaque is a server that does not list what runs in it, where nothing measures that either.
	SignOpaque WorkSign = "opaque"
)

// LastUse is when a server that has stopped may last have been at work. A hub does not hear of
// silent work, so this keeps its storage from being removed early.
type LastUse struct {
	Source string    `json:"source"`
	User   string    `json:"user"`
	Name   string    `json:"name,omitempty"`
	At     time.Time `json:"at"`
	// RetentionSeconds is how long after At its storage is kept at the least.
	RetentionSeconds int64 `json:"retentionSeconds,omitempty"`
}

// NotebooksSource is the name of the source of Notebook objects. A hub's is its URL.
const NotebooksSource = "notebooks"

// PodlessPrefix starts the key of a Server that has no pod.
const PodlessPrefix = "server-"

// ServerStatus says why a server runs on.
type ServerStatus string

// The statuses.
const (
	ServerActive   ServerStatus = "active"
	ServerBusy     ServerStatus = "busy"
	ServerIdle     ServerStatus = "idle"
	ServerExempt   ServerStatus = "exempt"
	ServerUnknown  ServerStatus = "unknown"
	ServerPending  ServerStatus = "pending"
	ServerStopping ServerStatus = "stopping"
)

// CullSource sums up the last pass over one hub, or over the Notebook objects. It is keyed by Name.
type CullSource struct {
	// Name is the hub's URL, or "notebooks".
	Name    string `json:"name"`
	Servers int    `json:"servers"`
	// ActiveUsers counts the people who have a server that is active or busy.
	ActiveUsers int `json:"activeUsers"`
	Unknown     int `json:"unknown"`
	// LastPass is when the servers were last listed, and Error why the latest try failed.
	LastPass time.Time `json:"lastPass,omitzero"`
	Error    string    `json:"error,omitempty"`
	DryRun   bool      `json:"dryRun,omitempty"`
	// Problems says what the culler cannot see or will not do there.
	Problems []Problem `json:"problems,omitempty"`
	// Recovered is when a long outage of the source last ended.
	Recovered time.Time `json:"recovered,omitzero"`
	// Watched is since when CPU use has been sampled without a gap, and Sampled when it last was.
	Watched time.Time `json:"watched,omitzero"`
	Sampled time.Time `json:"sampled,omitzero"`
	// GPUSampled is when the use of GPUs was last read.
	GPUSampled time.Time `json:"gpuSampled,omitzero"`
}
