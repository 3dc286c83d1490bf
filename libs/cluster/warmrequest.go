package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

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

	warmRequestPrefix = "tidemark-warm-"
	warmRequestFile   = "request.json"
	warmRequestFormat = 1
	maxWarmBytes      = 64 << 10
)

// WarmRequest is a ConfigMap that asks for seats for a while.
type WarmRequest struct {
	Name    string    `json:"name"`
	UID     string    `json:"uid"`
	Version string    `json:"version"`
	Created time.Time `json:"created"`
	Spec    WarmSpec  `json:"spec,omitzero"`
	// Problem says why the ConfigMap cannot be used, in which case Spec is empty.
	Problem string `json:"problem,omitempty"`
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

// WarmConfigMapName names the ConfigMap of a request.
func WarmConfigMapName(name string) string { return warmRequestPrefix + name }

// WarmRequestName returns the request's name from the "namespace/name" of its ConfigMap.
func WarmRequestName(key string) string { return strings.TrimPrefix(path.Base(key), warmRequestPrefix) }

// WarmBuffer names the buffer that holds a request's seats. No configured one has a dot.
func WarmBuffer(name string) string { return "warm." + name }

// ConfigMap stores the spec as the request of that name, if it is valid.
func (s WarmSpec) ConfigMap(name string) (*corev1.ConfigMap, error) {
	s.FormatVersion = warmRequestFormat
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return nil, err
	}
	if _, err := readWarmSpec(name, string(text)); err != nil {
		return nil, err
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: WarmConfigMapName(name), Labels: map[string]string{WarmRequestLabel: "true"}},
		Data:       map[string]string{warmRequestFile: string(text)},
	}, nil
}

// TrimWarmRequest returns nil for a ConfigMap that is no warm request.
func TrimWarmRequest(object *corev1.ConfigMap) *WarmRequest {
	name, named := strings.CutPrefix(object.Name, warmRequestPrefix)
	if !named || object.Labels[WarmRequestLabel] == "" {
		return nil
	}
	request := &WarmRequest{Name: name, UID: string(object.UID), Version: object.ResourceVersion, Created: object.CreationTimestamp.UTC()}
	if spec, err := readWarmSpec(name, object.Data[warmRequestFile]); err != nil {
		request.Problem = shorten(fmt.Sprintf("ConfigMap %s cannot be used: %v", object.Name, err), maxStuckText)
	} else {
		request.Spec = spec
	}
	return request
}

func readWarmSpec(name, text string) (spec WarmSpec, err error) {
	if len(name) > MaxWarmName || len(validation.IsDNS1123Label(name)) > 0 {
		return spec, fmt.Errorf("the name %q is not up to %d lowercase letters, digits and inner dashes", name, MaxWarmName)
	}
	if len(text) > maxWarmBytes {
		return spec, fmt.Errorf("%s is larger than %d KiB", warmRequestFile, maxWarmBytes>>10)
	}
	// A field of the wrong type leaves the others read, so a newer format is still named as such.
	err = json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &spec)
	switch {
	case spec.FormatVersion > warmRequestFormat:
		return spec, fmt.Errorf("it has formatVersion %d, and this release reads %d", spec.FormatVersion, warmRequestFormat)
	case err != nil:
		return spec, fmt.Errorf("%s: %w", warmRequestFile, err)
	case spec.FormatVersion < 1 || spec.Expires.IsZero():
		return spec, fmt.Errorf("%s lacks formatVersion or expires", warmRequestFile)
	case spec.Seats < 1 || spec.Seats > MaxSeats:
		return spec, fmt.Errorf("it asks for %d seats: want 1 to %d", spec.Seats, MaxSeats)
	case len(spec.Images) > MaxWarmImages:
		return spec, fmt.Errorf("it has %d images: want at most %d", len(spec.Images), MaxWarmImages)
	case len(spec.Requests) == 0 || slices.ContainsFunc(spec.Requests, func(a resources.Amount) bool { return a.Value <= 0 || a.Name == resources.Pods }):
		return spec, errors.New("a seat must request more than zero of resources such as cpu and memory, and no pods")
	case spec.Like != nil:
		_, err = metav1.LabelSelectorAsSelector(spec.Like.Selector)
	}
	return spec, err
}
