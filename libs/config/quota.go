package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// vcore is YuniKorn's name for CPU. Either name may be written anywhere.
const vcore = "vcore"

// quota holds amounts under YuniKorn's names, with vcore in millicores.
type quota map[string]int64

var (
	yunikornQuantity = regexp.MustCompile(`^(\d+)\s*([mkMGTPE]|[KMGTPE]i)?$`)
	multipliers      = map[string]int64{
		"": 1, "m": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
	}
)

func parseYunikornQuantity(name, text string) (value int64, hasUnit, ok bool) {
	parts := yunikornQuantity.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || parts[2] == "m" && name != vcore {
		return 0, false, false
	}
	value, err := strconv.ParseInt(parts[1], 10, 64)
	value = cappedProduct(value, multipliers[parts[2]])
	if name == vcore && parts[2] != "m" {
		value = cappedProduct(value, 1000)
	}
	return value, parts[2] != "", err == nil
}

func cappedProduct(a, b int64) int64 {
	if a > resources.MaxValue/b {
		return resources.MaxValue
	}
	return a * b
}

func (d *decoder) readQuota(node *yaml.Node, into *quota, f field) {
	*into = quota{}
	bare := quota{}
	for _, pair := range d.entries(node, f) {
		name, at := pair.key.Value, positionOf(pair.key)
		if !d.expect(pair.value, yaml.ScalarNode, field{key: Quote(name)}, "a quantity") {
			continue
		}
		if name == resources.CPU {
			name = vcore
		}
		value, hasUnit, ok := parseYunikornQuantity(name, pair.value.Value)
		if !ok {
			d.errorAt(positionOf(pair.value), "%s cannot be %s", Quote(pair.key.Value), Quote(pair.value.Value)).fix("%s", quantityFix(name))
			continue
		}
		d.checkQuotaName(at, name)
		if other, both := (*into)[name]; both && other != value {
			d.reportBothNames(at)
			value = min(value, other)
		}
		(*into)[name] = value
		d.origins[entry{into, name}] = origin{position: at}
		if !hasUnit {
			bare[name] = value
		}
	}
	d.checkOldUnits(into, bare)
}

func quantityFix(name string) string {
	if name == vcore {
		return "write whole cores or millicores, such as 2 or 1500m"
	}
	return "write a whole number, with k M G T P E or Ki Mi Gi Ti Pi Ei after it if need be, such as 1536Mi"
}

func (d *decoder) checkQuotaName(at position, name string) {
	if name == vcore || isResourceName(name) {
		return
	}
	problem := d.mistakeAt(at, "no pod can request %s", Quote(name))
	if meant := Closest(name, append([]string{vcore}, standardResources...)); meant != "" && !strings.EqualFold(name, "gpu") {
		problem.fix("did you mean %q?", meant)
	} else {
		problem.fix("name cpu, memory, pods, ephemeral-storage or a resource such as nvidia.com/gpu")
	}
}

func (d *decoder) reportBothNames(at position) {
	d.mistakeAt(at, "cpu and vcore are one resource, and their amounts differ").fix("keep one")
}

// checkApplications refuses to guess at a 0, which is no limit to YuniKorn and forbids a resource here.
func (d *decoder) checkApplications(most *int64) {
	if *most == 0 && d.written(most) && d.sound(most) {
		d.mistakeAt(d.at(most), "maxapplications 0 could mean none or no limit").fix("leave it out for no limit, or limit pods to 0")
	}
}

// checkOldUnits spots files from before YuniKorn 1.0, whose bare numbers meant megabytes and millicores.
func (d *decoder) checkOldUnits(q *quota, bare quota) {
	memory, cores := bare[resources.Memory], bare[vcore]/1000
	tinyMemory := memory > 0 && memory < 64<<20
	if tinyMemory {
		d.warnAt(d.at(entry{q, resources.Memory}), "memory %d means bytes (before YuniKorn 1.0, megabytes)", memory).
			fix("add a unit, as in %dM", memory)
	}
	if cores >= 1000 && tinyMemory || cores >= 10_000 && (*q)[resources.Memory] == 0 {
		d.warnAt(d.at(entry{q, vcore}), "vcore %d means whole cores (before YuniKorn 1.0, millicores)", cores).
			fix("write %dm if millicores are meant", cores)
	}
}

// unlessAllZero is for a guarantee. One of nothing but zeros is none, and so bounds no child's.
func (q quota) unlessAllZero() quota {
	for _, value := range q {
		if value > 0 {
			return q
		}
	}
	return nil
}

// over returns the resources, of those that both name, of which q has more than bound.
func (q quota) over(bound quota) []string {
	var names []string
	shorter := q
	if len(bound) < len(q) {
		shorter = bound
	}
	for name := range shorter {
		if most, bounded := bound[name]; bounded && q[name] > most {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// show reads like "500m vcore".
func (q quota) show(name string) string {
	amount := resources.Amount{Name: name, Value: q[name]}
	if name == vcore {
		amount.Name = resources.CPU
	} else if !isResourceName(name) {
		name = Quote(name)
	}
	quantity := amount.Quantity()
	return quantity.String() + " " + name
}

func (q quota) kubernetes() resources.List { return resources.FromMap(kubernetesNames(q)) }

// kubernetesNames renames vcore to cpu.
func kubernetesNames[V any](values map[string]V) map[string]V {
	renamed := maps.Clone(values)
	if value, named := renamed[vcore]; named {
		renamed[resources.CPU] = value
		delete(renamed, vcore)
	}
	return renamed
}
