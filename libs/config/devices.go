package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// DefaultDeviceRule follows the operator's. Before extended resources, nothing in NVIDIA's class says that it is of GPUs.
var DefaultDeviceRule = DeviceRule{Class: "gpu.nvidia.com", Resource: cluster.DefaultGPU, Charge: resources.Thousandths}

// WithDefaultRule returns the rules in force, given the operator's.
func WithDefaultRule(rules []DeviceRule) []DeviceRule {
	return append(slices.Clip(rules), DefaultDeviceRule)
}

// DeviceRule says which quota a device counts toward.
type DeviceRule struct {
	Class      string            `key:"class" is:"objectName" doc:"A DeviceClass. The rule holds for its devices, through whichever class they are claimed."`
	Attributes map[string]string `key:"attributes" doc:"Narrows the class to the devices with these attributes, such as a MIG profile."`
	Request    string            `key:"request" is:"extendedResource" doc:"An extended resource that a device plugin offers, in place of a class."`
	Resource   string            `key:"resource" required:"true" is:"extendedResource" doc:"The resource that queues limit."`
	Charge     Fraction          `key:"charge" default:"1" doc:"How much of the resource one device counts for."`
}

// Flavor is one model of a resource.
type Flavor struct {
	Name         string            `key:"name" required:"true" is:"flavorName" doc:"Queues limit the model as flavor.tidemark.dev/NAME."`
	Resource     string            `key:"resource" required:"true" is:"extendedResource" doc:"The resource that it is a model of."`
	NodeSelector map[string]string `key:"nodeSelector" required:"true" is:"labelValue" doc:"The labels of the nodes that have the model."`
	Charge       Fraction          `key:"charge" default:"1" doc:"How much one unit that such a node advertises counts for, as where it is a time slice."`
}

// QuotaName is the resource by which queues limit the model.
func (f *Flavor) QuotaName() string { return resources.FlavorPrefix + f.Name }

func isExtendedResource(name string) bool {
	return isResourceName(name) && resources.IsDevice(name) && !resources.IsFlavor(name)
}

func isFlavorName(name string) bool { return isResourceName(resources.FlavorPrefix + name) }

func (r *DeviceRule) check(d *decoder) {
	switch {
	case !d.Sound(r):
	case r.Class == "" && r.Request == "":
		d.ErrorAt(d.At(r), "the rule names no devices").Advise("add class, or request for a device plugin's resource")
	case r.Class != "" && r.Request != "":
		d.ErrorAt(d.At(&r.Request), "a rule takes only one of class and request").Advise("write a rule for each")
	case r.Class == "" && len(r.Attributes) > 0:
		d.ErrorAt(d.At(&r.Attributes), "attributes need a class, since a device plugin publishes none").Advise("remove them, or name a class")
	default:
		d.checkCharge(&r.Charge, r.Resource)
	}
}

func (f *Flavor) check(d *decoder) {
	if !d.Sound(f) {
		return
	}
	if len(f.NodeSelector) == 0 {
		d.ErrorAt(d.At(&f.NodeSelector), "flavor %s has an empty nodeSelector, so every node would have that model", wording.Quote(f.Name)).
			Advise("give a label of its nodes, such as nvidia.com/gpu.product")
	}
	d.checkCharge(&f.Charge, f.Resource)
}

func (d *decoder) checkCharge(charge *Fraction, resource string) {
	if *charge%resources.Thousandths != 0 && !hasParts(resource) {
		d.ErrorAt(d.At(charge), "%s is counted in whole units, so a charge cannot be a part of one", wording.Quote(resource)).
			Advise("write a whole number, or count toward a resource whose name ends in /gpu")
	}
}

func checkFlavors(d *decoder, flavors []Flavor) {
	seen := names{}
	for i := range flavors {
		flavor := &flavors[i]
		seen.checkUnique(d, "flavor", &flavor.Name)
		at := slices.IndexFunc(flavors[:i], func(earlier Flavor) bool {
			return earlier.Resource == flavor.Resource && len(earlier.NodeSelector) > 0 && (&cluster.Node{Labels: flavor.NodeSelector}).HasLabels(earlier.NodeSelector)
		})
		if at >= 0 && d.Sound(flavor, &flavors[at]) {
			d.WarnAt(d.At(flavor), "no node has the flavor %s, because %s comes first and matches all of its nodes", wording.Quote(flavor.Name), wording.Quote(flavors[at].Name)).
				Advise("put the narrower one first, or remove one")
		}
	}
}

// checkFlavorNames warns of limits and guarantees that name a flavor which is not defined.
func checkFlavorNames(d *decoder, root *queueSpec, flavors []Flavor) {
	defined := make([]string, len(flavors))
	for i := range flavors {
		defined[i] = flavors[i].Name
	}
	root.eachQuota(func(amounts *quota) {
		for _, name := range slices.Sorted(maps.Keys(*amounts)) {
			if flavor, isFlavor := strings.CutPrefix(name, resources.FlavorPrefix); isFlavor && !slices.Contains(defined, flavor) {
				fix := "add it to flavors"
				if meant := wording.Closest(flavor, defined); meant != "" {
					fix = "did you mean " + resources.FlavorPrefix + meant + "?"
				}
				d.WarnAt(d.AtEntry(amounts, name), "%s has no flavor %s, so no pod counts toward this", SettingsFile, wording.Quote(flavor)).Advise("%s", fix)
			}
		}
	})
}
