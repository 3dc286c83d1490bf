package resources

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Quantity is the amount as Kubernetes writes it.
func (a Amount) Quantity() resource.Quantity {
	unit := Unit(a.Name)
	switch whole := a.Value / unit; {
	case a.Name == CPU || a.Value%unit != 0:
		return *resource.NewMilliQuantity(a.Value, resource.DecimalSI)
	case whole%(1<<20) == 0:
		return *resource.NewQuantity(whole, resource.BinarySI)
	default:
		return *resource.NewQuantity(whole, resource.DecimalSI)
	}
}

// Figure is the amount without its name: "500m" of CPU, "4Gi" of memory, "0.25" of a GPU.
func (a Amount) Figure() string {
	if a.Value%publicUnit(a.Name) != 0 {
		return string(a.AppendJSON(nil))
	}
	quantity := a.Quantity()
	return quantity.String()
}

// String reads like "500m cpu", "0.25 nvidia.com/gpu" or, for a class, "2 gpu.nvidia.com devices".
func (a Amount) String() string {
	class, isClass := strings.CutPrefix(a.Name, ClassPrefix)
	switch {
	case !isClass:
		return a.Figure() + " " + a.Name
	case a.Value == Thousandths:
		return "1 " + class + " device"
	default:
		return a.Figure() + " " + class + " devices"
	}
}

// String reads like "2 cpu, 4Gi memory".
func (l List) String() string {
	parts := make([]string, len(l))
	for i, amount := range l {
		parts[i] = amount.String()
	}
	return strings.Join(parts, ", ")
}
