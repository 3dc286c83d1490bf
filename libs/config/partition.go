package config

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Partition is the partition "default" of queues.yaml, in Kubernetes names and units.
type Partition struct {
	Root *Queue
	// Rules has at least one placement rule.
	Rules             []*Rule
	PreemptionEnabled bool
	// SpreadNodes is true only where the node sort policy "fair" is written out.
	SpreadNodes bool
	// ResourceWeights says how much each resource counts in a node's score. One that it
	// does not name counts nothing. Unless written, cpu and memory weigh 1 each.
	ResourceWeights map[string]float64
}

const defaultPartition = "default"

// The types named ...Spec are queues.yaml as written.

type queuesSpec struct {
	Partitions []partitionSpec `key:"partitions" doc:"Only the partition named default is used."`
	Checksum   string          `key:"checksum" doc:"Written by YuniKorn. It has no meaning here."`
}

type partitionSpec struct {
	Name       string         `key:"name" default:"default" doc:"The partition's name."`
	Queues     []queueSpec    `key:"queues" required:"true" doc:"The root queue, or the queues directly under it."`
	Rules      []ruleSpec     `key:"placementrules" doc:"How a pod's queue is chosen. The first rule that gives a usable queue wins."`
	Limits     []limitSpec    `key:"limits" doc:"The user and group limits of the root queue."`
	Preemption preemptionSpec `key:"preemption" doc:"Whether pods may displace others."`
	NodeSort   nodeSortSpec   `key:"nodesortpolicy" doc:"How a node is chosen among those that fit."`
	Resolver   resolverSpec   `key:"usergroupresolver" doc:"Not honoured: groups come from the pod."`

	root *queueSpec
}

type preemptionSpec struct {
	Enabled bool `key:"enabled" default:"true" doc:"Set to false to preempt nothing."`
	Quota   bool `key:"quotapreemptionenabled" default:"false" doc:"Not honoured: lowering a maximum stops no running pod."`
}

type nodeSortSpec struct {
	Type    string             `key:"type" oneOf:"binpacking fair" doc:"Fill nodes (the default) or spread pods over them."`
	Weights map[string]float64 `key:"resourceweights" doc:"How much each resource counts. If absent, vcore and memory weigh 1."`
}

type resolverSpec struct {
	Type string `key:"type" oneOf:"os ldap" doc:"Where YuniKorn would look groups up."`
}

// namesUnusedPartition looks ahead at a partition's name.
func namesUnusedPartition(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && slices.ContainsFunc(new(report).pairs(node), func(p pair) bool {
		return p.key.Value == "name" && !isNull(p.value) && p.value.Value != "" && !strings.EqualFold(p.value.Value, defaultPartition)
	})
}

func (s *queuesSpec) check(d *decoder) {
	seen, inUse := names{}, s.inUse()
	for i := range s.Partitions {
		partition := &s.Partitions[i]
		seen.checkUnique(d, "partition", &partition.Name)
		switch {
		case inUse == nil && d.sound(&partition.Name):
			d.errorAt(d.at(&s.Partitions), "no partition is named %s, the only one that is used", defaultPartition).fix("rename one")
		case partition == inUse && partition.root != nil && d.sound(partition) && !partition.root.admitsAnyone():
			d.warnAt(d.at(&partition.Queues), "no queue has a submitacl or an adminacl, so every pod is refused").
				fix(`to admit everyone, give the queue root submitacl: "*"`)
		case !strings.EqualFold(partition.Name, defaultPartition) && d.sound(&partition.Name):
			d.warnAt(d.at(&partition.Name), "partition %s is not used", Quote(partition.Name)).fix("move its queues to the partition %s", defaultPartition)
		}
	}
	if len(s.Partitions) == 0 && d.sound(s) {
		d.warnAt(d.at(s), "there are no partitions, so the file counts as empty").fix("add a partition named %s", defaultPartition)
	}
}

func (s *queuesSpec) inUse() *partitionSpec {
	for i := range s.Partitions {
		if strings.EqualFold(s.Partitions[i].Name, defaultPartition) {
			return &s.Partitions[i]
		}
	}
	return nil
}

func (p *partitionSpec) check(d *decoder) {
	if len(p.Queues) == 1 && strings.EqualFold(p.Queues[0].Name, RootQueue) {
		p.root = &p.Queues[0]
	} else {
		p.root = &queueSpec{Name: RootQueue, Queues: p.Queues}
		p.root.checkChildNames(d)
	}
	p.root.Parent = true
	for _, amounts := range []*quota{&p.root.Resources.Guaranteed, &p.root.Resources.Max} {
		if len(*amounts) > 0 {
			d.errorAt(d.at(amounts), "the root queue takes no resources").fix("set them on a queue under it")
			*amounts = nil
		}
	}
	if len(p.root.Limits) == 0 {
		p.root.Limits = p.Limits
	} else if len(p.Limits) > 0 && d.sound(&p.Limits, &p.root.Limits) && !slices.EqualFunc(p.Limits, p.root.Limits, limitSpec.equal) {
		d.errorAt(d.at(&p.Limits), "the partition's limits differ from the root queue's").fix("keep them in one place")
	}
	checkHierarchy(d, &level{queueSpec: p.root, path: RootQueue})
	if d.sound(&p.Queues) {
		leaves := map[string]bool{}
		p.root.resolve(nil).index(leaves)
		for i := range p.Rules {
			p.Rules[i].checkTarget(d, leaves, false)
		}
	}
}

func (p *preemptionSpec) check(d *decoder) {
	if p.Quota {
		d.warnAt(d.at(&p.Quota), "quotapreemptionenabled is not honoured").fix("a lowered maximum holds back new pods and stops no running one")
	}
}

func (n *nodeSortSpec) check(d *decoder) {
	for _, name := range slices.Sorted(maps.Keys(n.Weights)) {
		d.checkQuotaName(d.at(entry{&n.Weights, name}), name)
	}
	cpu, hasCPU := n.Weights[resources.CPU]
	if other, both := n.Weights[vcore]; both && hasCPU && cpu != other {
		d.reportBothNames(d.at(entry{&n.Weights, resources.CPU}))
	}
}

func (r *resolverSpec) check(d *decoder) {
	if r.Type != "" {
		d.warnAt(d.at(&r.Type), "usergroupresolver %s is not honoured", r.Type).fix("give pods their groups in the annotation tidemark.dev/groups")
	}
}

// resolve gives the partition in use or, where there is none, an unlimited queue for each namespace.
func (s *queuesSpec) resolve() Partition {
	spec := s.inUse()
	if spec == nil || spec.root == nil {
		spec = &partitionSpec{
			Rules:      []ruleSpec{{Name: Tag, Value: TagNamespace, Create: true}},
			Preemption: preemptionSpec{Enabled: true},
			root:       &queueSpec{Name: RootQueue, Parent: true, access: ACL{Everyone: true}},
		}
	}
	partition := Partition{
		Root:              spec.root.resolve(nil),
		PreemptionEnabled: spec.Preemption.Enabled,
		SpreadNodes:       spec.NodeSort.Type == "fair",
		ResourceWeights:   kubernetesNames(spec.NodeSort.Weights),
	}
	if len(partition.ResourceWeights) == 0 {
		partition.ResourceWeights = map[string]float64{resources.CPU: 1, resources.Memory: 1}
	}
	for i := range spec.Rules {
		partition.Rules = append(partition.Rules, spec.Rules[i].resolve())
	}
	if len(partition.Rules) == 0 {
		partition.Rules = []*Rule{{Kind: Provided}}
	}
	return partition
}

// mayExist returns a test of whether a path is configured, or is where a rule might create one.
func (p *Partition) mayExist() func(path string) bool {
	leaves := map[string]bool{}
	p.Root.index(leaves)
	creates := slices.ContainsFunc(p.Rules, func(rule *Rule) bool { return rule.Create })
	return func(path string) bool {
		nearest := nearestIn(leaves, path)
		return nearest == path || creates && !leaves[nearest]
	}
}

// nearestIn returns a full path itself if it is configured, else its nearest ancestor that is.
func nearestIn(leaves map[string]bool, path string) string {
	nearest := RootQueue
	for _, name := range strings.Split(path, ".")[1:] {
		if _, configured := leaves[nearest+"."+name]; !configured {
			break
		}
		nearest += "." + name
	}
	return nearest
}
