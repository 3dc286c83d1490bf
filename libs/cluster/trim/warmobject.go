package trim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// An object that was made from a ConfigMap says from which, and when that was made, so that the seats already taken stay counted.
const (
	migratedFromAnnotation = "tidemark.dev/migrated-from"
	requestedAtAnnotation  = "tidemark.dev/requested-at"
)

const defaultWarmFor = "30m"

// warmObjectSpec is a WarmRequest's spec as written.
type warmObjectSpec struct {
	Seats          int                  `json:"seats"`
	Expires        time.Time            `json:"expires,omitzero"`
	For            string               `json:"for,omitempty"`
	Pool           string               `json:"pool,omitempty"`
	Queue          string               `json:"queue,omitempty"`
	Requests       quantities           `json:"requests,omitempty"`
	NodeSelector   map[string]string    `json:"nodeSelector,omitempty"`
	NodeAffinity   *corev1.NodeAffinity `json:"nodeAffinity,omitempty"`
	Tolerations    []corev1.Toleration  `json:"tolerations,omitempty"`
	Images         []string             `json:"images,omitempty"`
	ClaimTemplates []string             `json:"resourceClaimTemplates,omitempty"`
	Like           *cluster.Workload    `json:"like,omitempty"`
}

// WarmObject reads a WarmRequest.
func WarmObject(object *unstructured.Unstructured) *cluster.WarmRequest {
	request := &cluster.WarmRequest{
		Name: object.GetName(), UID: string(object.GetUID()), Version: object.GetResourceVersion(), Created: object.GetCreationTimestamp().UTC(),
		MigratedFrom: shorten(object.GetAnnotations()[migratedFromAnnotation], maxStuckText),
	}
	if requested, err := time.Parse(time.RFC3339, object.GetAnnotations()[requestedAtAnnotation]); err == nil && requested.Before(request.Created) {
		request.Created = requested.UTC()
	}
	if spec, err := readWarmObject(object, request.Created); err != nil {
		request.Problem = shorten(fmt.Sprintf("WarmRequest %s cannot be used: %v", request.Name, err), maxStuckText)
	} else {
		request.Spec = spec
	}
	return request
}

func readWarmObject(object *unstructured.Unstructured, created time.Time) (cluster.WarmSpec, error) {
	s := warmObjectSpec{Seats: 1}
	if err := readSpec(object, maxWarmBytes, &s); err != nil {
		return cluster.WarmSpec{}, err
	}
	var r fieldReader
	spec := cluster.WarmSpec{
		FormatVersion: warmRequestFormat, Seats: s.Seats, Expires: s.Expires.UTC(), Pool: s.Pool, Queue: s.Queue,
		Requests: r.amounts("spec.requests", s.Requests, config.ParseAmount), NodeSelector: s.NodeSelector, NodeAffinity: s.NodeAffinity,
		Tolerations: s.Tolerations, Images: s.Images, ClaimTemplates: s.ClaimTemplates, Like: s.Like,
	}
	switch lifetime, err := time.ParseDuration(cmp.Or(s.For, defaultWarmFor)); {
	case err != nil || lifetime <= 0:
		r.refuse("spec.for cannot be %s: write a duration such as 30m or 2h", wording.Quote(s.For))
	case s.Expires.IsZero():
		spec.Expires = created.Add(lifetime)
	case s.For != "":
		r.refuse("it has both spec.for and spec.expires: keep one")
	}
	return spec, cmp.Or(r.first, checkWarmName(object.GetName()), checkWarmSpec(spec))
}

// NewWarmObject stores a spec as the WarmRequest of that name, if it is valid.
func NewWarmObject(name string, s cluster.WarmSpec) (*unstructured.Unstructured, error) {
	written := warmObjectSpec{
		Seats: s.Seats, Expires: s.Expires, Pool: s.Pool, Queue: s.Queue, Requests: quantities{}, NodeSelector: s.NodeSelector,
		NodeAffinity: s.NodeAffinity, Tolerations: s.Tolerations, Images: s.Images, ClaimTemplates: s.ClaimTemplates, Like: s.Like,
	}
	for _, amount := range s.Requests {
		quantity := amount.Quantity()
		written.Requests[amount.Name] = json.RawMessage(strconv.Quote(quantity.String()))
	}
	text, err := json.Marshal(map[string]any{"apiVersion": cluster.API.String(), "kind": "WarmRequest", "metadata": map[string]string{"name": name}, "spec": written})
	object := new(unstructured.Unstructured)
	if err = errors.Join(err, runtime.DecodeInto(unstructured.UnstructuredJSONScheme, text, object)); err == nil {
		_, err = readWarmObject(object, time.Time{})
	}
	return object, err
}

// MigratedWarmObject returns the WarmRequest that takes the place of a request's ConfigMap.
func MigratedWarmObject(stored *cluster.WarmRequest) (*unstructured.Unstructured, error) {
	object, err := NewWarmObject(stored.Name, stored.Spec)
	object.SetAnnotations(map[string]string{migratedFromAnnotation: stored.Revision(), requestedAtAnnotation: stored.Created.Format(time.RFC3339)})
	return object, err
}
