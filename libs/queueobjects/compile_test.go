package queueobjects

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const teams = `{name: teams, parent: true, maxapplications: 50, resources: {max: {cpu: 10}, guaranteed: {cpu: 6}},
	queues: [{name: Ops, maxapplications: 5, resources: {guaranteed: {cpu: 1}}}]}`

// rig is a cluster, and what a watcher knows of it.
type rig struct {
	Result
	t          *testing.T
	file       *config.Config
	live       map[string]*cluster.Queue
	namespaces []*cluster.Namespace
	created    int64
}

func newRig(t *testing.T, rules, underRoot string) *rig {
	r := &rig{t: t, live: map[string]*cluster.Queue{}}
	r.configure(rules, underRoot)
	return r
}

func (r *rig) configure(rules, underRoot string) {
	text := "partitions: [{placementrules: [" + rules + "], queues: [{name: root, submitacl: '*', queues: [" + strings.ReplaceAll(underRoot, "\t", " ") + "]}]}]"
	file, problems := config.ParseEdit([]byte(text), nil)
	require.NotNil(r.t, file, "%s", problems)
	r.file = file
	r.compile()
}

func (r *rig) compile() {
	var live []*cluster.Queue
	for _, queue := range r.live {
		live = append(live, queue)
	}
	r.Result = Compile(r.file, Join(r.Objects, live), r.namespaces)
}

func (r *rig) write(name, spec string) {
	object := &unstructured.Unstructured{}
	require.NoError(r.t, yaml.Unmarshal([]byte("spec: {"+spec+"}"), &object.Object))
	r.created++
	before := &cluster.Queue{UID: fmt.Sprint(r.created), Created: time.Unix(r.created, 0)}
	if r.live[name] != nil {
		before = r.live[name]
	}
	object.SetName(name)
	object.SetUID(types.UID(before.UID))
	object.SetCreationTimestamp(metav1.NewTime(before.Created))
	object.SetGeneration(before.Generation + 1)
	r.live[name] = trim.Queue(object)
}

func (r *rig) apply(name, spec string) state.QueueReason {
	r.write(name, spec)
	r.compile()
	return r.object(name).Reason
}

func (r *rig) delete(name string) {
	delete(r.live, name)
	r.compile()
}

func (r *rig) retire(inUse ...string) {
	r.Objects, _ = Retire(r.Objects, func(o *state.QueueObject) bool { return !slices.Contains(inUse, o.Name) })
	r.compile()
}

func (r *rig) object(name string) *state.QueueObject {
	at := slices.IndexFunc(r.Objects, func(o state.QueueObject) bool { return o.Name == name })
	require.GreaterOrEqual(r.t, at, 0, name)
	return &r.Objects[at]
}

func (r *rig) max(path string) string { return queues.New(r.Config).Max(path).String() }

func (r *rig) guaranteed(path string) int64 {
	return queues.New(r.Config).Queue(path).Guaranteed.Get(resources.CPU) / 1000
}

func (r *rig) assign(path, user string) error {
	_, err := queues.New(r.Config).Assign(&cluster.Pod{Wanted: cluster.Account{Queue: path, User: user}})
	return err
}

func TestARefusedEditSaysWhyAndLeavesTheLastGoodSpecInForce(t *testing.T) {
	for spec, want := range map[string]string{
		"parent: root.teams, max: {cpu: 11}":                  "ExceedsParent: 11 cpu is above the max of 10 in root.teams",
		"parent: root.teams, maxApplications: 51":             "ExceedsParent: 51 applications are above the 50",
		"parent: root.teams, guaranteed: {cpu: 4}":            "ExceedsParent: a guarantee of 4 cpu is above the 3 that",
		"parent: root.teams, guaranteed: {nvidia.com/gpu: 1}": "ExceedsParent: a guarantee of 1 nvidia.com/gpu is above the 0",
		"parent: root":                                                         "ParentChanged: spec.parent cannot change from root.teams",
		"parent: root.teams.speech":                                            "ParentChanged",
		"parent: root.teams, max: {gpu: 1}":                                    `Invalid: spec.max cannot have "1" of "gpu"`,
		"parent: root.teams, max: {cpu: -1}":                                   "Invalid: spec.max cannot have",
		"parent: root.teams, max: {cpu: null}":                                 "Invalid: spec.max cannot have",
		"parent: root.teams, max: {cpu: '1e-999999999'}":                       "Invalid: spec.max cannot have",
		"parent: root.teams, max: {cpu: 1, vcore: 2}":                          "Invalid: spec.max has both",
		"parent: root.teams, max: 3":                                           "Invalid: spec.max cannot be a JSON number",
		"parent: root.teams, max: {cpu: 1}, guaranteed: {cpu: 2}":              "Invalid: spec.guaranteed has 2 cpu, which is above spec.max",
		"parent: root.teams, maxApplications: 0":                               "Invalid: spec.maxApplications cannot be 0",
		"parent: root.teams, properties: {priority.offset: '9'}":               `Invalid: spec cannot be read: unknown field "properties"`,
		"parent: root.teams, userLimits: [{users: [a]}]":                       "Invalid: spec.userLimits[0] needs",
		"parent: root..teams":                                                  "Invalid: spec.parent cannot be",
		"max: {cpu: 1}":                                                        "Invalid: spec.parent cannot be",
		"parent: a.b.c.d.e.f.g.h":                                              "Invalid: spec.parent puts the queue more than 8 levels",
		"parent: root.teams, users: [" + strings.Repeat("someone,", 500) + "]": "Invalid: spec is larger than 4 KiB",
	} {
		r := newRig(t, "", teams)
		r.apply("speech", "parent: root.teams, guaranteed: {cpu: 2}")
		require.Equal(t, state.QueueAccepted, r.apply("vision", "parent: Root.TEAMS, max: {cpu: 2}, guaranteed: {cpu: 1}"))
		version := Publish(nil, nil, r.Declared).Version
		r.apply("vision", spec)
		assert.Contains(t, fmt.Sprint(r.object("vision").Reason, ": ", r.object("vision").Message), want)
		assert.Equal(t, "2 cpu", r.max("root.teams.vision"), want)
		assert.Equal(t, version, Publish(nil, nil, r.Declared).Version, "nothing is counted again for %s", want)
		assert.Equal(t, state.QueueAccepted, r.apply("speech", "parent: teams, max: {cpu: 3}"), want)
	}
}

func TestANameThatIsSomeoneElsesIsRefused(t *testing.T) {
	const byNamespace = "{name: tag, value: namespace, create: true}"
	for _, c := range []struct {
		rules, name, parent string
		want                state.QueueReason
	}{
		{"", "ops", "root.teams", state.QueueNameTaken},
		{"", "teams", "ROOT", state.QueueNameTaken},
		{"", "default", "root", state.QueueNameTaken},
		{"", "Vision", "root", state.QueueInvalid},
		{"", "teams.ops", "root", state.QueueInvalid},
		{"", "x", "root.teams.ops", state.QueueInvalidParent},
		{"", "x", "root.x", state.QueueInvalidParent},
		{byNamespace, "search", "root", state.QueueNameTaken},
		{byNamespace, "search", "root.teams", state.QueueAccepted},
		{byNamespace, "vision", "root", state.QueueAccepted},
		{byNamespace, "x", "root.search", state.QueueInvalidParent},
		{"{name: tag, value: namespace}", "search", "root", state.QueueAccepted},
		{"{name: tag, value: namespace, create: true, parent: {name: tag, value: namespace.parentqueue, create: true}}", "labs", "root", state.QueueNameTaken},
		{"{name: user, create: true, parent: {name: fixed, value: root.teams}}", "ada", "root.teams", state.QueueNameTaken},
		{"{name: fixed, value: root.rest, create: true}", "rest", "root", state.QueueNameTaken},
		{"{name: provided, create: true}", "vision", "root", state.QueueAccepted},
		{"{name: provided, create: true}", "search", "root", state.QueueNameTaken},
	} {
		r := newRig(t, c.rules, teams)
		r.namespaces = []*cluster.Namespace{{Name: "search", Annotations: map[string]string{
			"yunikorn.apache.org/parentqueue": "root.labs", "yunikorn.apache.org/namespace.quota": `{"cpu": "1"}`,
		}}}
		assert.Equal(t, c.want, r.apply(c.name, "parent: "+c.parent), "%+v", c)
	}
}

func TestTheFileWinsANameAndALaterNamespaceDoesNot(t *testing.T) {
	const rules = "{name: tag, value: namespace, create: true}"
	r := newRig(t, rules, teams)
	r.apply("vision", "parent: root, max: {cpu: 2}")
	r.namespaces = []*cluster.Namespace{{Name: "vision"}}
	assert.Equal(t, state.QueueAccepted, r.apply("vision", "parent: root, max: {cpu: 3}"))
	r.configure(rules, "{name: VISION, resources: {max: {cpu: 1}}}")
	assert.Equal(t, state.QueueNameTaken, r.object("vision").Reason)
	assert.Equal(t, "1 cpu", r.max("root.vision"))
	r.configure(rules, teams)
	assert.Equal(t, "3 cpu", r.max("root.vision"))
}

func TestAChildTemplateBoundsEachObject(t *testing.T) {
	const template = "childtemplate: {maxapplications: 3, resources: {max: {cpu: 4, pods: 9}, guaranteed: {cpu: 1}}, properties: {priority.offset: '-5'}}"
	r := newRig(t, "", "{name: teams, parent: true, resources: {guaranteed: {cpu: 8}}, "+template+", queues: [{name: big, parent: true}]}")
	assert.Equal(t, state.QueueExceedsParent, r.apply("vision", "parent: root.teams, max: {cpu: 5}"))
	assert.Equal(t, state.QueueExceedsParent, r.apply("vision", "parent: root.teams, guaranteed: {cpu: 2}"))
	assert.Equal(t, state.QueueAccepted, r.apply("vision", "parent: root.teams, max: {cpu: 3}"))
	r.apply("runs", "parent: root.teams.vision")
	assert.Equal(t, "3 cpu, 9 pods", r.max("root.teams.vision"))
	assert.EqualValues(t, 3, r.Config.Partition.Find("root.teams.vision").MaxApplications)
	assert.EqualValues(t, -5, r.Config.Partition.Find("root.teams.vision").Properties.PriorityOffset)
	assert.Zero(t, r.Config.Partition.Find("root.teams.vision.runs").Properties.PriorityOffset, "nesting does not add offsets up")

	assert.Equal(t, state.QueueAccepted, r.apply("huge", "parent: root.teams.big, max: {cpu: 50}"))
	r.configure("{name: provided, create: true}", "{name: teams, parent: true, "+template+", queues: [{name: big, parent: true}]}")
	assert.Equal(t, "4 cpu, 9 pods", r.max("root.teams.big.huge"), "an object gets no more than the dynamic queue would")
}

func TestTheOperatorsHoldIsOutOfReach(t *testing.T) {
	r := newRig(t, "", teams)
	r.apply("vision", "parent: root.teams, max: {cpu: 2}")
	r.apply("runs", "parent: root.teams.vision")
	heldBy := func(path string) string {
		if held := queues.New(r.Config).Queue(path).HeldBy(); held != nil {
			return held.Path
		}
		return ""
	}
	const hold = "properties: {tidemark.dev/hold: audit}"
	for under, want := range map[string][2]string{
		hold:                                     {"root.teams", "root.teams"},
		"childtemplate: {" + hold + "}":          {"root.teams.vision", "root.teams.vision"},
		"queues: [{name: vision, " + hold + "}]": {"root.teams.vision", "root.teams.vision"},
		"queues: [{name: vision, queues: [{name: runs, " + hold + "}]}]": {"", "root.teams.vision.runs"},
	} {
		r.configure("", "{name: teams, parent: true, "+under+"}")
		assert.Equal(t, state.QueueAccepted, r.apply("vision", "parent: root.teams, max: {cpu: 3}"), under)
		assert.Equal(t, state.QueueAccepted, r.object("runs").Reason, under)
		assert.Equal(t, want, [2]string{heldBy("root.teams.vision"), heldBy("root.teams.vision.runs")}, under)
		assert.Equal(t, "3 cpu", r.max("root.teams.vision"), under)
	}
	r.configure("", "{name: teams, queues: [{name: ops, "+hold+"}]}")
	assert.Equal(t, state.QueueNameTaken, r.apply("ops", "parent: root.teams"), "a held queue of the file is not up for grabs")
}

func TestHoldingAndReleasingAQueueLiftsNoLimit(t *testing.T) {
	r := newRig(t, "", teams)
	r.apply("vision", "parent: root.teams, max: {cpu: 2}")
	r.apply("runs", "parent: root.teams.vision, max: {cpu: 1}")
	for _, step := range []struct {
		teams string
		want  state.QueueReason
	}{
		{"maxapplications: 50, queues: [{name: vision, properties: {tidemark.dev/hold: audit}}]", state.QueueAccepted},
		{"properties: {preemption.delay: 5s}, queues: [{name: vision}]", state.QueueNameTaken},
		{"queues: [{name: vision, queues: [{name: runs}]}]", state.QueueNameTaken},
		{"parent: true", state.QueueAccepted},
	} {
		r.configure("", "{name: teams, "+step.teams+"}")
		assert.Equal(t, step.want, r.object("vision").Reason, step.teams)
		assert.Equal(t, []string{"2 cpu", "1 cpu"}, []string{r.max("root.teams.vision"), r.max("root.teams.vision.runs")}, step.teams)
	}
	for _, own := range []string{"parent: true", "properties: {preemption.policy: disabled}", "submitacl: ada"} {
		r.configure("", "{name: teams, queues: [{name: vision, "+own+"}]}")
		assert.False(t, r.object("vision").InForce, "the file wins with %s", own)
	}
}

func TestQueuesNestInAnyOrderAndAParentKeepsTakingPods(t *testing.T) {
	r := newRig(t, "", teams)
	r.write("runs", "parent: root.teams.vision, guaranteed: {cpu: 2}, max: {cpu: 4}")
	r.write("a", "parent: root.teams.b")
	r.write("b", "parent: root.teams.a")
	r.apply("vision", "parent: root.teams, guaranteed: {cpu: 3}, max: {cpu: 4}")
	assert.Len(t, r.Declared, 2)
	assert.NoError(t, r.assign("root.teams.vision", "ada"))
	assert.NoError(t, r.assign("root.teams.vision.runs", "ada"))
	assert.Error(t, r.assign("root.teams.a", "ada"))

	assert.Equal(t, state.QueueAccepted, r.apply("vision", "parent: root.teams, guaranteed: {cpu: 1}, max: {cpu: 2}"), "a child does not bind its parent")
	assert.Equal(t, state.QueueExceedsParent, r.object("runs").Reason)
	assert.Equal(t, "4 cpu", r.max("root.teams.vision.runs"))
	assert.EqualValues(t, 1, r.guaranteed("root.teams.vision.runs"))
}

func TestAGuaranteeStaysWithWhoeverHasIt(t *testing.T) {
	r := newRig(t, "", teams)
	r.apply("older", "parent: root.teams")
	r.apply("younger", "parent: root.teams, guaranteed: {cpu: 5}")
	assert.Equal(t, state.QueueExceedsParent, r.apply("older", "parent: root.teams, guaranteed: {cpu: 3}"))
	assert.EqualValues(t, 5, r.guaranteed("root.teams.younger"))
	r.apply("younger", "parent: root.teams, guaranteed: {cpu: 2}")
	assert.EqualValues(t, 3, r.guaranteed("root.teams.older"))
}

func TestUsersAreAdmittedAndLimited(t *testing.T) {
	r := newRig(t, "", teams)
	r.file, _ = config.ParseEdit([]byte("partitions: [{queues: [{name: teams, parent: true, submitacl: boss, limits: [{users: ['*'], maxresources: {cpu: 2}}]}]}]"), nil)
	r.apply("vision", "parent: root.teams, users: [ada], sortPolicy: fair, userLimits: [{users: [ada], max: {cpu: 9}}]")
	assert.NoError(t, r.assign("root.teams.vision", "ada"))
	assert.NoError(t, r.assign("root.teams.vision", "boss"))
	assert.ErrorContains(t, r.assign("root.teams.vision", "bob"), "may not use")
	tree := queues.New(r.Config)
	limits := tree.Limits(cluster.Account{Queue: "root.teams.vision", User: "ada"})
	require.Len(t, limits, 2)
	assert.Equal(t, []string{"9 cpu", "2 cpu"}, []string{limits[0].Max.String(), limits[1].Max.String()})
	assert.True(t, tree.Queue("root.teams.vision").FairApplications)
}

func TestADeletedQueueStaysWhileItIsInUse(t *testing.T) {
	r := newRig(t, "", teams)
	r.apply("vision", "parent: root.teams, max: {cpu: 2}")
	r.apply("runs", "parent: root.teams.vision")
	r.delete("vision")
	r.retire()
	assert.Equal(t, "2 cpu", r.max("root.teams.vision"), "it has a child")
	r.delete("runs")
	assert.Equal(t, state.QueueParentChanged, r.apply("vision", "parent: root"))
	r.retire("runs")
	assert.Equal(t, "2 cpu", r.max("root.teams.vision"), "its child has pods")
	r.retire()
	assert.Len(t, r.Objects, 1)
	assert.Equal(t, "root.vision", r.object("vision").Path())
}

func TestWhatIsAcceptedFitsOneRecordAndOneConfigMap(t *testing.T) {
	for _, users := range []int{1, 350} {
		r := newRig(t, "", teams)
		for i := range MaxQueues/users + 50 {
			r.write(fmt.Sprintf("%063d", i), "parent: root.teams, users: ["+strings.Repeat("someone,", users)+"]")
		}
		r.compile()
		assert.Equal(t, state.QueueTooMany, r.Objects[len(r.Objects)-1].Reason)
		assert.Equal(t, state.QueueAccepted, r.apply(r.Objects[0].Name, "parent: root.teams, max: {cpu: 1}"), "one that is in force can still be edited")
		data, err := bus.Encode(Publish(make([]byte, config.MaxBytes-1), []byte("x"), r.Declared))
		require.NoError(t, err)
		assert.LessOrEqual(t, len(data), bus.MaxValueBytes)
		assert.Less(t, len(LastGood(r.Objects).Data[lastGoodKey]), 1<<20)
	}
}

func TestAnotherFormatOfTheLastGoodQueuesIsNamed(t *testing.T) {
	stored := LastGood(nil)
	stored.Annotations = map[string]string{config.FormatAnnotation: "2"}
	_, err := ReadLastGood(stored)
	assert.ErrorIs(t, err, config.ErrFormat)
}

func TestNoHistoryOversubscribesAParentOrDependsOnARestart(t *testing.T) {
	names := []string{"a", "b", "c", "d", "ops"}
	parents := []string{"root", "root.teams", "root.teams", "root.teams", "root.teams.a", "root.teams.b", "root.teams.a.c"}
	for seed := range uint64(40) {
		random, r := rand.New(rand.NewPCG(seed, 0)), newRig(t, "", teams)
		for range 40 {
			before, name := r.Objects, names[random.IntN(len(names))]
			switch random.IntN(8) {
			case 0:
				r.delete(name)
			case 1:
				r.retire(name)
				before = nil
			case 2:
				r.configure("", strings.Replace(teams, "cpu: 6", fmt.Sprint("cpu: ", 1+random.IntN(9)), 1))
			default:
				r.apply(name, fmt.Sprintf("parent: %s, guaranteed: {cpu: %d}, max: {cpu: %d}", parents[random.IntN(len(parents))], random.IntN(4), random.IntN(13)))
			}
			for _, o := range before {
				if o.InForce {
					require.Equal(t, o.Path(), r.object(o.Name).Path(), "seed %d: only retiring takes a queue away", seed)
				}
			}
			for _, spec := range r.Declared {
				parent, given := r.Config.Partition.Find(queuepath.Parent(spec.Path)), int64(0)
				for _, child := range parent.Children {
					given += child.Guaranteed.Get(resources.CPU)
				}
				if len(spec.Guaranteed) > 0 {
					require.LessOrEqual(t, given, parent.Guaranteed.Get(resources.CPU), "seed %d: under %s", seed, parent.Path)
				}
			}
			settled := r.Result
			var err error
			r.Objects, err = ReadLastGood(LastGood(r.Objects))
			require.NoError(t, err)
			r.compile()
			require.JSONEq(t, string(encode([]any{settled.Declared, settled.Objects})), string(encode([]any{r.Declared, r.Objects})), "seed %d", seed)
		}
	}
}
