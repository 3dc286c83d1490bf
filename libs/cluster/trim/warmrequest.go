package trim

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

const (
	warmRequestPrefix = "tidemark-warm-"
	warmRequestFile   = "request.json"
	warmRequestFormat = 1
	maxWarmBytes      = 64 << 10
)

// WarmConfigMapName names the ConfigMap of a request.
func WarmConfigMapName(name string) string { return warmRequestPrefix + name }

// WarmRequestName returns the request's name from the "namespace/name" of its ConfigMap.
func WarmRequestName(key string) string { return strings.TrimPrefix(path.Base(key), warmRequestPrefix) }

// WarmConfigMap stores a spec as the request of that name, if it is valid.
func WarmConfigMap(name string, s cluster.WarmSpec) (*corev1.ConfigMap, error) {
	s.FormatVersion = warmRequestFormat
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return nil, err
	}
	if _, err := readWarmSpec(name, string(text)); err != nil {
		return nil, err
	}
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: WarmConfigMapName(name), Labels: map[string]string{cluster.WarmRequestLabel: "true"}},
		Data:       map[string]string{warmRequestFile: string(text)},
	}, nil
}

// WarmRequest returns nil for a ConfigMap that is no warm request.
func WarmRequest(object *corev1.ConfigMap) *cluster.WarmRequest {
	name, named := strings.CutPrefix(object.Name, warmRequestPrefix)
	if !named || object.Labels[cluster.WarmRequestLabel] == "" {
		return nil
	}
	request := &cluster.WarmRequest{Name: name, UID: string(object.UID), Version: object.ResourceVersion, Created: object.CreationTimestamp.UTC()}
	if spec, err := readWarmSpec(name, object.Data[warmRequestFile]); err != nil {
		request.Problem = shorten(fmt.Sprintf("ConfigMap %s cannot be used: %v", object.Name, err), maxStuckText)
	} else {
		request.Spec = spec
	}
	return request
}

func checkWarmName(name string) error {
	if len(name) > cluster.MaxWarmName || len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("the name %q is not up to %d lowercase letters, digits and inner dashes", name, cluster.MaxWarmName)
	}
	return nil
}

func readWarmSpec(name, text string) (spec cluster.WarmSpec, err error) {
	if err := checkWarmName(name); err != nil {
		return spec, err
	}
	if len(text) > maxWarmBytes {
		return spec, fmt.Errorf("%s is larger than %d KiB", warmRequestFile, maxWarmBytes>>10)
	}
	// A field of the wrong type leaves the others read, so a newer format is still named as such.
	err = json.Unmarshal([]byte(plaintext.Of(text)), &spec)
	switch {
	case spec.FormatVersion > warmRequestFormat:
		return spec, fmt.Errorf("it has formatVersion %d, and this release reads %d", spec.FormatVersion, warmRequestFormat)
	case err != nil:
		return spec, fmt.Errorf("%s: %w", warmRequestFile, err)
	case spec.FormatVersion < 1 || spec.Expires.IsZero():
		return spec, fmt.Errorf("%s lacks formatVersion or expires", warmRequestFile)
	}
	return spec, checkWarmSpec(spec)
}

func checkWarmSpec(spec cluster.WarmSpec) (err error) {
	switch {
	case spec.Seats < 1 || spec.Seats > cluster.MaxSeats:
		return fmt.Errorf("it asks for %d seats: want 1 to %d", spec.Seats, cluster.MaxSeats)
	case len(spec.Images) > cluster.MaxWarmImages:
		return fmt.Errorf("it has %d images: want at most %d", len(spec.Images), cluster.MaxWarmImages)
	case len(spec.ClaimTemplates) > cluster.MaxWarmClaims:
		return fmt.Errorf("it has %d resource claim templates: want at most %d", len(spec.ClaimTemplates), cluster.MaxWarmClaims)
	case slices.ContainsFunc(spec.ClaimTemplates, func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) > 0 }):
		return fmt.Errorf("%.200q are not all names of resource claim templates", spec.ClaimTemplates)
	case len(spec.Requests)+len(spec.ClaimTemplates) == 0 || slices.ContainsFunc(spec.Requests, func(a resources.Amount) bool { return a.Value <= 0 || a.Name == resources.Pods }):
		return errors.New("a seat must request more than zero of resources such as cpu and memory, and no pods")
	case spec.Like != nil:
		_, err = metav1.LabelSelectorAsSelector(spec.Like.Selector)
	}
	return err
}
