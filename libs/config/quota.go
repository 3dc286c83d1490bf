package config

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// vcore is YuniKorn's name for CPU. Either name may be written anywhere.
const vcore = "vcore"

// quota holds amounts under YuniKorn's names, each as a resources.Amount's Value.
type quota map[string]int64

var (
	yunikornQuantity = regexp.MustCompile(`^(\d+)\s*([mkMGTPE]|[KMGTPE]i)?$`)
	multipliers      = map[string]int64{
		"": 1, "m": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
	}
)

func parseYunikornQuantity(name, text string) (value int64, hasUnit, ok bool) {
	if thousandths, isNumber := parseThousandths(text); isNumber && hasParts(name) {
		return thousandths, false, true
	}
	parts := yunikornQuantity.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || parts[2] == "m" && name != vcore {
		return 0, false, false
	}
	value, err := strconv.ParseInt(parts[1], 10, 64)
	value = cappedProduct(value, multipliers[parts[2]])
	if (name == vcore || hasParts(name)) && parts[2] != "m" {
		value = cappedProduct(value, resources.Thousandths)
	}
	return value, parts[2] != "", err == nil
}

func cappedProduct(a, b int64) int64 {
	if a > resources.MaxValue/b {
		return resources.MaxValue
	}
	return a * b
}

func (d *decoder) readQuota(node *yaml.Node, into *quota, f yamlfile.Field) {
	*into = quota{}
	bare := quota{}
	for _, pair := range d.resourceEntries(node, f) {
		name, at := pair.Key.Value, yamlfile.PositionOf(pair.Key)
		if !d.Expect(pair.Value, yaml.ScalarNode, yamlfile.Field{Key: wording.Quote(name)}, "a quantity") {
			continue
		}
		if name == resources.CPU {
			name = vcore
		}
		value, hasUnit, ok := parseYunikornQuantity(name, pair.Value.Value)
		if !ok {
			d.ErrorAt(yamlfile.PositionOf(pair.Value), "%s cannot be %s", wording.Quote(pair.Key.Value), wording.Quote(pair.Value.Value)).Advise("%s", quantityFix(name))
			continue
		}
		d.checkQuotaName(at, name)
		if other, both := (*into)[name]; both && other != value {
			d.reportBothNames(at)
			value = min(value, other)
		}
		(*into)[name] = value
		d.NoteEntry(into, name, at)
		if !hasUnit {
			bare[name] = value
		}
	}
	d.checkMissingUnits(into, bare)
}

func quantityFix(name string) string {
	if name == vcore {
		return "write whole cores or millicores, such as 2 or 1500m"
	}
	if hasParts(name) {
		return "write a number with at most three decimals, such as 2 or 0.25, or a fraction such as 1/7"
	}
	return "write a whole number, with k M G T P E or Ki Mi Gi Ti Pi Ei after it if need be, such as 1536Mi"
}

func (d *decoder) checkQuotaName(at yamlfile.Position, name string) {
	if name == vcore || isResourceName(name) {
		return
	}
	problem := d.MistakeAt(at, "no pod can request %s", wording.Quote(name))
	if meant := wording.Closest(name, append([]string{vcore}, standardResources...)); meant != "" && !strings.EqualFold(name, "gpu") {
		problem.Advise("did you mean %q?", meant)
	} else {
		problem.Advise("name cpu, memory, pods, ephemeral-storage or a resource such as nvidia.com/gpu")
	}
}

func (d *decoder) reportBothNames(at yamlfile.Position) {
	d.MistakeAt(at, "cpu and vcore are one resource, and their amounts differ").Advise("keep one")
}

// checkApplications refuses to guess at a 0, which is no limit to YuniKorn and forbids a resource here.
func (d *decoder) checkApplications(most *int64) {
	if *most == 0 && d.Written(most) && d.Sound(most) {
		d.MistakeAt(d.At(most), "maxapplications 0 could mean none or no limit").Advise("leave it out for no limit, or limit pods to 0")
	}
}

// checkMissingUnits spots bare numbers that only make sense as megabytes and millicores.
func (d *decoder) checkMissingUnits(q *quota, bare quota) {
	memory, cores := bare[resources.Memory], bare[vcore]/1000
	tinyMemory := memory > 0 && memory < 64<<20
	if tinyMemory {
		d.WarnAt(d.AtEntry(q, resources.Memory), "memory %d means bytes", memory).
			Advise("add a unit, as in %dM", memory)
	}
	if cores >= 1000 && tinyMemory || cores >= 10_000 && (*q)[resources.Memory] == 0 {
		d.WarnAt(d.AtEntry(q, vcore), "vcore %d means whole cores", cores).
			Advise("write %dm if millicores are meant", cores)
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
		name = wording.Quote(name)
	}
	return amount.Figure() + " " + name
}

func (q quota) kubernetes() resources.List { return resources.FromValues(kubernetesNames(q)) }

// kubernetesNames renames vcore to cpu.
func kubernetesNames[V any](values map[string]V) map[string]V {
	renamed := maps.Clone(values)
	if value, named := renamed[vcore]; named {
		renamed[resources.CPU] = value
		delete(renamed, vcore)
	}
	return renamed
}
