package state

import (
	"net/url"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// MaxHolders bounds the users and the pods that a status names.
const MaxHolders = 5

// Share is what some pods hold and wait for. Placeholders are in none of it.
type Share struct {
	// Used includes the pods that are being bound or are nominated.
	Used resources.List `json:"used,omitempty"`
	// Granted is promised to the waiting pods whose nodes are on the way.
	Granted resources.List `json:"granted,omitempty"`
	Running int            `json:"running"`
	// Waiting counts the pods without a node, and Grants those of them that make up Granted.
	Waiting int `json:"waiting"`
	Grants  int `json:"grants"`
}

// Holder is one user's share of a limit.
type Holder struct {
	User string `json:"user"`
	Share
}

// Standing is how much of a limit is taken, and by whom.
type Standing struct {
	Share
	// Max has the limited resources only. MaxApplications is zero for no limit.
	Max             resources.List `json:"max,omitempty"`
	MaxApplications int64          `json:"maxApplications,omitempty"`
	// Holders names the users who hold most, largest first, out of Users who hold anything.
	Holders []Holder `json:"holders,omitempty"`
	Users   int      `json:"users"`
}

// QueueStatus is a queue with everything under it. It is keyed by Name, which is the full path.
type QueueStatus struct {
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
	// Dynamic means that the queue is not in the configuration, and lasts only while it has pods.
	Dynamic    bool           `json:"dynamic,omitempty"`
	Guaranteed resources.List `json:"guaranteed,omitempty"`
	// ActiveUsers counts the users who have a running pod.
	ActiveUsers int `json:"activeUsers"`
	Standing
}

// LimitStatus is the limit of a user or a group, for as long as it denies an ask. It is keyed by LimitKey.
type LimitStatus struct {
	Limit schemas.Limit `json:"limit"`
	Standing
	// Pods names some of the pods that use a user's limit.
	Pods []schemas.Pod `json:"pods,omitempty"`
}

// LimitKey is the key of a LimitStatus.
func LimitKey(limit schemas.Limit) string {
	return url.PathEscape(limit.Queue) + "/" + url.PathEscape(limit.User) + "/" + url.PathEscape(limit.Group)
}
