package devices

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// rates says which quota devices count toward.
type rates struct {
	rules   []config.DeviceRule
	flavors []config.Flavor
	// configured reports whether a queue or a budget names a resource, and annotated has those that a namespace has named.
	configured func(string) bool
	annotated  map[string]bool
}

func ratesOf(configured *config.Config, annotated map[string]bool) rates {
	if configured == nil {
		return rates{rules: config.WithDefaultRule(nil), configured: func(string) bool { return false }, annotated: annotated}
	}
	rules := config.WithDefaultRule(configured.Settings.Devices)
	budgeted := map[string]bool{}
	for i := range configured.Settings.Budgets {
		for resource := range configured.Settings.Budgets[i].Hours {
			budgeted[resource] = true
		}
	}
	named := func(resource string) bool { return configured.Limits(resource) || budgeted[resource] }
	return rates{rules: rules, flavors: configured.Settings.Flavors, configured: named, annotated: annotated}
}

// NoteLimits takes in the resources that a namespace's annotations name. If one is news, every pod must be counted again, after Advance.
func (r *Registry) NoteLimits(namespace *cluster.Namespace) {
	for _, amount := range queues.NamespaceResources(namespace) {
		if resources.IsDevice(amount.Name) && !r.rates.annotated[amount.Name] {
			r.rates.annotated[amount.Name], r.ratesVersion, r.staleRates = true, r.ratesVersion+1, true
		}
	}
}

// limits reports whether a queue, a budget or a namespace names a resource.
func (r *rates) limits(resource string) bool { return r.configured(resource) || r.annotated[resource] }

// bearOnRequests reports whether a rule or a flavor is about what containers request.
func (r *rates) bearOnRequests() bool {
	return len(r.flavors) > 0 || slices.ContainsFunc(r.rules, func(rule config.DeviceRule) bool { return rule.Request != "" })
}

// rate is what a whole device counts for, in thousandths of each resource.
type rate resources.List

// of goes by all the classes that a device is in, so that none is had for less through another.
// It is empty if nothing says what the device counts toward.
func (r *rates) of(d *device) rate {
	var found resources.List
	if at := slices.IndexFunc(r.rules, func(rule config.DeviceRule) bool { return d.isIn(rule.Class) && d.hasAttributes(rule.Attributes) }); at >= 0 {
		found = resources.List{{Name: r.rules[at].Resource, Value: int64(r.rules[at].Charge)}}
	} else {
		for _, c := range d.classes {
			if c.Resource != "" && (found == nil || r.limits(c.Resource)) {
				found = found.Covering(resources.List{{Name: c.Resource, Value: whole}})
			}
		}
	}
	for _, c := range d.classes {
		if r.limits(c.room) {
			found = found.Covering(resources.List{{Name: c.room, Value: whole}})
		}
	}
	return rate(found)
}

// ofClass is the most that a device of the class could count for, while none is known.
func (r *rates) ofClass(c *class) rate {
	most := resources.List(r.of(&device{classes: []*class{c}}))
	for _, rule := range r.rules {
		if rule.Class == c.Name && len(rule.Attributes) > 0 {
			most = most.Covering(resources.List{{Name: rule.Resource, Value: int64(rule.Charge)}})
		}
	}
	return rate(most)
}

// times charges so many thousandths of a device, which is claimed through a class.
func (r rate) times(thousandths int64, class string) (charges resources.List) {
	if thousandths <= 0 {
		return nil
	}
	if len(r) == 0 {
		r = rate{{Name: resources.ClassPrefix + class, Value: whole}}
	}
	for _, each := range r {
		charges = charges.Plus(chargeOf(each.Name, each.Value*min(thousandths, 1<<32)/whole))
	}
	return charges
}

// chargeOf never makes something free. What cannot be counted in parts is rounded up.
func chargeOf(name string, thousandths int64) resources.List {
	return resources.List{{Name: name, Value: max(1, (thousandths*resources.Unit(name)+whole-1)/whole)}}
}

// ofRequests returns what containers' own requests count for, on a node of those flavors.
func (r *rates) ofRequests(requests resources.List, flavors []*config.Flavor) resources.List {
	charges := requests
	for _, amount := range requests {
		var rule config.DeviceRule
		if at := slices.IndexFunc(r.rules, func(rule config.DeviceRule) bool { return rule.Request == amount.Name }); at >= 0 {
			rule = r.rules[at]
		} else if flavor := flavorOf(flavors, amount.Name); flavor != nil && flavor.Charge != whole {
			rule = config.DeviceRule{Resource: amount.Name, Charge: flavor.Charge}
		} else {
			continue
		}
		// A limit on the request's own name goes on counting its units.
		if rule.Resource == amount.Name || !r.limits(amount.Name) {
			charges = charges.Minus(resources.List{amount})
		}
		charges = charges.Plus(rate{{Name: rule.Resource, Value: int64(rule.Charge)}}.times(thousandthsOf(amount), "")).Positive()
	}
	return charges
}
