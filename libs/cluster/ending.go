package cluster

import "time"

// Ending is a pod of Tidemark's that had a node, and has finished or is gone.
type Ending struct {
	// Pod is as it last was, without its labels and constraints.
	Pod   *Pod      `json:"pod"`
	Ended time.Time `json:"ended"`
	// Preempted is true if a scheduler stopped it.
	Preempted bool `json:"preempted,omitempty"`
}

// HalfSecond is added to a time that Kubernetes has cut to whole seconds, so that it is right on average.
const HalfSecond = time.Second / 2
