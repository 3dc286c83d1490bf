package state

import "github.com/tidemark-dev/tidemark/libs/resources"

// Charge is what a pod counts toward quota, where its claims or the model of its GPUs make that differ from its requests.
// For a pending pod it is the most that it could come to. It is keyed by the pod's UID, and is ahead of any attempt that rests on it.
type Charge struct {
	Amounts resources.List `json:"amounts"`
}
