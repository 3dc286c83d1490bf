package devices

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
)

const (
	// maxSelectors bounds those that are kept compiled though nothing uses them, and maxAnswers what each remembers.
	maxSelectors, maxAnswers = 256, 1 << 17
	// CEL's costs are about a tenth of a microsecond each, and setting an evaluation up takes some microseconds.
	costPerWork, evaluationWork = 10, 10
)

var celFeatures = cel.Features{EnableConsumableCapacity: true}

// selector is a CEL expression with its answers. Most read a field or two that many devices have in common,
// so they are evaluated once for each model and not for each device.
type selector struct {
	program cel.CompilationResult
	// reads is all that it reads of a device but the driver, unless it is opaque.
	reads   []field
	opaque  bool
	answers map[string]answer
	key     []byte
}

type answer struct {
	matches bool
	err     error
}

// field is an attribute or a capacity. A driver may leave its own domain out of the name.
type field struct {
	capacity         bool
	domain           string
	short, qualified resourcev1.QualifiedName
}

// mention matches each use of the variable, with the field if it is one that is spelled out.
var mention = regexp.MustCompile(`\bdevice\b(?:\.(driver)\b|\.(attributes|capacity)\[["']([\w.-]+)["']\](?:\.(\w+)\b(\s*\(|\s*//)?|\[["'](\w+)["']\]))?`)

type selectors struct{ compiled *lru.Cache }

func (s *selectors) compile(expression string) *selector {
	if s.compiled == nil {
		s.compiled = lru.New(maxSelectors)
	}
	if known, has := s.compiled.Get(expression); has {
		return known.(*selector)
	}
	compiled := &selector{program: cel.GetCompiler(celFeatures).CompileCELExpression(expression, cel.Options{}), answers: map[string]answer{}}
	for _, m := range mention.FindAllStringSubmatch(expression, -1) {
		switch driver, kind, domain, name, call := m[1], m[2], m[3], m[4]+m[6], m[5]; {
		case driver != "":
		case kind == "" || call != "":
			compiled.opaque = true
		default:
			compiled.reads = append(compiled.reads, field{kind == "capacity", domain, resourcev1.QualifiedName(name), resourcev1.QualifiedName(domain + "/" + name)})
		}
	}
	s.compiled.Add(expression, compiled)
	return compiled
}

// mostWork is what one evaluation could take.
func (s *selector) mostWork() int {
	return evaluationWork + int(min(s.program.MaxCost, resourcev1.CELSelectorExpressionMaxCost)/costPerWork)
}

// recall returns the answer for a device, if it takes no evaluation.
func (s *selector) recall(d *device) (known answer, has bool) {
	known, has = s.answers[string(s.keyOf(d))]
	return known, has
}

// evaluate also returns how much work that took.
func (s *selector) evaluate(d *device) (found answer, work int) {
	if s.program.Error != nil {
		return answer{err: s.program.Error}, 0
	}
	matches, details, err := s.program.DeviceMatches(context.Background(), cel.Device{
		Driver: d.id.driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity,
	})
	if len(s.answers) == maxAnswers {
		clear(s.answers)
	}
	found, work = answer{matches && err == nil, err}, s.mostWork()
	if details != nil && details.ActualCost() != nil {
		work = evaluationWork + int(*details.ActualCost()/costPerWork)
	}
	s.answers[string(s.keyOf(d))] = found
	return found, work
}

// matches is for the operator's own selectors, which are not paced. One that fails matches nothing.
func (s *selector) matches(d *device) bool {
	found, has := s.recall(d)
	if !has {
		found, _ = s.evaluate(d)
	}
	return found.matches
}

// keyOf is valid until the next call.
func (s *selector) keyOf(d *device) []byte {
	if s.opaque {
		return d.digest()
	}
	s.key = append(s.key[:0], d.id.driver...)
	for _, f := range s.reads {
		if s.key = append(s.key, 0); !f.capacity {
			s.key = appendAttribute(s.key, lookUp(d.Attributes, d.id.driver, f))
		} else if capacity := lookUp(d.Capacity, d.id.driver, f); capacity != nil {
			s.key = append(s.key, capacity.Value.String()...)
		}
	}
	return s.key
}

func lookUp[V any](values map[resourcev1.QualifiedName]V, driver string, f field) *V {
	value, has := values[f.qualified]
	if !has && f.domain == driver {
		value, has = values[f.short]
	}
	if !has {
		return nil
	}
	return &value
}

func appendAttribute(key []byte, a *resourcev1.DeviceAttribute) []byte {
	switch {
	case a == nil:
		return key
	case a.StringValue != nil:
		return strconv.AppendQuote(key, *a.StringValue)
	case a.IntValue != nil:
		return strconv.AppendInt(key, *a.IntValue, 10)
	case a.BoolValue != nil:
		return strconv.AppendBool(key, *a.BoolValue)
	default:
		return fmt.Appendf(key, "v%s%v%v%q%q", ptr.Deref(a.VersionValue, ""), a.IntValues, a.BoolValues, a.StringValues, a.VersionValues)
	}
}
