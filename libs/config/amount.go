package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

var standardResources = []string{resources.CPU, resources.Memory, resources.Pods, string(corev1.ResourceEphemeralStorage)}

// isResourceName reports whether a pod or a node could have a resource of this name.
func isResourceName(name string) bool {
	return slices.Contains(standardResources, name) || len(validation.IsQualifiedName(name)) == 0 &&
		(strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix))
}

// kubernetesQuantity bounds digits and exponent: resource.ParseQuantity takes minutes over 1e-999999999.
var kubernetesQuantity = regexp.MustCompile(`^\+?[\d.]{1,32}([a-zA-Z]{0,2}|[eE][-+]?\d{1,2})$`)

// ParseLimit is like ParseAmount, but a maximum or a guarantee may have a part of a device.
func ParseLimit(name, text string) (resources.Amount, error) {
	if value, ok := parseThousandths(text); ok && hasParts(name) && isResourceName(name) {
		return resources.Amount{Name: name, Value: value}, nil
	}
	return ParseAmount(name, text)
}

// ParseAmount reads a resource's name and quantity as Kubernetes writes them.
// It takes vcore for cpu. Its error says what to write instead.
func ParseAmount(name, text string) (resources.Amount, error) {
	if name == vcore {
		name = resources.CPU
	}
	if !isResourceName(name) {
		return resources.Amount{}, errors.New("name cpu, memory, pods, ephemeral-storage or a resource such as nvidia.com/gpu")
	}
	malformed := errors.New("write a quantity such as 2, 500m or 4Gi")
	text = strings.TrimSpace(text)
	if !kubernetesQuantity.MatchString(text) || !strings.ContainsAny(text, "0123456789") {
		return resources.Amount{}, malformed
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return resources.Amount{}, malformed
	}
	amount := resources.FromKubernetes(corev1.ResourceList{corev1.ResourceName(name): quantity})[0]
	switch {
	case name == resources.Memory && amount.Value > 0 && amount.Value < 1<<20:
		return resources.Amount{}, errors.New("that is less than 1Mi, so give it a unit such as Mi or Gi")
	case (name == resources.Pods || resources.IsDevice(name)) && quantity.CmpInt64(amount.RoundedUp()) < 0:
		return resources.Amount{}, errors.New("write a whole number")
	}
	return amount, nil
}

func (d *decoder) readResources(node *yaml.Node, f yamlfile.Field) resources.List {
	amounts := map[string]int64{}
	for _, pair := range d.resourceEntries(node, f) {
		name := pair.Key.Value
		if !d.Expect(pair.Value, yaml.ScalarNode, yamlfile.Field{Key: wording.Quote(name)}, "a quantity") {
			continue
		}
		amount, err := ParseAmount(name, pair.Value.Value)
		if err != nil {
			d.ErrorAt(yamlfile.PositionOf(pair.Key), "%s cannot have %s of %s", f.Key, wording.Quote(pair.Value.Value), wording.Quote(name)).Advise("%v", err)
			continue
		}
		if other, both := amounts[amount.Name]; both && other != amount.Value {
			d.reportBothNames(yamlfile.PositionOf(pair.Key))
		}
		amounts[amount.Name] = amount.Value
	}
	return resources.FromValues(amounts)
}
