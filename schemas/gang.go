package schemas

// NameGangChanged is the event that carries GangChanged.
const NameGangChanged Name = "gang.changed"

// GangPhase is how far a gang has come.
type GangPhase string

// The phases.
const (
	// GangIncomplete means that the gang lacks members or its PodGroup, and asks for nothing.
	GangIncomplete GangPhase = "Incomplete"
	// GangBlocked means that the gang is malformed, has a member that no node would help, or is in a queue that is held.
	GangBlocked GangPhase = "Blocked"
	// GangWaiting means that the gang lacks quota or room.
	GangWaiting GangPhase = "Waiting"
	// GangStarting means that the gang has its nodes, and waits for victims, volumes or binds.
	GangStarting GangPhase = "Starting"
	// GangRunning means that the gang's whole minimum is bound.
	GangRunning GangPhase = "Running"
	// GangBroken means that the gang runs below its minimum.
	GangBroken GangPhase = "Broken"
	// GangStopping means that the gang stayed broken for too long, and its members are being stopped.
	GangStopping GangPhase = "Stopping"
)

// GangChanged says that a gang, a set of pods that start together, is in a new phase.
type GangChanged struct {
	Namespace string `json:"namespace"`
	// Name is what the events about its members have as their gang.
	Name  string    `json:"name"`
	Phase GangPhase `json:"phase"`
	// Size is the gang's minimum, and absent while that is not known.
	Size  int    `json:"size,omitempty"`
	Queue string `json:"queue,omitempty"`
	User  string `json:"user,omitempty"`
	// Message is for people, and its wording may change.
	Message string `json:"message,omitempty"`
}

// EventName implements Data.
func (GangChanged) EventName() Name { return NameGangChanged }

// GangName returns the name of the gang that an event is about.
func (g GangChanged) GangName() string { return g.Name }

// GangName returns the name of the pod's gang, or nothing.
func (a Ask) GangName() string { return a.Gang }
