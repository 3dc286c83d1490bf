package schemas

// Limit identifies a quota: a queue's own, or that of one user or one group in a queue.
type Limit struct {
	Queue string `json:"queue"`
	User  string `json:"user,omitempty"`
	Group string `json:"group,omitempty"`
}

// String reads like "user ada in queue root.students".
func (l Limit) String() string {
	switch {
	case l.User != "":
		return "user " + l.User + " in queue " + l.Queue
	case l.Group != "":
		return "group " + l.Group + " in queue " + l.Queue
	default:
		return "queue " + l.Queue
	}
}

// HeadroomChanged gives the current standing of one limit. Changes within a second are
// reported together. Each map has the limited resources only; "applications" counts those.
type HeadroomChanged struct {
	Limit Limit     `json:"limit"`
	Max   Resources `json:"max"`
	Used  Resources `json:"used"`
	// Granted is promised to marked pods, whose nodes are on the way.
	Granted Resources `json:"granted"`
	// Headroom is Max less Used and Granted, and never negative.
	Headroom Resources `json:"headroom"`
	// Omitted counts the resources that are left out of every map, because the limit names more than an
	// event can hold. That takes more than 128. CPU, memory, pods and whatever is in use are kept first.
	Omitted int `json:"omitted,omitempty"`
}

// EventName implements Data.
func (HeadroomChanged) EventName() Name { return NameHeadroomChanged }
