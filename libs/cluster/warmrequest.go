package cluster

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	// WarmRequestLabel marks the ConfigMaps in Tidemark's namespace that are warm requests.
	WarmRequestLabel = "tidemark.dev/warm-request"
	// MaxWarmName leaves room in a label's value for the prefix of the request's buffer.
	MaxWarmName = 58
	// MaxSeats bounds a buffer or a request.
	MaxSeats = 10000
	// MaxWarmImages bounds the images that are pulled ahead.
	MaxWarmImages = 16
	// MaxWarmClaims bounds the resource claims of a seat.
	MaxWarmClaims = 16
)

// WarmRequest asks for seats for a while. It is an object of that kind or, where there is no definition, a ConfigMap.
type WarmRequest struct {
	Name    string    `json:"name"`
	UID     string    `json:"uid"`
	Version string    `json:"version"`
	Created time.Time `json:"created"`
	Spec    WarmSpec  `json:"spec,omitzero"`
	// Problem says why the request cannot be used, in which case Spec is empty.
	Problem string `json:"problem,omitempty"`
	// MigratedFrom is the Revision of the ConfigMap from which an object was copied, if it was.
	MigratedFrom string `json:"migratedFrom,omitempty"`
}

// Revision tells this state of the request from any other.
func (r *WarmRequest) Revision() string { return r.UID + "/" + r.Version }

// Replaces reports whether the request is the copy of a ConfigMap as that now stands.
func (r *WarmRequest) Replaces(stored *WarmRequest) bool { return r.MigratedFrom == stored.Revision() }

// Origin is a UID that stays the same through edits and a migration.
func (r *WarmRequest) Origin() string {
	uid, _, _ := strings.Cut(r.MigratedFrom, "/")
	return cmp.Or(uid, r.UID)
}

// WarmSpec is what a warm request stores.
type WarmSpec struct {
	FormatVersion int       `json:"formatVersion"`
	Seats         int       `json:"seats"`
	Expires       time.Time `json:"expires"`
	Pool          string    `json:"pool,omitempty"`
	Queue         string    `json:"queue,omitempty"`
	// Requests is the size of one seat.
	Requests     resources.List       `json:"requests"`
	NodeSelector map[string]string    `json:"nodeSelector,omitempty"`
	NodeAffinity *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`
	Tolerations  []corev1.Toleration  `json:"tolerations,omitempty"`
	Images       []string             `json:"images,omitempty"`
	// ClaimTemplates names ResourceClaimTemplates in Tidemark's namespace.
	ClaimTemplates []string `json:"resourceClaimTemplates,omitempty"`
	// Like is nil where any pod of the seats' kind counts them down.
	Like *Workload `json:"like,omitempty"`
}

// Workload picks out the pods that a warm request waits for.
type Workload struct {
	// Name reads like "deployment/web".
	Name      string                `json:"name"`
	Namespace string                `json:"namespace"`
	Selector  *metav1.LabelSelector `json:"selector"`
	// Existing holds the UIDs of its newest pods when the request was made. Creation times, being
	// whole seconds, cannot tell those from the first pods of the rollout.
	Existing []string `json:"existing,omitempty"`
}

// WarmBuffer names the buffer that holds a request's seats. No configured one has a dot.
func WarmBuffer(name string) string { return "warm." + name }
