package doctor

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

var faults = map[Code]func(*campus){
	PriorityInverted: func(c *campus) { c.seatClass, c.livePriority = int32(c.seats-1), int32(c.seats-1) },
	StalledGang:      withGang(2*time.Hour, "WaitingForGang"),
	PriorityAbsent:   func(c *campus) { c.noClasses = true },
	PriorityStale:    func(c *campus) { c.livePriority = 5 },
	BelowCutoff:      func(c *campus) { c.seatClass, c.livePriority = -11, -11 },
	TooSmall: func(c *campus) {
		c.seatMemory = strings.TrimSuffix(c.userMemory, "i")
		c.liveMemory = c.seatMemory
	},
	WrongNodes: func(c *campus) { c.seatPool = "side" },

	BufferTooSmall:    func(c *campus) { c.bufferSeat = "1" },
	BufferWrongNodes:  func(c *campus) { c.nodeOf = "side-0" },
	BufferBelowCutoff: func(c *campus) { c.ownClass = -100 },
	BufferUnknownPool: func(c *campus) { c.bufferPool = "bacth" },
	OverQuota:         func(c *campus) { c.quotaCores = c.class - 1 },
	OverPoolMaximum:   func(c *campus) { c.class, c.spawnLimit = 8*c.reportedMax+1, 0 },
	CalendarFeed:      withFeed("", "it answers with status 404"),
	CalendarEvent:     withFeed("SUMMARY:no start", ""),

	NotTolerated: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			addNode(s, newNode("gpu-0", "gpu", corev1.Taint{Key: "notebooksonly", Effect: corev1.TaintEffectNoSchedule}))
		})
	},
	SharedPool: func(c *campus) { c.then(func(s *snapshot.Snapshot) { add(s, newPod("web", "shop", "batch-0", nil)) }) },
	PinnedPool: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			agent := newPod("ops", "agent", "lab-0", nil)
			agent.Spec.SchedulerName, agent.Spec.Tolerations = c.scheduler, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
			add(s, agent)
		})
	},
	ForcedDrain:  func(c *campus) { c.then(withNodePool("24h", "true")) },
	SlowPool:     func(c *campus) { c.batchBoot += slowBoot },
	LimitsDiffer: func(c *campus) { c.reportedMax++ },
	PausedPool: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			s.Autoscaler.Groups[0].BackedOff, s.Autoscaler.Groups[0].Error = true, "no stock"
		})
	},

	IdleGPU:          withIdleGPUs(state.IdleGPUPod{Seconds: 3600}),
	GPUUseUnreadable: gpuProblem(GPUUseUnreadable),
	GPUUseMissing:    gpuProblem(GPUUseMissing),

	LedgerAway:       reported(LedgerAway),
	LedgerLost:       reported(LedgerLost),
	SpendingUnstored: reported(SpendingUnstored),

	StartTimeout: func(c *campus) { c.labBoot += 5 * time.Minute },
	SpawnLimit:   func(c *campus) { c.spawnLimit = c.class - 1 },

	FailureLimit: func(c *campus) { c.scheduler, c.failureLimit = "tidemark", 5 },

	UnknownResource: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			s.Config.Partition.Root.Children[0].Max = resources.List{{Name: "nvidia.com/gpus"}}
		})
	},
	UnknownQueue: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) { s.Config.Settings.Signal.DisabledQueues = []string{"root.bacth"} })
	},
	NamespaceQuota: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			s.Namespaces = []*cluster.Namespace{{Name: "a", Annotations: map[string]string{"yunikorn.apache.org/namespace.quota": "{"}}}
		})
	},
	CullerScope:   reported(CullerScope),
	CullerBlind:   reported(CullerBlind),
	CullerSetting: reported(CullerSetting),

	InvalidConfig: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			_, s.ConfigProblems = config.Parse(nil, []byte("signal: {enabeld: true}"))
			s.LastGood = true
		})
	},
	RefusedQueue: planting(func(s *snapshot.Snapshot) {
		s.Queues = []state.QueueObject{{Name: "team", Live: &cluster.Queue{}, Reason: state.QueueInvalidParent, Message: "its parent does not exist"}}
	}),
	DeletedQueue: planting(func(s *snapshot.Snapshot) {
		s.Queues = []state.QueueObject{{Name: "team", LastGood: &cluster.Queue{}, InForce: true}}
	}),
	ClaimsUnanswered: planting(emptyGPUPool, markedClaim(time.Hour)),
	UncountedDevices: planting(withDevices, limitedGPUs),
	SharedDevices:    planting(heldBy("researchjob", false), heldBy("unihub", false)),
	UntestedKubernetes: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) { s.Kubernetes = "v1.99.0" })
	},
	UnreadableStatus: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) { s.Autoscaler = trim.ParseAutoscalerStatus("<html>") })
	},
	UnreadablePool: func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			group := &cluster.NodeGroup{Source: cluster.SourceOpenShift, Kind: "MachineSet", Namespace: "machines", Name: "a", Problem: "no"}
			s.Groups = []snapshot.Group{{NodeGroup: group, Record: "openshiftmachineset", Resource: "machinesets.machine.openshift.io"}}
		})
	},
}

// withNodePool adds a NodePool whose one node runs a pod with this do-not-disrupt.
func withNodePool(grace, protection string) func(*snapshot.Snapshot) {
	return func(s *snapshot.Snapshot) {
		spec := map[string]any{}
		if grace != "" {
			spec["terminationGracePeriod"] = grace
		}
		group := trim.NodePool(&unstructured.Unstructured{Object: map[string]any{
			"kind": "NodePool", "metadata": map[string]any{"name": "auto"}, "spec": map[string]any{"template": map[string]any{"spec": spec}},
		}})
		s.Groups = append(s.Groups, snapshot.Group{NodeGroup: group, Record: state.KindNodePool, Resource: "nodepools.karpenter.sh"})
		node, pod := newNode("auto-0", "auto"), newPod("ml", "notebook", "auto-0", nil)
		node.Labels[cluster.KarpenterPoolLabel], pod.Annotations = "auto", map[string]string{cluster.DoNotDisruptAnnotation: protection}
		addNode(s, node)
		add(s, pod)
	}
}

func reported(code Code) func(*campus) {
	return func(c *campus) {
		c.then(func(s *snapshot.Snapshot) {
			s.Config.Settings.Culling.Hubs = []config.Hub{{URL: "http://hub"}}
			s.Reported = []state.Problem{{Code: string(code), Message: "cause", Fix: "fix"}, {Code: string(UnknownQueue), Message: "not the culler's"}}
		})
	}
}

func TestHealthyClustersGiveNothingAndEachFaultExactlyItsFinding(t *testing.T) {
	require.Equal(t, Codes(), slices.Sorted(maps.Keys(faults)), "every code needs a fault")
	for seed := range uint64(12) {
		fresh := func() *campus { return newCampus(rand.New(rand.NewPCG(seed, 0))) }
		healthy := Examine(fresh().snapshot(t), Options{})
		require.Empty(t, healthy.Findings, "seed %d", seed)
		require.Equal(t, Healthy, healthy.Status)

		for code, plant := range faults {
			c := fresh()
			plant(c)
			s := c.snapshot(t)
			report := Examine(s, Options{})
			require.Equal(t, []Code{code}, codesOf(report), "seed %d: %+v", seed, report.Findings)
			requireUsable(t, report.Findings[0])
			accepted := Examine(s, Options{Ignore: []Code{code}})
			require.Equal(t, Healthy, accepted.Status)
			require.Contains(t, accepted.Notes, "Ignored: "+string(code)+" on "+report.Findings[0].Subject+".")

			random := rand.New(rand.NewPCG(seed, 1))
			random.Shuffle(len(s.Pods), func(i, j int) { s.Pods[i], s.Pods[j] = s.Pods[j], s.Pods[i] })
			require.Equal(t, report, Examine(s, Options{}), "the order of pods changes nothing")
		}
	}
}

func requireUsable(t *testing.T, finding Finding) {
	require.NotEmpty(t, finding.Evidence, finding.Code)
	require.NotEmpty(t, finding.Fix, finding.Code)
	for _, step := range finding.Fix {
		text := []byte(strings.Join(step.Lines, "\n"))
		switch step.Kind {
		case Settings:
			_, problems := config.Parse(nil, text)
			require.Empty(t, problems, "%s", text)
		case ChartValues, Fragment:
			require.NoError(t, yaml.Unmarshal(text, new(map[string]any)), "%s", text)
		}
	}
}

func TestWhatWasNotReadIsNeverHealthy(t *testing.T) {
	for _, part := range []snapshot.Part{
		snapshot.Nodes, snapshot.Namespaces, snapshot.Pods, snapshot.Workloads, snapshot.DaemonSets, snapshot.PriorityClasses,
		snapshot.OtherNamespaces, snapshot.Configuration, snapshot.BootTimes, snapshot.AutoscalerStatus, snapshot.PoolObjects, snapshot.CullerReport,
		snapshot.Version, snapshot.Devices, snapshot.GPUReport,
	} {
		for code, plant := range faults {
			c := fixedCampus()
			plant(c)
			s := c.snapshot(t)
			s.Unread[part] = "forbidden"
			report := Examine(s, Options{})
			require.Len(t, report.NotChecked, 1, part)
			assert.NotEqual(t, Healthy, report.Status)
			assert.NotEqual(t, slices.Contains(codesOf(report), code), slices.Contains(report.NotChecked[0].Codes, code),
				"without %s, %s is either found or listed as not checked", part, code)
		}
	}
}

func TestTheManualHasEveryCodeAndValidExamples(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/doctor.md")
	require.NoError(t, err)
	for _, code := range Codes() {
		assert.Contains(t, string(page), "| `"+string(code)+"` |")
	}
	for _, guide := range []string{"jupyterhub", "gpu-rollouts", "autoscalers", "openshift-notebooks", "../scale-down", "../idle-gpus"} {
		page, err := os.ReadFile("../../../../docs/guides/" + guide + ".md")
		require.NoError(t, err)
		examples := strings.Split(string(page), "```yaml\n# tidemark.yaml\n")[1:]
		require.NotEmpty(t, examples, guide)
		for _, example := range examples {
			example, _, _ = strings.Cut(example, "```")
			_, problems := config.ParseEdit(nil, []byte(example))
			assert.Empty(t, problems.String(), guide)
		}
	}
}
