package core

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// claimServer stores pods and claims by those rules of kube-apiserver that the writes rest on.
// client-go's fake has no versions, no subresources and no RESTClient.
type claimServer struct {
	mu      sync.Mutex
	version int
	objects map[string]*unstructured.Unstructured
	// gateOff drops extendedResourceClaimStatus.
	gateOff bool
}

func serveClaims(t *testing.T, gateOff bool) *rest.Config {
	server := httptest.NewServer(&claimServer{objects: map[string]*unstructured.Unstructured{}, gateOff: gateOff})
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}
}

func (s *claimServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	object, refusal := s.serve(r, body)
	if refusal != nil {
		refusal.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(refusal.ErrStatus.Code))
		_ = json.NewEncoder(w).Encode(refusal.ErrStatus)
		return
	}
	_ = json.NewEncoder(w).Encode(object)
}

func (s *claimServer) serve(r *http.Request, body []byte) (*unstructured.Unstructured, *apierrors.StatusError) {
	key, ofStatus := strings.CutSuffix(r.URL.Path, "/status")
	old, next := s.objects[key], new(unstructured.Unstructured)
	conflict, invalid := apierrors.NewConflict(schema.GroupResource{}, key, errors.New("changed")), apierrors.NewInvalid(schema.GroupKind{}, key, nil)
	stored, _ := json.Marshal(old)
	var err error
	switch {
	case r.Method == http.MethodPost:
		_ = next.UnmarshalJSON(body)
		if key = path.Join(key, next.GetName()); s.objects[key] != nil {
			return nil, apierrors.NewAlreadyExists(schema.GroupResource{}, key)
		}
		next.SetUID(types.UID("uid-" + strconv.Itoa(s.version)))
		return s.store(key, next), nil
	case old == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, key)
	case r.Method == http.MethodGet:
		return old, nil
	case r.Method == http.MethodDelete:
		var options metav1.DeleteOptions
		if _ = json.Unmarshal(body, &options); options.Preconditions != nil && *options.Preconditions.ResourceVersion != old.GetResourceVersion() {
			return nil, conflict
		}
		old.SetDeletionTimestamp(new(metav1.Now()))
		return s.store(key, old), nil
	case r.Header.Get("Content-Type") == string(types.JSONPatchType):
		patch, _ := jsonpatch.DecodePatch(body)
		body, err = patch.Apply(stored)
	case r.Method == http.MethodPatch:
		body, err = jsonpatch.MergePatch(stored, body)
	}
	switch {
	case err != nil || next.UnmarshalJSON(body) != nil:
		return nil, invalid
	case next.GetResourceVersion() != old.GetResourceVersion():
		return nil, conflict
	case next.GetUID() != old.GetUID(), old.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) > len(old.GetFinalizers()):
		return nil, invalid
	case ofStatus:
		next.Object["metadata"], next.Object["spec"] = old.DeepCopy().Object["metadata"], old.Object["spec"]
	default:
		next.Object["status"] = old.Object["status"]
	}
	if s.gateOff {
		unstructured.RemoveNestedField(next.Object, "status", "extendedResourceClaimStatus")
	}
	if next.GetKind() == "ResourceClaim" && !mayBecome(stored, next) {
		return nil, invalid
	}
	return s.store(key, next), nil
}

func mayBecome(stored []byte, next *unstructured.Unstructured) bool {
	var before, after resourcev1.ResourceClaim
	text, _ := next.MarshalJSON()
	_, _ = json.Unmarshal(stored, &before), json.Unmarshal(text, &after)
	if after.Status.Allocation == nil {
		return len(after.Status.ReservedFor) == 0
	}
	for _, result := range after.Status.Allocation.Devices.Results {
		if !slices.ContainsFunc(after.Spec.Devices.Requests, func(r resourcev1.DeviceRequest) bool { return r.Name == result.Request }) {
			return false
		}
	}
	return before.Status.Allocation == nil || equality.Semantic.DeepEqual(before.Status.Allocation, after.Status.Allocation)
}

func (s *claimServer) store(key string, object *unstructured.Unstructured) *unstructured.Unstructured {
	s.version++
	object.SetResourceVersion(strconv.Itoa(s.version))
	s.objects[key] = object
	if object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 {
		delete(s.objects, key)
	}
	return object
}
