package doctor

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

const home = "tidemark-system"

var (
	now       = time.Date(2027, 3, 1, 6, 0, 0, 0, time.UTC)
	longAgo   = now.Add(-48 * time.Hour)
	dedicated = corev1.Taint{Key: "hub.jupyter.org/dedicated", Value: "user", Effect: corev1.TaintEffectNoSchedule}
)

// campus is a healthy cluster, until a test changes it. It has the pools "core" for the hub,
// "lab" for its users, and "batch" for the queue root.batch.
type campus struct {
	scheduler              string
	labNodes, users, seats int
	userMemory, seatMemory string
	// liveMemory and livePriority are those of the running placeholders, and seatPool is where they run.
	liveMemory              string
	seatClass, livePriority int32
	noClasses               bool
	seatPool                string

	labBoot, batchBoot             time.Duration
	declaredMax, reportedMax       int
	class, spawnLimit, quotaCores  int
	bufferPool, bufferSeat, nodeOf string
	ownClass, failureLimit         int32

	after []func(*snapshot.Snapshot)
}

func newCampus(random *rand.Rand) *campus {
	memory := fmt.Sprint(1+random.IntN(4), "Gi")
	c := &campus{
		scheduler: []string{"tidemark", "uni-user-scheduler", "default-scheduler"}[random.IntN(3)],
		labNodes:  1 + random.IntN(5), users: 1 + random.IntN(12), seats: 1 + random.IntN(4),
		userMemory: memory, seatMemory: memory, liveMemory: memory, seatClass: -1 - random.Int32N(10), seatPool: "lab",
		labBoot: time.Duration(30+random.IntN(260)) * time.Second, batchBoot: time.Duration(30+random.IntN(260)) * time.Second,
		declaredMax: 10 + random.IntN(10), class: 10 + random.IntN(55), spawnLimit: 64, quotaCores: 500,
		bufferPool: "batch", bufferSeat: "2", nodeOf: "batch-0", ownClass: -10,
	}
	c.reportedMax, c.livePriority = c.declaredMax, c.seatClass
	return c
}

func fixedCampus() *campus {
	c := newCampus(rand.New(rand.NewPCG(1, 1)))
	c.scheduler, c.users, c.seats, c.seatClass, c.livePriority = "uni-user-scheduler", 2, 3, -10, -10
	c.userMemory, c.seatMemory, c.liveMemory, c.declaredMax, c.reportedMax = "1Gi", "1Gi", "1Gi", 10, 10
	return c
}

func (c *campus) then(change func(*snapshot.Snapshot)) { c.after = append(c.after, change) }

func newNode(name, pool string, taints ...corev1.Taint) *cluster.Node {
	return &cluster.Node{
		Name: name, Labels: map[string]string{"agentpool": pool}, Created: longAgo, Taints: taints,
		Allocatable: resources.FromMap(map[string]int64{"cpu": 8000, "memory": 64 << 30, "pods": 110}),
	}
}

func newPod(namespace, name, node string, labels map[string]string, requests ...string) *corev1.Pod {
	wanted := corev1.ResourceList{}
	for i := 0; i < len(requests); i += 2 {
		wanted[corev1.ResourceName(requests[i])] = resource.MustParse(requests[i+1])
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, UID: types.UID(namespace + name), Labels: labels, CreationTimestamp: metav1.NewTime(now.Add(-time.Hour)),
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: wanted}}}},
	}
}

func add(s *snapshot.Snapshot, pod *corev1.Pod) { s.Pods = append(s.Pods, snapshot.NewPod(home, pod)) }

func addWorkload(s *snapshot.Snapshot, kind string, replicas int, pod *corev1.Pod) {
	template := &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	s.Workloads = append(s.Workloads, snapshot.NewWorkload(kind, &pod.ObjectMeta, new(int32(replicas)), template))
}

// addNode adds a node with a DaemonSet's pod and a static one, which tolerate everything.
func addNode(s *snapshot.Snapshot, node *cluster.Node) {
	daemon, static := newPod("kube-system", "logs-"+node.Name, node.Name, nil), newPod("kube-system", "proxy-"+node.Name, node.Name, nil)
	daemon.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	static.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"}
	daemon.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	for _, taint := range node.Taints {
		daemon.Spec.Tolerations = append(daemon.Spec.Tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
	}
	static.Spec.Tolerations = daemon.Spec.Tolerations
	add(s, daemon)
	add(s, static)
	s.Nodes = append(s.Nodes, node)
}

func hubLabels(component string) map[string]string {
	return map[string]string{"app": "jupyterhub", "release": "uni", "component": component}
}

func (c *campus) hubPod(name, component, pool, memory, class string, priority int32) *corev1.Pod {
	pod := newPod("uni", name, pool+"-0", hubLabels(component), "memory", memory)
	pod.Spec.SchedulerName, pod.Spec.Tolerations, pod.Spec.NodeSelector = c.scheduler, chartPlacement.Tolerations, map[string]string{"agentpool": pool}
	if !c.noClasses {
		pod.Spec.PriorityClassName, pod.Spec.Priority = class, &priority
	}
	return pod
}

func (c *campus) snapshot(t testing.TB) *snapshot.Snapshot {
	s := snapshot.New(home, now)
	addNode(s, newNode("core-0", "core"))
	addNode(s, newNode("batch-0", "batch"))
	addNode(s, newNode("side-0", "side"))
	for i := range c.labNodes {
		addNode(s, newNode(fmt.Sprint("lab-", i), "lab", dedicated))
	}

	server := newPod("uni", "hub", "core-0", hubLabels("hub"))
	server.Spec.Containers[0].Args = []string{"jupyterhub", fmt.Sprint("--JupyterHub.concurrent_spawn_limit=", c.spawnLimit), fmt.Sprint("--Spawner.consecutive_failure_limit=", c.failureLimit)}
	add(s, server)
	addWorkload(s, "deployment", 1, server)
	operator := newPod("net", "operator", "core-0", nil)
	operator.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	add(s, operator)
	for i := range c.users {
		add(s, c.hubPod(fmt.Sprint("jupyter-", i), "singleuser-server", "lab", c.userMemory, "uni-default-priority", 0))
	}
	const seatClass = "uni-user-placeholder-priority"
	addWorkload(s, "statefulset", c.seats, c.hubPod("user-placeholder", "user-placeholder", c.seatPool, c.seatMemory, seatClass, 0))
	for i := range c.seats {
		add(s, c.hubPod(fmt.Sprint("user-placeholder-", i), "user-placeholder", c.seatPool, c.liveMemory, seatClass, c.livePriority))
	}
	s.Classes = []snapshot.PriorityClass{{Name: cluster.PlaceholderPriorityClass, Value: c.ownClass}}
	if !c.noClasses {
		s.Classes = append(s.Classes, snapshot.PriorityClass{Name: "uni-default-priority"}, snapshot.PriorityClass{Name: seatClass, Value: c.seatClass})
	}

	job := newPod("research", "job", "batch-0", map[string]string{cluster.QueueKey: "root.batch"}, "cpu", "2")
	seat := newPod(home, "jobs-0", c.nodeOf, map[string]string{cluster.BufferLabel: "jobs"}, "cpu", c.bufferSeat)
	job.Spec.SchedulerName, seat.Spec.SchedulerName, job.Spec.NodeSelector = "tidemark", "tidemark", map[string]string{"agentpool": "batch"}
	add(s, job)
	add(s, seat)

	s.Boots = pools.History{"lab": {{Seconds: c.labBoot.Seconds()}}, "side": {{Seconds: c.batchBoot.Seconds()}}}
	s.Autoscaler = &cluster.AutoscalerStatus{Groups: []cluster.GroupStatus{{Name: "aks-lab-1234-vmss", Min: new(0), Max: &c.reportedMax}}}
	var problems yamlfile.Problems
	s.Config, problems = config.Parse(fmt.Appendf(nil, `
partitions:
  - name: default
    placementrules: [{name: provided}, {name: fixed, value: root.students}]
    queues:
      - name: root
        submitacl: "*"
        queues: [{name: batch}, {name: students, resources: {max: {vcore: %d, memory: 9Ti}}}]`, c.quotaCores), fmt.Appendf(nil, `
pools:
  - {name: lab, nodeSelector: {agentpool: lab}, max: %d}
  - {name: batch, nodeSelector: {agentpool: batch}, max: 4}
buffers:
  - {name: jobs, pool: %s, queue: root.batch, requests: {cpu: %s}, replicas: 1}
  - name: class
    pool: lab
    queue: root.students
    requests: {cpu: 1, memory: 4Gi}
    schedule: [{cron: "0 9 * * TUE", for: 2h, timezone: Europe/Berlin, seats: %d}]`, c.declaredMax, c.bufferPool, c.bufferSeat, c.class))
	require.Empty(t, problems.Errors())
	for _, change := range c.after {
		change(s)
	}
	return s
}

func codesOf(report Report) (codes []Code) {
	for _, finding := range report.Findings {
		codes = append(codes, finding.Code)
	}
	return codes
}
