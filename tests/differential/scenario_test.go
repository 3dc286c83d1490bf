package differential

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

// A constraint adds one thing to a scenario that may keep its pod from running.
type constraint struct {
	name  string
	apply func(*scenario)
}

// A family is a kind of scenario, with seeds of its own.
type family struct {
	// prefix starts the names of its objects, and replay holds the flags that try one of its seeds.
	prefix, replay string
	// constraints are applied in this order, so one may rely on those before it being in place.
	constraints []constraint
	// borrows holds another family's constraints. A combined scenario may start with one of them.
	borrows []constraint
	// trips, if set, keeps two constraints from being combined.
	trips func(one, other string) bool
	// batchSize is how many cases share a control plane. kube-scheduler tries each pod on every node, and Tidemark each class on every driver.
	batchSize int
	// rounds repeat in this order.
	rounds []round
}

// A round is as many seeds as there are constraints, and each constraint leads one of its scenarios.
type round struct {
	combined  bool
	hostility float64
}

// cycle is the fewest cases that go through every round.
func (f family) cycle() int { return len(f.rounds) * len(f.constraints) }

var ordinary = family{
	prefix: "s", replay: "-cases 1 -claims 0", batchSize: 560, constraints: ordinaryConstraints,
	rounds: []round{{false, 1}, {true, .1}, {false, .1}, {true, .2}, {false, 1}, {true, .1}, {false, .8}, {true, .4}, {false, 1}, {false, 1}},
}

var ordinaryConstraints = append([]constraint{
	{"requests", requests},
	{"init containers", initContainers},
	{"sidecars", sidecars},
	{"overhead", overhead},
	{"pod-level resources", podLevelResources},
	{"in-place resize", resize},
	{"extended resources", extendedResources},
	{"other schedulers' pods", otherSchedulersPods},
	{"node selector", nodeSelector},
	{"node affinity", nodeAffinity},
	{"taints", taints},
	{"cordons", cordon},
	{"host ports", hostPorts},
	{"pod affinity", podAffinity},
	{"pod anti-affinity", podAntiAffinity},
	{"running pods' anti-affinity", residentsAntiAffinity},
	{"namespace selectors", namespaceSelectors},
	{"affinity matchLabelKeys", affinityLabelKeys},
	{"topology spread", spread},
	{"spread minDomains", minDomains},
	{"spread nodeAffinityPolicy", nodeAffinityPolicy},
	{"spread nodeTaintsPolicy", nodeTaintsPolicy},
	{"spread matchLabelKeys", spreadLabelKeys},
	{"nominations", nominations},
	{"volume node affinity", volumeAffinity},
	{"volume zone labels", volumeZones},
	{"unusable claims", unusableClaims},
	{"first consumer, existing volumes", existingVolumes},
	{"first consumer, provisioning", provisioning},
	{"storage capacity", storageCapacity},
	{"ephemeral claims", ephemeralClaims},
	{"ReadWriteOncePod", readWriteOncePod},
	{"inline disks", inlineDisks},
	{"attach limits", attachLimits},
	{"in-tree volumes", inTreeVolumes},
	{"pod slots", podSlots},
}, newerConstraints()...)

const (
	caseLabel = "case"
	// subjectLabel is on the pods whose verdicts are compared.
	subjectLabel = "subject"
	home         = metav1.NamespaceDefault
	// otherScheduler places nothing: the pods that name it are bound already, or fit no node.
	otherScheduler = corev1.DefaultSchedulerName
)

var namespaces = []string{home, "red", "blue"}

// scenery is what all scenarios share. Nothing changes it.
func scenery() []lab.Object {
	return []lab.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "red", Labels: map[string]string{"team": "red"}}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "blue", Labels: map[string]string{"team": "blue"}}},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "lower"}, Value: -10},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "higher"}, Value: 10},
		&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox", Overhead: &nodev1.Overhead{
			PodFixed: corev1.ResourceList{corev1.ResourceCPU: units(corev1.ResourceCPU, 2), corev1.ResourceMemory: units(corev1.ResourceMemory, 2)},
		}},
	}
}

// A scenario is one pending pod and a small cluster of its own, decided wholly by a seed.
//
// Many share an API server without touching: the pod selects only its own nodes, and topology keys,
// storage classes and object names all carry the seed. With no constraint the pod runs.
// No running pod has a lower priority than it has, so nothing is preempted.
type scenario struct {
	seed        int
	id          string
	constraints []string
	random      *rand.Rand
	// hostility is how often a choice goes against the pod. It steers the odds; only the schedulers know the verdict.
	hostility float64
	// combined is set if it may have several constraints.
	combined bool

	pod *lab.PodBuilder
	// target is the first of nodes. In most scenarios the others are full, so the verdict is about this node.
	target *lab.NodeBuilder
	nodes  []*lab.NodeBuilder
	// spare keeps its room even where the others are full.
	spare  *lab.NodeBuilder
	others []*lab.PodBuilder
	// storage also holds the objects of devices. It is created after the pods, which may own some of it.
	storage []lab.Object
	// csiNode is the target's, if it has one.
	csiNode *storagev1.CSINode
	rig     *rig
	// unanswered is set if the pod lacks a claim, of which kube-scheduler says nothing.
	unanswered bool
	// deleted objects are left terminating.
	deleted []lab.Object
	// scarce is the resource that the constraints on requests compete for.
	scarce corev1.ResourceName
	names  int
}

func (f family) generate(seed int) *scenario {
	constraints := f.constraints
	round := f.rounds[seed/len(constraints)%len(f.rounds)]
	s := &scenario{seed: seed, id: fmt.Sprint(f.prefix, seed), random: rand.New(rand.NewPCG(uint64(seed), 0)), hostility: round.hostility}
	s.scarce = pick(s, corev1.ResourceCPU, corev1.ResourceMemory)
	s.target = s.addNode("a")
	s.pod = s.newPod(s.id).Label(subjectLabel, "true").Label("app", "web").Select(caseLabel, s.id)

	chosen := []int{seed % len(constraints)}
	s.combined = round.combined
	if s.combined {
		for range s.between(1, 4) {
			next := s.random.IntN(len(constraints))
			if !slices.ContainsFunc(chosen, func(i int) bool { return f.clash(constraints[i], constraints[next]) }) {
				chosen = append(chosen, next)
			}
		}
	}
	if s.combined && f.borrows != nil && s.chance(.4) {
		s.apply(pick(s, f.borrows...))
	}
	for i, c := range constraints {
		if slices.Contains(chosen, i) {
			s.apply(c)
		}
	}
	if !s.combined || s.chance(.75) {
		for _, node := range s.nodes[1:] {
			if node != s.spare {
				node.Offer(corev1.ResourcePods, "0")
			}
		}
	}
	return s
}

func (f family) clash(a, b constraint) bool {
	return f.trips != nil && (f.trips(a.name, b.name) || f.trips(b.name, a.name))
}

func (s *scenario) apply(c constraint) {
	s.constraints = append(s.constraints, c.name)
	c.apply(s)
}

func (s *scenario) chance(p float64) bool    { return s.random.Float64() < p }
func (s *scenario) hostile() bool            { return s.chance(s.hostility) }
func (s *scenario) between(low, top int) int { return low + s.random.IntN(top-low+1) }

func pick[T any](s *scenario, choices ...T) T { return choices[s.random.IntN(len(choices))] }

// lean chooses between a value that tends to let the pod run and one that tends not to.
func lean[T any](s *scenario, friendly, hostile T) T {
	if s.hostile() {
		return hostile
	}
	return friendly
}

func (s *scenario) name(kind string) string {
	s.names++
	return fmt.Sprintf("%s-%s%d", s.id, kind, s.names)
}

// zoneKey and hostKey are topology keys that only this scenario's nodes have.
func (s *scenario) zoneKey() string { return s.id + ".example.com/zone" }
func (s *scenario) hostKey() string { return s.id + ".example.com/host" }

// addNode adds a node with eight units of CPU and of memory. An empty zone leaves the label off.
func (s *scenario) addNode(zone string) *lab.NodeBuilder {
	name := s.name("node")
	node := lab.Node(name).Offer(corev1.ResourceMemory, "8Gi").Label(caseLabel, s.id).Label(s.hostKey(), name)
	if zone != "" {
		node.Label(s.zoneKey(), zone)
	}
	s.nodes = append(s.nodes, node)
	return node
}

// anyNode returns one of at least three nodes.
func (s *scenario) anyNode() *lab.NodeBuilder {
	for len(s.nodes) < 3 {
		s.addNode(pick(s, "a", "b", "b", "c", ""))
	}
	return pick(s, s.nodes...)
}

func (s *scenario) newPod(name string) *lab.PodBuilder {
	pod := lab.Pod(name).Label(caseLabel, s.id)
	pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
	return pod
}

// addResident adds a pod that is on a node already and requests nothing.
func (s *scenario) addResident(node *lab.NodeBuilder) *lab.PodBuilder {
	pod := s.newPod(s.name("pod")).On(node.Name).Scheduler(pick(s, "tidemark", otherScheduler))
	s.others = append(s.others, pod)
	return pod
}

// objects returns everything in the order of creation.
func (s *scenario) objects() (objects []lab.Object) {
	for _, node := range s.nodes {
		objects = append(objects, &node.Node)
	}
	for _, pod := range s.others {
		objects = append(objects, &pod.Pod)
	}
	return append(append(objects, &s.pod.Pod), s.storage...)
}

func (s *scenario) String() string {
	var text strings.Builder
	for _, object := range s.objects() {
		encoded, err := yaml.Marshal(object)
		if err != nil {
			encoded = []byte(err.Error())
		}
		fmt.Fprintf(&text, "--- # %T, terminating: %t\n%s", object, slices.Contains(s.deleted, object), encoded)
	}
	return text.String()
}
