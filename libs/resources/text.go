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

// Describe names a resource within a sentence, as after "short of".
func Describe(name string) string {
	if model, is := strings.CutPrefix(name, FlavorPrefix); is {
		return "the model " + model + " (" + name + ")"
	}
	if class, is := strings.CutPrefix(name, ClassPrefix); is {
		return "devices of the class " + class
	}
	return name
}

// Summary is for a table of what is used or asked for. It leaves out the count of pods, and sets the models
// apart, since they repeat other amounts: "8 cpu, 3 nvidia.com/gpu (by model: 2 a100, 1 t4)".
func (l List) Summary() string {
	var plain, models []string
	for _, amount := range l {
		if model, is := strings.CutPrefix(amount.Name, FlavorPrefix); is {
			models = append(models, amount.Figure()+" "+model)
		} else if amount.Name != Pods {
			plain = append(plain, amount.String())
		}
	}
	if len(models) == 0 {
		return strings.Join(plain, ", ")
	}
	return strings.TrimSpace(strings.Join(plain, ", ") + " (by model: " + strings.Join(models, ", ") + ")")
}
