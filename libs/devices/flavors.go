package devices

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark-dev/tidemark/libs/budgets"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Model is the flavor that a pending pod is meant for.
type Model string

// A pod that is meant for AnyModel is charged for none until it has a node. NoModel is the nodes that are of no flavor.
const (
	AnyModel Model = ""
	NoModel  Model = "-"
)

// Resource is the one under which queues limit the model.
func (m Model) Resource() string { return resources.FlavorPrefix + string(m) }

// ModelIn returns the model that some charges are for, or AnyModel.
func ModelIn(charges resources.List) Model {
	for _, amount := range charges {
		if name, is := strings.CutPrefix(amount.Name, resources.FlavorPrefix); is {
			return Model(name)
		}
	}
	return AnyModel
}

// flavorsOf returns those of the resources that are charged, in the operator's order.
func (r *rates) flavorsOf(charges resources.List) (flavors []*config.Flavor) {
	for i := range r.flavors {
		if charges.Get(r.flavors[i].Resource) > 0 {
			flavors = append(flavors, &r.flavors[i])
		}
	}
	return flavors
}

// flavorsFor returns the node's flavor of each resource. Without a node it returns the model's, and those that
// a node of that model could have for the pod's other resources.
func (r *rates) flavorsFor(charges resources.List, node *cluster.Node, model Model) (found []*config.Flavor) {
	for _, flavor := range r.flavorsOf(charges) {
		var has bool
		switch {
		case node != nil:
			has = node.HasLabels(flavor.NodeSelector) && flavorOf(found, flavor.Resource) == nil
		case found == nil:
			has = flavor.Name == string(model)
		default:
			has = flavor.Resource != found[0].Resource && !labels.Conflicts(flavor.NodeSelector, found[0].NodeSelector)
		}
		if has {
			found = append(found, flavor)
		}
	}
	return found
}

func flavorOf(flavors []*config.Flavor, resource string) *config.Flavor {
	for _, flavor := range flavors {
		if flavor.Resource == resource {
			return flavor
		}
	}
	return nil
}

func withFlavors(charges resources.List, flavors []*config.Flavor) resources.List {
	for _, flavor := range flavors {
		used := resources.Amount{Name: flavor.Resource, Value: charges.Get(flavor.Resource)}
		charges = charges.Plus(amountOf(flavor.QuotaName(), thousandthsOf(used)))
	}
	return charges
}

// Models returns those that a pod could be meant for, in the operator's order, or nil if no flavor bears on it.
func (r *Registry) Models(pod *cluster.Pod) (models []Model) {
	for _, flavor := range r.rates.flavorsOf(pod.Charges()) {
		models = append(models, Model(flavor.Name))
	}
	if len(models) > 0 {
		models = append(models, NoModel)
	}
	return models
}

// ModelsFor is Models, or nil if the model makes no difference to the pod's quota and to what its budgets admit.
func (r *Registry) ModelsFor(pod *cluster.Pod, book *quota.Book, spent budgets.Spent) []Model {
	models := r.Models(pod)
	if !slices.ContainsFunc(models, func(m Model) bool {
		return book.Names(m.Resource()) || len(book.Meters) > 0 && r.chargesParts(m) || spent.Names(budgets.AccountFor(pod, book.Account), m.Resource())
	}) {
		return nil
	}
	return models
}

// Confine returns the pod with constraints that keep it to the nodes of a model. A node is of the first flavor that fits it.
func (r *Registry) Confine(pod *cluster.Pod, model Model) *cluster.Pod {
	if model == AnyModel {
		return pod
	}
	confined := *pod
	confined.Constraints = new(*cmp.Or(pod.Constraints, &cluster.Constraints{}))
	for _, flavor := range r.rates.flavorsOf(pod.Charges()) {
		if flavor.Name != string(model) {
			confined.Constraints.Outside = append(slices.Clip(confined.Constraints.Outside), flavor.NodeSelector)
			continue
		}
		for key, value := range flavor.NodeSelector {
			confined.Constraints = confined.Constraints.Within(key, value)
		}
		break
	}
	return &confined
}

// chargesParts reports whether what the model's nodes advertise is charged otherwise than one for one.
func (r *Registry) chargesParts(model Model) bool {
	return slices.ContainsFunc(r.rates.flavors, func(f config.Flavor) bool { return f.Name == string(model) && f.Charge != whole })
}
