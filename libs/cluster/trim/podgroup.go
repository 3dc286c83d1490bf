package trim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// PodGroupAPI is a resource whose objects declare gangs. A cluster may lack it.
type PodGroupAPI struct {
	Form cluster.GangForm
	// Versions is in order of preference.
	Versions []string
	read     func(*unstructured.Unstructured, *cluster.GangSpec) error
	// status is nil for an API whose statuses Tidemark never writes.
	status func(*unstructured.Unstructured) *cluster.PodGroupStatus
}

// The APIs of PodGroups.
var (
	KubernetesPodGroups   = PodGroupAPI{cluster.FormKubernetes, []string{"v1beta1", "v1alpha3", "v1alpha2"}, readKubernetesGroup, kubernetesStatus}
	CoschedulingPodGroups = PodGroupAPI{cluster.FormCoscheduling, []string{"v1alpha1"}, readMinimum, nil}
	VolcanoPodGroups      = PodGroupAPI{cluster.FormVolcano, []string{"v1beta1"}, readVolcanoGroup, volcanoStatus}
	KAIPodGroups          = PodGroupAPI{cluster.FormKAI, []string{"v2alpha2"}, readKAIGroup, nil}
)

// Resource names the API's PodGroups.
func (api PodGroupAPI) Resource() schema.GroupResource {
	return schema.GroupResource{Group: string(api.Form), Resource: "podgroups"}
}

// Trim reads a PodGroup. One that asks for no member is ordinary pods.
func (api PodGroupAPI) Trim(object *unstructured.Unstructured) *cluster.PodGroup {
	group := &cluster.PodGroup{
		GangID: cluster.GangID{Namespace: object.GetNamespace(), Form: api.Form, Name: object.GetName()},
		UID:    string(object.GetUID()), Created: object.GetCreationTimestamp().UTC(),
	}
	if err := api.read(object, &group.Spec); err != nil {
		group.Spec = malformed(fmt.Errorf("in the PodGroup, %w", err))
	} else if group.Spec.Size == 0 && group.Spec.Roles == nil {
		group.Spec.Size = 1
	}
	if api.status != nil {
		group.Status = api.status(object)
	}
	return group
}

func readSize(object *unstructured.Unstructured, path string, into *int) error {
	if err := readField(object, path, into); err != nil {
		return err
	}
	if *into < 0 || *into > cluster.MaxGangSize {
		return fmt.Errorf("%s is %d, which is not a number from 0 to %d", path, *into, cluster.MaxGangSize)
	}
	return nil
}

// readMinimum reads what the coscheduling plugin and Volcano have in common.
func readMinimum(object *unstructured.Unstructured, spec *cluster.GangSpec) (err error) {
	var values map[string]json.RawMessage
	if err := cmp.Or(readSize(object, "spec.minMember", &spec.Size), readField(object, "spec.minResources", &values)); err != nil {
		return err
	}
	if spec.Resources, err = minimumRequests(values); err != nil {
		return fmt.Errorf("spec.minResources %w", err)
	}
	return nil
}

// minimumRequests keeps what pods request. Volcano's controllers write a ResourceQuota's usage, which also
// counts pods and limits, and has each request a second time under a prefix.
func minimumRequests(values map[string]json.RawMessage) (resources.List, error) {
	if len(values) > 3*maxExtendedResources {
		return nil, fmt.Errorf("has more than %d entries", 3*maxExtendedResources)
	}
	quantities, err := parseQuantities(values)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	requests := map[string]int64{}
	for _, key := range slices.Sorted(maps.Keys(quantities)) {
		name := strings.TrimPrefix(string(key), corev1.DefaultResourceRequestsPrefix)
		switch {
		case name == resources.Pods || strings.HasPrefix(name, "count/") || strings.HasPrefix(name, "limits."):
		case !slices.Contains(basicResources, name) && !strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) && !strings.Contains(name, "/"):
			return nil, fmt.Errorf("has %q, which no pod can request", key)
		default:
			// It is summed like one pod's request, so it has that cap. A larger gang's members speak for the rest.
			if value := resources.FromKubernetes(corev1.ResourceList{corev1.ResourceName(name): quantities[key]})[0].Value; value > 0 {
				requests[name] = max(requests[name], min(value, resources.MaxRequest))
			}
		}
	}
	return resources.FromValues(requests), nil
}

func readKubernetesGroup(object *unstructured.Unstructured, spec *cluster.GangSpec) (err error) {
	var parent string
	var basic *struct{}
	var topology []struct{ Key string }
	if err := cmp.Or(
		readField(object, "spec.parentCompositePodGroupName", &parent),
		readField(object, "spec.schedulingPolicy.basic", &basic),
		readSize(object, "spec.schedulingPolicy.gang.minCount", &spec.Size),
		readField(object, "spec.schedulingConstraints.topology", &topology),
	); err != nil {
		return err
	}
	switch {
	case parent != "":
		return errors.New("spec.parentCompositePodGroupName makes it part of a composite group, which Tidemark cannot start as one")
	case basic == nil && spec.Size == 0:
		return errors.New("spec.schedulingPolicy is neither basic nor a gang with a minCount")
	case len(topology) > 1:
		return errors.New("spec.schedulingConstraints.topology has several keys, and Tidemark keeps a gang to one")
	case len(topology) == 1:
		spec.Topology, err = parseLevel("spec.schedulingConstraints.topology", topology[0].Key)
	}
	return err
}

// networkTopology is Volcano's. Its tiers are those of HyperNode objects, which Tidemark does not read.
type networkTopology struct{ Mode string }

func (t *networkTopology) isHard() bool { return t != nil && t.Mode != "soft" }

func readVolcanoGroup(object *unstructured.Unstructured, spec *cluster.GangSpec) error {
	const instead = " is hard, and Tidemark reads no HyperNode: give the pods the annotation " + cluster.GangTopologyAnnotation + " instead"
	var tasks map[string]int32
	var topology *networkTopology
	var policies []struct {
		NetworkTopology            *networkTopology
		SubGroupSize, MinSubGroups int32
	}
	if err := cmp.Or(readMinimum(object, spec), readField(object, "spec.minTaskMember", &tasks),
		readField(object, "spec.networkTopology", &topology), readField(object, "spec.subGroupPolicy", &policies)); err != nil {
		return err
	}
	if topology.isHard() {
		return errors.New("spec.networkTopology" + instead)
	}
	var roles []cluster.GangRole
	var inTasks, inSubGroups int64
	for name, size := range tasks {
		roles, inTasks = append(roles, cluster.GangRole{Name: name, Size: int(size)}), inTasks+int64(size)
	}
	for _, policy := range policies {
		if policy.NetworkTopology.isHard() {
			return errors.New("a networkTopology of spec.subGroupPolicy" + instead)
		}
		if inSubGroups += int64(max(policy.SubGroupSize, 1)) * int64(max(policy.MinSubGroups, 0)); inSubGroups > cluster.MaxGangSize {
			return fmt.Errorf("spec.subGroupPolicy asks for more than %d members", cluster.MaxGangSize)
		}
	}
	// A Job lists all of each task's replicas, and Volcano heeds them only if they are within minMember.
	var err error
	if inTasks <= int64(spec.Size) {
		spec.Roles, err = soundRoles("spec.minTaskMember", roles)
	}
	spec.Size = max(spec.Size, int(inSubGroups))
	return err
}

// kaiGroup is the spec of a KAI PodGroup, or one of its subgroups.
type kaiGroup struct {
	Name, Parent       string
	MinMember          int
	MinSubGroup        *int
	TopologyConstraint struct{ RequiredTopologyLevel, PreferredTopologyLevel string }
	SubGroups          []kaiGroup
}

func readKAIGroup(object *unstructured.Unstructured, spec *cluster.GangSpec) (err error) {
	var root kaiGroup
	if err := cmp.Or(readSize(object, "spec.minMember", &spec.Size), readField(object, "spec", &root)); err != nil {
		return err
	}
	if level := root.TopologyConstraint.RequiredTopologyLevel; level != "" {
		if spec.Topology, err = parseLevel("spec.topologyConstraint.requiredTopologyLevel", level); err != nil {
			return err
		}
	}
	if level := root.TopologyConstraint.PreferredTopologyLevel; level != "" {
		if spec.Preferred, err = parseLevels("spec.topologyConstraint.preferredTopologyLevel", level); err != nil {
			return err
		}
	}
	children := map[string]int{}
	for _, group := range root.SubGroups {
		children[group.Parent]++
	}
	const someOf = "lets any few of several subgroups start, and Tidemark can only start them all"
	if root.MinSubGroup != nil && *root.MinSubGroup < children[""] {
		return errors.New("spec.minSubGroup " + someOf)
	}
	var roles []cluster.GangRole
	for _, group := range root.SubGroups {
		switch {
		case group.TopologyConstraint.RequiredTopologyLevel != "" && group.TopologyConstraint.RequiredTopologyLevel != spec.Topology:
			return fmt.Errorf("%.40q of spec.subGroups requires a domain of its own, and Tidemark keeps only a whole gang in one", group.Name)
		case group.MinSubGroup != nil && *group.MinSubGroup < children[group.Name]:
			return fmt.Errorf("the minSubGroup of %.40q %s", group.Name, someOf)
		case group.Name == "" || children[group.Name] == 0:
			roles = append(roles, cluster.GangRole{Name: group.Name, Size: group.MinMember})
		case group.MinMember > 0 && group.MinMember < children[group.Name]:
			// Before there was minSubGroup, a parent's minMember counted its children.
			return fmt.Errorf("the minMember of %.40q %s", group.Name, someOf)
		}
	}
	spec.Roles, err = soundRoles("spec.subGroups", roles)
	return err
}
