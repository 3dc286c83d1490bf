package trim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

const (
	// MaxQueueBytes bounds the spec of a Queue, as JSON.
	MaxQueueBytes = 4 << 10
	// MaxQueueDepth bounds how many levels under root a Queue may be.
	MaxQueueDepth = 8
)

// queueSpec is a Queue's spec as written.
type queueSpec struct {
	Parent          string     `json:"parent"`
	Guaranteed      quantities `json:"guaranteed"`
	Max             quantities `json:"max"`
	MaxApplications *int64     `json:"maxApplications"`
	Users           []string   `json:"users"`
	Groups          []string   `json:"groups"`
	UserLimits      []struct {
		Users           []string   `json:"users"`
		Max             quantities `json:"max"`
		MaxApplications *int64     `json:"maxApplications"`
	} `json:"userLimits"`
	SortPolicy string `json:"sortPolicy"`
}

// quantities holds a number or a string for each resource.
type quantities map[string]json.RawMessage

// Queue reads a Queue. It repeats what the definition checks, since a file or an edited definition checks nothing.
func Queue(object *unstructured.Unstructured) *cluster.Queue {
	queue := &cluster.Queue{Name: object.GetName(), UID: string(object.GetUID()), Generation: object.GetGeneration(), Created: object.GetCreationTimestamp().UTC()}
	if spec, err := readQueueSpec(object); err != nil {
		queue.Problem = shorten(err.Error(), maxStuckText)
	} else {
		queue.Spec = spec
	}
	return queue
}

func readQueueSpec(object *unstructured.Unstructured) (cluster.QueueSpec, error) {
	var written queueSpec
	if err := readSpec(object, MaxQueueBytes, &written); err != nil {
		return cluster.QueueSpec{}, err
	}
	spec := cluster.QueueSpec{Path: queuepath.Full(written.Parent) + "." + object.GetName(), SortPolicy: written.SortPolicy}
	switch {
	case len(validation.IsDNS1123Label(object.GetName())) > 0:
		return spec, errors.New("metadata.name is not up to 63 lowercase letters, digits and inner dashes")
	case !queuepath.AreNames(written.Parent):
		return spec, fmt.Errorf("spec.parent cannot be %s: write a queue's path, such as root.teams", wording.Quote(written.Parent))
	case strings.Count(spec.Path, ".") > MaxQueueDepth:
		return spec, fmt.Errorf("spec.parent puts the queue more than %d levels under root", MaxQueueDepth)
	case !slices.Contains([]string{"", "fifo", "fair"}, spec.SortPolicy):
		return spec, fmt.Errorf("spec.sortPolicy cannot be %s: write fifo or fair", wording.Quote(spec.SortPolicy))
	}
	var r fieldReader
	spec.Guaranteed, spec.Max = r.amounts("spec.guaranteed", written.Guaranteed, config.ParseLimit).Positive(), r.amounts("spec.max", written.Max, config.ParseLimit)
	spec.MaxApplications = r.count("spec.maxApplications", written.MaxApplications)
	spec.Users, spec.Groups = r.names("spec.users", written.Users), r.names("spec.groups", written.Groups)
	r.within("spec.guaranteed", spec.Guaranteed, spec.Max)
	limited := map[string]bool{}
	for i, entry := range written.UserLimits {
		field := fmt.Sprintf("spec.userLimits[%d]", i)
		limit := cluster.UserLimit{
			Users: r.names(field+".users", entry.Users), Max: r.amounts(field+".max", entry.Max, config.ParseLimit),
			MaxApplications: r.count(field+".maxApplications", entry.MaxApplications),
		}
		r.within(field+".max", limit.Max, spec.Max)
		if len(limit.Users) == 0 || len(limit.Max) == 0 && limit.MaxApplications == 0 {
			r.refuse("%s needs users, and max or maxApplications", field)
		}
		for _, user := range limit.Users {
			if limited[user] {
				r.refuse("%s is a second limit for user %s: join them", field, wording.Quote(user))
			}
			limited[user] = true
		}
		spec.UserLimits = append(spec.UserLimits, limit)
	}
	return spec, r.first
}

// readSpec refuses a field that it does not know, which may have been meant as a limit.
func readSpec(object *unstructured.Unstructured, maxBytes int, into any) error {
	text, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return fmt.Errorf("spec cannot be read: %w", err)
	}
	if len(text) > maxBytes {
		return fmt.Errorf("spec is larger than %d KiB", maxBytes>>10)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if mistyped, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return fmt.Errorf("%s cannot be a JSON %s", strings.TrimSuffix("spec."+mistyped.Field, "."), mistyped.Value)
	} else if err != nil {
		return fmt.Errorf("spec cannot be read: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// fieldReader keeps the first mistake in a spec.
type fieldReader struct{ first error }

func (r *fieldReader) refuse(format string, args ...any) {
	if r.first == nil {
		r.first = fmt.Errorf(format, args...)
	}
}

func (r *fieldReader) amounts(field string, written quantities, parse func(name, text string) (resources.Amount, error)) resources.List {
	values := map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		text := strings.Trim(string(written[name]), `"`)
		amount, err := parse(name, text)
		if err != nil {
			r.refuse("%s cannot have %s of %s: %v", field, wording.Quote(text), wording.Quote(name), err)
		} else if other, both := values[amount.Name]; both && other != amount.Value {
			r.refuse("%s has both cpu and vcore, which are one resource: keep one", field)
		}
		values[amount.Name] = amount.Value
	}
	return resources.FromValues(values)
}

func (r *fieldReader) within(field string, amounts, maximum resources.List) {
	for _, amount := range amounts {
		if most, bounded := maximum.Lookup(amount.Name); bounded && amount.Value > most {
			r.refuse("%s has %s %s, which is above spec.max", field, amount.Figure(), amount.Name)
		}
	}
}

func (r *fieldReader) count(field string, written *int64) int64 {
	if written == nil {
		return 0
	}
	if *written < 1 {
		r.refuse("%s cannot be %d: leave it out for no limit, or limit pods to 0", field, *written)
	}
	return *written
}

// names refuses what no pod's user or group can be, since those are trimmed of spaces.
func (r *fieldReader) names(field string, written []string) []string {
	for _, name := range written {
		if name == "" || name != strings.TrimSpace(name) {
			r.refuse("%s cannot name %s", field, wording.Quote(name))
		}
	}
	return append([]string(nil), written...)
}
