package config

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// formatVersion is the newest format of tidemark.yaml that this release reads.
const formatVersion = 1

// Settings is tidemark.yaml, with defaults filled in.
type Settings struct {
	FormatVersion int          `key:"formatVersion" default:"1" min:"1" doc:"The format of this file."`
	Signal        Signal       `key:"signal" doc:"When a pending pod asks the autoscaler for a node."`
	Preemption    Preemption   `key:"preemption" doc:"When a pod displaces others."`
	Reservation   Reservation  `key:"reservation" doc:"When a pod that is first in line collects what frees up."`
	Gangs         Gangs        `key:"gangs" doc:"What holds for pods that start together."`
	ScaleDown     ScaleDown    `key:"scaleDown" doc:"What keeps an autoscaler from removing a node."`
	Pools         []Pool       `key:"pools" most:"1000" doc:"Groups of like nodes that an autoscaler can grow."`
	Devices       []DeviceRule `key:"devices" most:"256" doc:"Which quota a device counts toward. The first rule that fits it holds."`
	Flavors       []Flavor     `key:"flavors" most:"64" doc:"The models of a resource, each with a quota of its own. A pod that names none tries them in this order."`
	Ledger        Ledger       `key:"ledger" doc:"How usage is kept."`
	Prices        []Price      `key:"prices" most:"2000" doc:"What nodes cost. Reports split that among those who used them."`
	Budgets       []Budget     `key:"budgets" most:"1000" doc:"The hours that queues and users may use. A spent budget admits nothing more of that resource, and stops nothing."`
	FairShare     FairShare    `key:"fairShare" doc:"How much past use counts in the order of pods."`
	Buffers       []Buffer     `key:"buffers" most:"1000" doc:"Warm capacity, held by placeholder pods."`
	Placeholders  Placeholders `key:"placeholders" doc:"What the placeholder pods of every buffer share."`
	Culling       Culling      `key:"culling" doc:"Which idle notebook servers are stopped."`
	// GPUUse is nil where the use of GPUs is not measured.
	GPUUse *GPUUse `key:"gpuUse" doc:"Where to read how busy GPUs are."`
}

// Signal says when a pending pod may carry the mark.
type Signal struct {
	Enabled        bool          `key:"enabled" default:"true" doc:"Set to false on a cluster of fixed size."`
	DisabledQueues []string      `key:"disabledQueues" most:"5000" longest:"4096" is:"queuePath" doc:"Queues whose pods, and whose children's, never ask for a node."`
	HoldHeadroom   time.Duration `key:"holdHeadroom" default:"0s" doc:"How long a marked pod keeps its quota while its node boots."`
	GrantTimeout   time.Duration `key:"grantTimeout" default:"15m" min:"1ms" doc:"How long a marked pod waits for a node before it goes behind the others."`
	NodeTimeout    time.Duration `key:"nodeTimeout" default:"10m" min:"1ms" doc:"How long a node that has joined or restarted may take to become usable."`
	PoolsComplete  bool          `key:"poolsComplete" default:"false" doc:"The declared and discovered pools are all that there are."`
}

// OnFor reports whether the pods of a queue may be marked.
func (s Signal) OnFor(queue string) bool {
	return s.Enabled && !slices.ContainsFunc(s.DisabledQueues, func(disabled string) bool { return queuepath.IsUnder(queue, disabled) })
}

// Preemption holds the settings of preemption that YuniKorn's format has no place for.
type Preemption struct {
	Delay time.Duration `key:"delay" default:"0s" doc:"How long a pod waits before it preempts by priority."`
}

// Reservation says when an ask keeps the quota and the room that free up from the asks behind it.
type Reservation struct {
	After   time.Duration `key:"after" default:"10m" min:"1ms" doc:"How long a pod is first in line before it reserves."`
	Timeout time.Duration `key:"timeout" default:"1h" min:"1ms" doc:"How long a pod's first reservation may hold others up. It then lets them go on for as long, and its next may last twice as long."`
}

// Gangs is what holds for every gang.
type Gangs struct {
	Timeout time.Duration `key:"timeout" default:"0s" doc:"How long a gang may run below its minimum before it is stopped, and how long room is kept for members that do not exist yet. With 0s, it is signal.grantTimeout."`
	Levels  []string      `key:"levels" most:"16" is:"labelKey" doc:"The node labels of the network's levels, widest first. A gang that names one of them is packed by all."`

	AdmitVolcanoGroups bool `key:"admitVolcanoGroups" default:"true" doc:"Set a Volcano PodGroup that no scheduler has answered to the phase Inqueue, before which some controllers create no pod."`
}

// ScaleDown says what Tidemark tells an autoscaler about the pods that it binds.
type ScaleDown struct {
	ProtectNotebooks bool `key:"protectNotebooks" default:"true" doc:"Annotate each bound notebook so that neither autoscaler evicts it to consolidate."`
}

func (s *Settings) check(d *decoder) {
	if s.FormatVersion > formatVersion {
		d.ErrorAt(d.At(&s.FormatVersion), "formatVersion %d is newer than this release reads", s.FormatVersion).
			Advise("upgrade Tidemark, or write format %d", formatVersion)
	}
	checkPools(d, s.Pools)
	checkFlavors(d, s.Flavors)
	checkPrices(d, s.Prices)
	checkBudgets(d, s.Budgets)
	checkBuffers(d, s.Buffers, s.Pools)
	checkGPUTimeouts(d, &s.Culling, s.GPUUse)
}

// QueueMention is a place in tidemark.yaml that names a queue.
type QueueMention struct {
	// Key reads like "signal.disabledQueues".
	Key  string
	Path *string
}

// QueueMentions returns every place that names a queue.
func (s *Settings) QueueMentions() (mentions []QueueMention) {
	add := func(key string, path *string) {
		if *path != "" {
			mentions = append(mentions, QueueMention{key, path})
		}
	}
	addOverrides := func(of string, policy *CullPolicy) {
		for i := range policy.Overrides {
			add("an override of "+of, &policy.Overrides[i].Queue)
		}
	}
	for i := range s.Signal.DisabledQueues {
		add("signal.disabledQueues", &s.Signal.DisabledQueues[i])
	}
	for i := range s.Budgets {
		add("the budget "+s.Budgets[i].Name, &s.Budgets[i].Queue)
	}
	for i := range s.Buffers {
		add("the buffer "+s.Buffers[i].Name, &s.Buffers[i].Queue)
	}
	for i := range s.Culling.Hubs {
		addOverrides("the hub "+s.Culling.Hubs[i].URL, &s.Culling.Hubs[i].CullPolicy)
	}
	if s.Culling.Notebooks != nil {
		addOverrides("culling.notebooks", &s.Culling.Notebooks.CullPolicy)
	}
	return mentions
}

// checkQueues warns of queues that tidemark.yaml names and no pod can be in.
func (s *Settings) checkQueues(d *decoder, partition *Partition) {
	for _, mention := range s.QueueMentions() {
		if path := mention.Path; d.Sound(path) && !partition.MayExist(*path, anywhere) {
			d.WarnAt(d.At(path), "%s", unknownQueue(*path)).Advise("check its path, unless a Queue object declares it")
		}
	}
}

func unknownQueue(path string) string {
	return fmt.Sprintf("queue %s is not in %s, and no placement rule creates it", wording.Quote(path), QueuesFile)
}
