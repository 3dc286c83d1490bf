package trim

import (
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// The classes of testdata/fields.yaml, which says what each means.
const (
	read    = "read"
	relayed = "relayed"
	ignored = "ignored"
)

// field is a field of a type of k8s.io/api, by its name in JSON.
type field struct{ owner, name string }

func (f field) String() string { return f.owner + "." + f.name }

func classification(t *testing.T) map[field]string {
	text, err := os.ReadFile("testdata/fields.yaml")
	require.NoError(t, err)
	classes := map[field]string{}
	for owner, byClass := range *fromYAML[map[string]map[string][]string](t, string(text)) {
		for class, names := range byClass {
			require.Contains(t, []string{read, relayed, ignored}, class, owner)
			for _, name := range names {
				require.NotContains(t, classes, field{owner, name})
				classes[field{owner, name}] = class
			}
		}
	}
	return classes
}

// fieldOf returns false for metadata, and for what is not of k8s.io/api.
func fieldOf(owner reflect.Type, i int) (field, bool) {
	name, _, _ := strings.Cut(owner.Field(i).Tag.Get("json"), ",")
	if name == "" {
		name = owner.Field(i).Name
	}
	return field{owner.Name(), name}, strings.HasPrefix(owner.PkgPath(), "k8s.io/api/") && name != "metadata" && name != "TypeMeta"
}

func specimens(t *testing.T) (objects []runtime.Object) {
	text, err := os.ReadFile("testdata/specimens.yaml")
	require.NoError(t, err)
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), storagev1.AddToScheme(scheme)))
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		require.NoError(t, err, document)
		objects = append(objects, object)
	}
	return objects
}

func trimAny(object runtime.Object) any {
	switch object := object.(type) {
	case *corev1.Pod:
		return Pod(object)
	case *corev1.Node:
		return Node(object)
	case *corev1.PersistentVolumeClaim:
		return Claim(object)
	case *corev1.PersistentVolume:
		return Volume(object)
	case *storagev1.StorageClass:
		return StorageClass(object)
	case *storagev1.CSINode:
		return CSINode(object)
	case *storagev1.CSIDriver:
		return CSIDriver(object)
	case *storagev1.CSIStorageCapacity:
		return StorageCapacity(object)
	default:
		return Attachment(object.(*storagev1.VolumeAttachment))
	}
}

func TestEveryFieldThatCouldBearOnSchedulingIsClassified(t *testing.T) {
	classes, seen := classification(t), map[field]bool{}
	var visit func(reflect.Type)
	visit = func(owner reflect.Type) {
		switch owner.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(owner.Elem())
		case reflect.Struct:
			for i := range owner.NumField() {
				f, counts := fieldOf(owner, i)
				if !counts || seen[f] {
					continue
				}
				seen[f] = true
				if classes[f] == "" {
					t.Errorf("%s is new. See what kube-scheduler and the kubelet make of it, and list it in testdata/fields.yaml.", f)
				}
				if classes[f] == read {
					visit(owner.Field(i).Type)
				}
			}
		}
	}
	for _, object := range specimens(t) {
		visit(reflect.TypeOf(object))
	}
	for f := range classes {
		assert.True(t, seen[f], "%s is gone, or is within no field that is read", f)
	}
}

func TestEveryFieldDoesWhatItsClassSays(t *testing.T) {
	objects := specimens(t)
	// changes returns what the specimens are trimmed to after the edit, where that differs.
	changes := func(f field, edit func(reflect.Value)) (changed []any, met bool) {
		for _, object := range objects {
			edited := object.DeepCopyObject()
			eachValue(reflect.ValueOf(edited), f, func(value reflect.Value) {
				met = true
				edit(value)
			})
			if after := trimAny(edited); !reflect.DeepEqual(after, trimAny(object)) {
				changed = append(changed, after)
			}
		}
		return changed, met
	}
	for f, class := range classification(t) {
		cleared, met := changes(f, reflect.Value.SetZero)
		filled, _ := changes(f, fill)
		switch {
		case !met:
			t.Errorf("nothing in testdata/specimens.yaml has a %s", f.owner)
		case class == read:
			assert.NotZero(t, len(cleared)+len(filled), "%s changes no specimen's record", f)
		default:
			text, _ := json.Marshal(append(cleared, filled...))
			assert.Zero(t, len(cleared)+len(filled), "%s is read: %.300s", f, text)
		}
	}
}

func eachValue(value reflect.Value, wanted field, visit func(reflect.Value)) {
	switch value.Kind() {
	case reflect.Pointer:
		eachValue(value.Elem(), wanted, visit)
	case reflect.Slice:
		for i := range value.Len() {
			eachValue(value.Index(i), wanted, visit)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if f, counts := fieldOf(value.Type(), i); counts && f == wanted {
				visit(value.Field(i))
			} else if counts {
				eachValue(value.Field(i), wanted, visit)
			}
		}
	}
}

// fill sets every part of a value to something that is not zero.
func fill(value reflect.Value) {
	switch kind := value.Kind(); {
	case !value.CanSet():
	case value.Type() == reflect.TypeFor[resource.Quantity]():
		value.Set(reflect.ValueOf(resource.MustParse("77")))
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case kind == reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(key)
		fill(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case kind == reflect.Struct:
		for i := range value.NumField() {
			fill(value.Field(i))
		}
	case kind == reflect.String:
		value.SetString("filled")
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(77)
	}
}
