package api

import (
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Gang is an item of /gangs, which lists those that do not run first, and then by the time in their phase.
// It takes namespace, name, queue (with those under it), user and phase, which may be repeated, and limit.
type Gang struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Form      string            `json:"form"`
	Phase     schemas.GangPhase `json:"phase"`
	// Since is when the phase began.
	Since time.Time `json:"since"`
	Queue string    `json:"queue,omitempty"`
	User  string    `json:"user,omitempty"`
	// Size is its minimum, and absent while that is not known.
	Size int `json:"size,omitempty"`
	// Members counts the pods that have not ended and are not being deleted. Each is Running, which means bound, Gated or Waiting.
	Members int `json:"members"`
	Running int `json:"running"`
	Gated   int `json:"gated"`
	Waiting int `json:"waiting"`
	// Succeeded counts the members that have ended well, and still count toward the minimum.
	Succeeded int `json:"succeeded"`
	// Pod is the waiting member that speaks for the others, and Reason is its reason.
	Pod    schemas.Pod    `json:"pod,omitzero"`
	Reason schemas.Reason `json:"reason,omitempty"`
	// Message is the gang's own, or else that of Pod.
	Message string `json:"message,omitempty"`
	// Why is the gist of the explanation of Pod, where the gang has no message of its own.
	Why string `json:"why,omitempty"`
	// Needs is what the waiting gang requests beyond Kept, the quota that it holds for members without a node.
	Needs resources.List `json:"needs,omitempty"`
	Kept  resources.List `json:"kept,omitempty"`
	// Lacks is how much of Needs the quota Limit has no headroom for.
	Lacks resources.List `json:"lacks,omitempty"`
	Limit schemas.Limit  `json:"limit,omitzero"`
	// Domain is the label=value that all its nodes share.
	Domain string `json:"domain,omitempty"`
	// StopsAt is when a broken gang is stopped, and AsksAt when one that got only some of its nodes asks again.
	StopsAt time.Time `json:"stopsAt,omitzero"`
	AsksAt  time.Time `json:"asksAt,omitzero"`
	TraceID string    `json:"traceId"`
}
