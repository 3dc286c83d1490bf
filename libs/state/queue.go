package state

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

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
	// Applications counts toward MaxApplications: those that run, and those that are granted.
	Applications int64 `json:"applications,omitempty"`
	// Holders names the users who hold most, largest first, out of Users who hold anything.
	Holders []Holder `json:"holders,omitempty"`
	Users   int      `json:"users"`
	// Abridged means that a list of resources was too long for a record, and lacks some.
	Abridged bool `json:"abridged,omitempty"`
}

// QueueStatus is a queue with everything under it. Name is the full path, and it is keyed by QueueKey.
type QueueStatus struct {
	Name   string `json:"name"`
	Parent string `json:"parent,omitempty"`
	// Dynamic means that the queue is not in the configuration, and lasts only while it has pods.
	Dynamic    bool           `json:"dynamic,omitempty"`
	Guaranteed resources.List `json:"guaranteed,omitempty"`
	// HeldBy is the nearest queue at or above it that an operator holds, and Hold is their reason.
	HeldBy string `json:"heldBy,omitempty"`
	Hold   string `json:"hold,omitempty"`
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

// QueueKey is the key of a QueueStatus. It is the path, unless that is very long.
func QueueKey(path string) string { return fittingKey(path) }

// LimitKey is the key of a LimitStatus.
func LimitKey(limit schemas.Limit) string {
	return fittingKey(url.PathEscape(limit.Queue) + "/" + url.PathEscape(limit.User) + "/" + url.PathEscape(limit.Group))
}

// maxKeyBytes is what a subject has room for. In a subject, a byte takes three unless it is a letter, a digit, - or _.
const maxKeyBytes = 2000

// fittingKey replaces the end of a key that is too long with a digest.
func fittingKey(key string) string {
	size := len(key)
	for _, b := range []byte(key) {
		if plain := 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_'; !plain {
			size += 2
		}
	}
	if size <= maxKeyBytes {
		return key
	}
	digest := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s~%x", strings.ToValidUTF8(key[:200], ""), digest[:16])
}
