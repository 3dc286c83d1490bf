package resources

import (
	"slices"
	"strings"
)

// The prefixes of the resources that stand for a DeviceClass, as in Kubernetes, and for a model.
const (
	ClassPrefix  = "deviceclass.resource.kubernetes.io/"
	FlavorPrefix = "flavor.tidemark.dev/"
)

// Thousandths is the Unit of what can be had in parts.
const Thousandths = 1000

// Unit is the value that stands for one of a resource. CPUs, GPUs, models and classes of devices are counted in thousandths.
func Unit(name string) int64 {
	if name == CPU || strings.HasSuffix(name, "/gpu") || IsClass(name) || IsFlavor(name) {
		return Thousandths
	}
	return 1
}

// IsClass reports whether a resource stands for a DeviceClass.
func IsClass(name string) bool { return strings.HasPrefix(name, ClassPrefix) }

// IsFlavor reports whether a resource stands for a model. Its amounts repeat those of the resource that it is a model of.
func IsFlavor(name string) bool { return strings.HasPrefix(name, FlavorPrefix) }

// Count is the amount in cores, bytes or devices.
func (a Amount) Count() float64 { return float64(a.Value) / float64(Unit(a.Name)) }

// NamesClass reports whether any amount is that of a DeviceClass.
func (l List) NamesClass() bool {
	return slices.ContainsFunc(l, func(a Amount) bool { return IsClass(a.Name) })
}
