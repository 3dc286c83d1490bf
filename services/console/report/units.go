package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const secondsPerHour = 3600

// rank orders resources by how much a reader cares. A table that is not wide stops after memory.
type rank int

const (
	accelerators rank = iota
	cores
	memory
	models
	lesser
)

// unit is how a resource is shown. No two resources are ever added up: a model repeats its GPUs, and a slice is not a card.
type unit struct {
	resource string
	rank     rank
	// noun is what there are hours of, and size how many cores, bytes or devices that is.
	noun string
	size float64
}

func unitOf(resource string) unit {
	switch {
	case resource == resources.CPU:
		return unit{resource, cores, "core", 1}
	case resource == resources.Memory:
		return unit{resource, memory, "GiB", 1 << 30}
	case resource == resources.Pods:
		return unit{resource, lesser, "pod", 1}
	case resource == "ephemeral-storage" || strings.HasPrefix(resource, "hugepages-"):
		return unit{resource, lesser, resource + " GiB", 1 << 30}
	case resources.IsFlavor(resource):
		return unit{resource, models, "model " + strings.TrimPrefix(resource, resources.FlavorPrefix), 1}
	case resources.IsAccelerator(resource):
		return unit{resource, accelerators, strings.TrimPrefix(resource, resources.ClassPrefix), 1}
	}
	return unit{resource, lesser, strings.TrimPrefix(resource, resources.ClassPrefix), 1}
}

// plainly calls a vendor's GPUs just that.
func (u unit) plainly() unit {
	if u.rank == accelerators && strings.HasSuffix(u.resource, "/gpu") {
		u.noun = "GPU"
	}
	return u
}

// hasOwnName reports whether the noun is a name such as amd.com/gpu, which takes no ending.
func (u unit) hasOwnName() bool { return strings.ContainsAny(u.noun, "./") || u.rank == models }

func (u unit) title() string {
	if u.hasOwnName() {
		return u.noun + " hours"
	}
	return u.noun + "-hours"
}

func (u unit) plural() string {
	if u.hasOwnName() {
		return u.noun
	}
	return u.noun + "s"
}

func (u unit) hours(seconds api.Seconds) float64 {
	return seconds[u.resource] / u.size / secondsPerHour
}

// unitsOf returns those of a report's resources, in order. The first is the accelerator that was used most, or else the cores.
func unitsOf(r *api.Report) (units []unit) {
	seconds := api.Seconds{resources.CPU: 0, resources.Memory: 0}
	if r.Sum != nil {
		maps.Copy(seconds, r.Sum.LostSeconds)
		maps.Copy(seconds, r.Sum.ResourceSeconds)
	}
	for at := range r.Overhead {
		for resource := range r.Overhead[at].ResourceSeconds {
			seconds[resource] += 0
		}
	}
	gpus := 0
	for resource := range seconds {
		u := unitOf(resource)
		if units = append(units, u); u.plainly() != u {
			gpus++
		}
	}
	slices.SortFunc(units, func(a, b unit) int {
		if a.rank == accelerators && b.rank == accelerators && seconds[a.resource] != seconds[b.resource] {
			return cmp.Compare(seconds[b.resource], seconds[a.resource])
		}
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.resource, b.resource))
	})
	for at := range units {
		if gpus == 1 {
			units[at] = units[at].plainly()
		}
	}
	return units
}

func upTo(last rank, units []unit) []unit {
	return slices.DeleteFunc(slices.Clone(units), func(u unit) bool { return u.rank > last })
}

// decimalsFor suits figures up to a size, so that the first minutes of a ledger show too.
func decimalsFor(largest float64) int {
	switch {
	case largest >= 10_000:
		return 0
	case largest >= 100:
		return 1
	case largest >= 1:
		return 2
	}
	return 4
}

// rounded never shows as zero what is not.
func rounded(value float64, decimals int) string {
	least := math.Pow10(-decimals)
	switch {
	case value == 0:
		return "0"
	case value > 0 && value < least/2:
		return "<" + decimal(least, decimals)
	}
	return decimal(value, decimals)
}

func decimal(value float64, decimals int) string {
	return grouped(strconv.FormatFloat(value, 'f', decimals, 64))
}

// grouped puts commas between a number's thousands.
func grouped(number string) string {
	whole, _, _ := strings.Cut(number, ".")
	for at := len(whole) - 3; at > 0 && number[at-1] != '-'; at -= 3 {
		number = number[:at] + "," + number[at:]
	}
	return number
}

// exact is for programs and spreadsheets. It has no exponent.
func exact(value float64) string { return strconv.FormatFloat(math.Round(value*1e6)/1e6, 'f', -1, 64) }
