package config

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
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
	// does not name counts nothing. It is empty unless written.
	ResourceWeights map[string]float64

	// leaves says of each configured path whether it is a leaf.
	leaves map[string]bool
}

const defaultPartition = "default"

const admitsNobody = "no queue has a submitacl or an adminacl, so every pod is refused"

// QueuesSpec is queues.yaml as written, as are the other types named ...Spec.
type QueuesSpec struct {
	Partitions []partitionSpec `key:"partitions" doc:"Only the partition named default is used."`
	Checksum   string          `key:"checksum" doc:"Written by YuniKorn. It has no meaning here."`
}

type partitionSpec struct {
	Name       string         `key:"name" default:"default" doc:"The partition's name."`
	Queues     []queueSpec    `key:"queues" required:"true" doc:"The root queue, or the queues directly under it."`
	Rules      []ruleSpec     `key:"placementrules" most:"1000" doc:"How a pod's queue is chosen. The first rule that gives a usable queue wins."`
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
	Weights map[string]float64 `key:"resourceweights" doc:"How much each resource counts. If absent, vcore and memory weigh 1, and binpacking also avoids stranding GPUs."`
}

type resolverSpec struct {
	Type string `key:"type" oneOf:"os ldap" doc:"Where YuniKorn would look groups up."`
}

// readPartition is lenient with a partition that is not used, since a mistake there lifts nothing.
func (d *decoder) readPartition(node *yaml.Node, into *partitionSpec, f yamlfile.Field) {
	defer func(lenient bool) { d.Lenient = lenient }(d.Lenient)
	d.Lenient = d.Lenient || namesUnusedPartition(node)
	d.ReadStruct(node, into, f)
	if node.Kind == yaml.MappingNode {
		into.checkQueues(d)
	}
}

// namesUnusedPartition looks ahead at a partition's name.
func namesUnusedPartition(node *yaml.Node) bool {
	return node.Kind == yaml.MappingNode && slices.ContainsFunc(new(yamlfile.Report).Pairs(node), func(p yamlfile.Pair) bool {
		return p.Key.Value == "name" && !yamlfile.IsNull(p.Value) && p.Value.Value != "" && !strings.EqualFold(p.Value.Value, defaultPartition)
	})
}

func (s *QueuesSpec) check(d *decoder) {
	seen, inUse := names{}, s.inUse()
	for i := range s.Partitions {
		partition := &s.Partitions[i]
		seen.checkUnique(d, "partition", &partition.Name)
		switch {
		case inUse == nil && d.Sound(&partition.Name):
			d.ErrorAt(d.At(&s.Partitions), "no partition is named %s, the only one that is used", defaultPartition).Advise("rename one")
		case partition == inUse && partition.root != nil && d.Sound(partition) && !partition.root.admitsAnyone():
			d.WarnAt(d.At(&partition.Queues), admitsNobody).
				Advise(`to admit everyone, give the queue root submitacl: "*"`)
		case !strings.EqualFold(partition.Name, defaultPartition) && d.Sound(&partition.Name):
			d.WarnAt(d.At(&partition.Name), "partition %s is not used", wording.Quote(partition.Name)).Advise("move its queues to the partition %s", defaultPartition)
		}
	}
	if len(s.Partitions) == 0 && d.Sound(s) {
		d.WarnAt(d.At(s), "there are no partitions, so the file counts as empty").Advise("add a partition named %s", defaultPartition)
	}
}

func (s *QueuesSpec) inUse() *partitionSpec {
	for i := range s.Partitions {
		if strings.EqualFold(s.Partitions[i].Name, defaultPartition) {
			return &s.Partitions[i]
		}
	}
	return nil
}

func (p *partitionSpec) checkQueues(d *decoder) {
	if len(p.Queues) == 1 && strings.EqualFold(p.Queues[0].Name, queuepath.Root) {
		p.root = &p.Queues[0]
	} else {
		p.root = &queueSpec{Name: queuepath.Root, Queues: p.Queues}
		p.root.checkChildNames(d)
	}
	p.root.Parent = true
	for _, amounts := range []*quota{&p.root.Resources.Guaranteed, &p.root.Resources.Max} {
		if len(*amounts) > 0 {
			d.ErrorAt(d.At(amounts), "the root queue takes no resources").Advise("set them on a queue under it")
			*amounts = nil
		}
	}
	if len(p.root.Limits) == 0 {
		p.root.Limits = p.Limits
	} else if len(p.Limits) > 0 && d.Sound(&p.Limits, &p.root.Limits) && !slices.EqualFunc(p.Limits, p.root.Limits, limitSpec.equal) {
		d.ErrorAt(d.At(&p.Limits), "the partition's limits differ from the root queue's").Advise("keep them in one place")
	}
	checkHierarchy(d, &level{queueSpec: p.root, path: queuepath.Root})
	if d.Sound(&p.Queues) {
		leaves := map[string]bool{}
		p.root.resolve(nil).index(leaves)
		for i := range p.Rules {
			p.Rules[i].checkTarget(d, leaves, false)
		}
	}
}

func (p *preemptionSpec) check(d *decoder) {
	if p.Quota {
		d.WarnAt(d.At(&p.Quota), "quotapreemptionenabled is not honoured").Advise("a lowered maximum holds back new pods and stops no running one")
	}
}

func (n *nodeSortSpec) check(d *decoder) {
	for _, name := range slices.Sorted(maps.Keys(n.Weights)) {
		d.checkQuotaName(d.AtEntry(&n.Weights, name), name)
	}
	cpu, hasCPU := n.Weights[resources.CPU]
	if other, both := n.Weights[vcore]; both && hasCPU && cpu != other {
		d.reportBothNames(d.AtEntry(&n.Weights, resources.CPU))
	}
}

func (r *resolverSpec) check(d *decoder) {
	if r.Type != "" {
		d.WarnAt(d.At(&r.Type), "usergroupresolver %s is not honoured", r.Type).Advise("give pods their groups in the annotation tidemark.dev/groups")
	}
}

// resolve gives the partition in use or, where there is none, an unlimited queue for each namespace.
func (s *QueuesSpec) resolve() Partition {
	spec := s.inUse()
	if spec == nil || spec.root == nil {
		spec = &partitionSpec{
			Rules:      []ruleSpec{{Name: Tag, Value: TagNamespace, Create: true}},
			Preemption: preemptionSpec{Enabled: true},
			root:       &queueSpec{Name: queuepath.Root, Parent: true, access: ACL{Everyone: true}},
		}
	}
	partition := Partition{
		Root:              spec.root.resolve(nil),
		PreemptionEnabled: spec.Preemption.Enabled,
		SpreadNodes:       spec.NodeSort.Type == "fair",
		ResourceWeights:   kubernetesNames(spec.NodeSort.Weights),
		leaves:            map[string]bool{},
	}
	partition.Root.index(partition.leaves)
	for i := range spec.Rules {
		partition.Rules = append(partition.Rules, spec.Rules[i].resolve())
	}
	if len(partition.Rules) == 0 {
		partition.Rules = []*Rule{{Kind: Provided}}
	}
	return partition
}
