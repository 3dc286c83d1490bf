// Package resources counts CPU, memory and devices as whole numbers.
package resources

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Names of the resources that every node has. Memory is counted in bytes.
const (
	CPU    = "cpu"
	Memory = "memory"
	Pods   = "pods"
)

// MaxValue caps an amount (at 1 EiB, for memory), far above any node, so that an absurd
// one stays absurd and does not wrap around. Sums stop there too.
const MaxValue = int64(1) << 60

// MaxRequest caps what one pod counts for (at 32 TiB, for memory). The requests of 200,000 pods
// and one MaxValue then fit an int64, so sums of requests need no check.
const MaxRequest = int64(1) << 45

// Amount is a quantity of one resource. One of the resource has the Value [Unit].
type Amount struct {
	Name  string
	Value int64
}

// List holds amounts sorted by name. It is never changed in place, so it may be shared.
// An explicit zero is kept: in a limit, zero forbids a resource and absence leaves it free.
type List []Amount

// FromValues builds a list from the Value of each name.
func FromValues(values map[string]int64) List {
	if len(values) == 0 {
		return nil
	}
	list := make(List, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, Amount{name, values[name]})
	}
	return list
}

// FromKubernetes converts quantities, rounding up as the kubelet does.
func FromKubernetes(quantities corev1.ResourceList) List {
	if len(quantities) == 0 {
		return nil
	}
	list := make(List, 0, len(quantities))
	for name, quantity := range quantities {
		list = append(list, Amount{string(name), valueOf(string(name), quantity)})
	}
	slices.SortFunc(list, byName)
	return list
}

func byName(a, b Amount) int { return strings.Compare(a.Name, b.Name) }

func valueOf(name string, quantity resource.Quantity) int64 {
	scale := resource.Scale(0)
	if Unit(name) == Thousandths {
		scale = resource.Milli
	}
	if quantity.AsApproximateFloat64()*math.Pow10(-int(scale)) >= float64(MaxValue) {
		return MaxValue
	}
	return max(0, quantity.ScaledValue(scale))
}

// Kubernetes converts the list back to quantities.
func (l List) Kubernetes() corev1.ResourceList {
	quantities := make(corev1.ResourceList, len(l))
	for _, amount := range l {
		quantities[corev1.ResourceName(amount.Name)] = amount.Quantity()
	}
	return quantities
}

// Values returns the Value of each name.
func (l List) Values() map[string]int64 {
	values := make(map[string]int64, len(l))
	for _, amount := range l {
		values[amount.Name] = amount.Value
	}
	return values
}

// Lookup returns the amount of a resource and whether the list names it.
func (l List) Lookup(name string) (int64, bool) {
	if at, found := l.find(name); found {
		return l[at].Value, true
	}
	return 0, false
}

// shortList is the length up to which a scan beats a binary search.
const shortList = 16

func (l List) find(name string) (at int, found bool) {
	if len(l) > shortList {
		return slices.BinarySearchFunc(l, Amount{Name: name}, byName)
	}
	for at := range l {
		if l[at].Name == name {
			return at, true
		}
	}
	return 0, false
}

// Get returns the amount of a resource, or zero.
func (l List) Get(name string) int64 {
	value, _ := l.Lookup(name)
	return value
}

// Plus returns the sum of two lists.
func (l List) Plus(other List) List { return slices.Clone(l).accumulate(other, 1, boundedSum) }

// Minus returns the difference of two lists, which may be negative.
func (l List) Minus(other List) List { return slices.Clone(l).accumulate(other, -1, boundedSum) }

// Times returns each amount multiplied. The factor must be small, such as a count of pods.
func (l List) Times(factor int64) List {
	product := slices.Clone(l)
	for i, amount := range product {
		most := MaxValue / max(1, factor, -factor)
		product[i].Value = max(-most, min(most, amount.Value)) * factor
	}
	return product
}

// Covering returns the least list that holds both: the greater amount of each resource.
func (l List) Covering(other List) List {
	return slices.Clone(l).accumulate(other, 1, func(own Amount, value int64) int64 { return max(own.Value, value) })
}

// CappedBy returns the lesser amount of each resource, where that is above zero.
func (l List) CappedBy(other List) List { return l.Minus(l.Minus(other).Positive()).Positive() }

// Overlaid returns the list with the amounts of another in place of its own.
func (l List) Overlaid(other List) List {
	return slices.Clone(l).accumulate(other, 1, func(_ Amount, value int64) int64 { return value })
}

// Positive returns the amounts above zero.
func (l List) Positive() List {
	return slices.DeleteFunc(slices.Clone(l), func(a Amount) bool { return a.Value <= 0 })
}

func bounded(value int64) int64 { return max(-MaxValue, min(MaxValue, value)) }

func boundedSum(total Amount, delta int64) int64 { return bounded(bounded(total.Value) + delta) }

// accumulate changes the list in place, so the caller must own it.
func (l List) accumulate(other List, sign int64, sum func(total Amount, delta int64) int64) List {
	var missing List
	for _, amount := range other {
		delta := sign * bounded(amount.Value)
		if at, found := l.find(amount.Name); found {
			l[at].Value = sum(l[at], delta)
		} else {
			missing = append(missing, Amount{amount.Name, delta})
		}
	}
	return l.merge(missing)
}

// merge takes in amounts with new names. It works from the back, so that each amount moves once.
func (l List) merge(other List) List {
	rest := len(l)
	l = append(l, other...)
	for i, amount := range slices.Backward(other) {
		at, _ := slices.BinarySearchFunc(l[:rest], amount, byName)
		copy(l[at+i+1:], l[at:rest])
		l[at+i], rest = amount, at
	}
	return l
}

// FitsIn reports whether room has enough of everything that the list asks for.
func (l List) FitsIn(room List) bool {
	return !slices.ContainsFunc(l, func(a Amount) bool { return a.Value > 0 && a.Value > room.Get(a.Name) })
}

// Devices is the total of the devices, such as GPUs, in thousandths. It stops at MaxRequest, to be summed like one.
func (l List) Devices() int64 {
	return l.total(func(name string) bool { return IsDevice(name) && !IsFlavor(name) })
}

func (l List) total(counts func(name string) bool) int64 {
	var total int64
	for _, amount := range l {
		if amount.Value > 0 && counts(amount.Name) {
			total = min(MaxRequest, total+min(MaxRequest, amount.Value)*(Thousandths/Unit(amount.Name)))
		}
	}
	return total
}

// IsDevice reports whether a resource is an extended one, or stands for a DeviceClass. Not every one [IsAccelerator].
func IsDevice(name string) bool {
	return strings.Contains(name, "/") && (!strings.Contains(name, "kubernetes.io/") || IsClass(name))
}
