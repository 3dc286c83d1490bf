package review

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Universal reports whether every node has a resource, so that it need not be looked for.
func Universal(name string) bool {
	return name == resources.CPU || name == resources.Memory || name == resources.Pods || name == string(corev1.ResourceEphemeralStorage)
}

// ResourcesOf returns the amounts by which a pod, a node, a discovered pool or a DeviceClass shows that a resource exists.
func ResourcesOf(object any) resources.List {
	switch object := object.(type) {
	case *cluster.Pod:
		// Tidemark's own placeholders only repeat the configuration.
		if object.Buffer == "" {
			return object.Requests
		}
	case *cluster.Node:
		return object.Allocatable
	case *cluster.NodeGroup:
		return object.Capacity
	case *cluster.DeviceClass:
		names := map[string]int64{resources.ClassPrefix + object.Name: 0}
		if object.Resource != "" {
			names[object.Resource] = 0
		}
		return resources.FromValues(names)
	}
	return nil
}

// commonDevices are suggested where the cluster has nothing alike, as when a pool is scaled to zero.
var commonDevices = []string{"nvidia.com/gpu", "amd.com/gpu"}

// unknownResources does not fail, since a pool that has the resource may be scaled to zero.
func unknownResources(c *config.Config, seen []string, namespaces []*cluster.Namespace) (problems []state.Problem) {
	known := slices.Clone(seen)
	for _, pool := range c.Settings.Pools {
		for _, amount := range pool.Allocatable {
			known = append(known, amount.Name)
		}
	}
	for _, rule := range c.Settings.Devices {
		known = append(known, rule.Resource)
	}
	for _, flavor := range c.Settings.Flavors {
		known = append(known, flavor.Resource, flavor.QuotaName())
	}
	if slices.Contains(known, resources.ClassPrefix+config.DefaultDeviceRule.Class) {
		known = append(known, config.DefaultDeviceRule.Resource)
	}
	slices.Sort(known)
	named := namedResources(c, namespaces)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if _, found := slices.BinarySearch(known, name); found || Universal(name) {
			continue
		}
		fix := "correct the name or, if its pool has no node now, give it in that pool's allocatable"
		if resources.IsFlavor(name) {
			fix = "correct the name, or add the flavor to " + config.SettingsFile
		}
		if meant := wording.Closest(name, slices.Concat(known, commonDevices)); meant != "" && meant != name {
			fix = "did you mean " + meant + "?"
		}
		problems = append(problems, state.Problem{
			Code: state.ProblemUnknownResource, Fix: fix,
			Message: fmt.Sprintf("In %s names the resource %s, which no node, pool or pod has", named[name], wording.Quote(name)),
		})
		if len(problems) > maxOfAKind {
			break
		}
	}
	return problems
}

// namedResources gives the first place that names each resource, such as "queues.yaml, the queue root.a".
func namedResources(c *config.Config, namespaces []*cluster.Namespace) map[string]string {
	places := map[string]string{}
	note := func(place string, lists ...resources.List) {
		for _, amount := range slices.Concat(lists...) {
			if places[amount.Name] == "" {
				places[amount.Name] = place
			}
		}
	}
	var visit func(*config.Queue)
	visit = func(queue *config.Queue) {
		place := config.QueuesFile + ", the queue " + queue.Path
		if queue.FromObject {
			place = "the cluster, the Queue of " + queue.Path
		}
		note(place, queue.Max, queue.Guaranteed)
		if queue.Template != nil {
			note(place, queue.Template.Max, queue.Template.Guaranteed)
		}
		for _, limit := range queue.Limits {
			note(place, limit.Max)
		}
		for _, child := range queue.Children {
			visit(child)
		}
	}
	visit(c.Partition.Root)
	for name := range c.Partition.ResourceWeights {
		note(config.QueuesFile+", resourceweights", resources.List{{Name: name}})
	}
	for _, buffer := range c.Settings.Buffers {
		note(config.SettingsFile+", the buffer "+buffer.Name, buffer.Requests)
	}
	for _, budget := range c.Settings.Budgets {
		for name := range budget.Hours {
			note(config.SettingsFile+", the budget "+budget.Name, resources.List{{Name: name}})
		}
	}
	for _, namespace := range namespaces {
		note("the namespace "+namespace.Name+", a quota annotation", queues.NamespaceResources(namespace))
	}
	return places
}
