package schemas

import "time"

// Notebook is a running notebook server.
type Notebook struct {
	// Source is the URL of the hub's API, or "notebooks" for a Notebook object.
	Source string `json:"source"`
	User   string `json:"user,omitempty"`
	// Server is a named server's name, or a Notebook object's namespace/name.
	Server  string    `json:"server,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Pod and Node are absent for a server that has no pod in the cluster.
	Pod   Pod    `json:"pod,omitzero"`
	Node  string `json:"node,omitempty"`
	Queue string `json:"queue,omitempty"`
	// IdleSince is when it was last seen in use.
	IdleSince time.Time `json:"idleSince,omitzero"`
}

// About returns the pod that an event is about, which may be zero.
func (n Notebook) About() Pod { return n.Pod }

// CullCause says why a server is stopped.
type CullCause string

// The causes.
const (
	// CulledIdle means that it was idle for its timeout.
	CulledIdle CullCause = "Idle"
	// CulledPressure means that it was idle for its pressureTimeout, and its seat or its node was wanted.
	CulledPressure CullCause = "Pressure"
	// CulledBusyTooLong means that it was busy or could not be seen, and was otherwise unused, for keepBusy.
	CulledBusyTooLong CullCause = "BusyTooLong"
	// CulledMaxAge means that it reached its maximum age.
	CulledMaxAge CullCause = "MaxAge"
	// CulledIdleGPU means that it did not use its GPUs, and showed no other work, for its gpuTimeout.
	CulledIdleGPU CullCause = "IdleGPU"
)

// NotebookIdle says that a server is going to be stopped. A later one about the same run replaces it, and NotebookResumed withdraws it.
type NotebookIdle struct {
	Notebook
	Cause CullCause `json:"cause"`
	// Stops is when it is due, which is never before the event. It is stopped in the first pass from then on.
	Stops time.Time `json:"stops"`
	// Message is for people, and its wording may change.
	Message string `json:"message"`
	// DryRun is true if nothing is really stopped.
	DryRun bool `json:"dryRun,omitempty"`
}

// NotebookResumed says that the stop which a NotebookIdle announced is off.
type NotebookResumed struct {
	Notebook
	// Cause and Stops are those of the warning that is withdrawn.
	Cause CullCause `json:"cause"`
	Stops time.Time `json:"stops"`
	// Kept is true if its user chose to keep it running.
	Kept bool `json:"kept,omitempty"`
	// Message is for people, and its wording may change.
	Message string `json:"message"`
	// DryRun is true if nothing would really have been stopped.
	DryRun bool `json:"dryRun,omitempty"`
}

// NotebookCulled says that a server was told to stop.
type NotebookCulled struct {
	Notebook
	Cause CullCause `json:"cause"`
	// Message is for people, and its wording may change.
	Message string `json:"message"`
	// Freed is what its pod requested.
	Freed Resources `json:"freed,omitempty"`
	// Removed is true if the server was deleted too.
	Removed bool `json:"removed,omitempty"`
}

// EventName implements Data.
func (NotebookIdle) EventName() Name { return NameNotebookIdle }

// EventName implements Data.
func (NotebookResumed) EventName() Name { return NameNotebookResumed }

// EventName implements Data.
func (NotebookCulled) EventName() Name { return NameNotebookCulled }
