package main

import (
	"flag"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
)

var scale = flag.Float64("scale", 1, "shrinks guarantee, flood, preemption, hopeless, gangs, claims and costly-claims, and the Go benchmarks of the same, for a smoke test")

func scaled(count int) int { return max(1, int(float64(count)**scale)) }

func nodeName(i int) string { return fmt.Sprint("n", i) }
func podName(i int) string  { return fmt.Sprint("p", i) }

// sized gives every pod a memory request of its own, so that no two can share an attempt.
func sized(i, millicores int) *lab.PodBuilder {
	return lab.Pod(podName(i)).Request(corev1.ResourceCPU, fmt.Sprint(millicores, "m")).Request(corev1.ResourceMemory, fmt.Sprint(262144+i, "Ki"))
}

// indexed is labelled as a pod of an Indexed Job is, so that no two have the same labels.
func indexed(i int) *lab.PodBuilder {
	const job, uid = "sweep", "6f1c2a9e-4b7d-4e53-9a10-3c8d5e7f2b64"
	index := fmt.Sprint(i)
	return lab.Pod(job+"-"+index).
		Label(batchv1.JobNameLabel, job).Label("job-name", job).Label(batchv1.ControllerUidLabel, uid).Label("controller-uid", uid).
		Label(batchv1.JobCompletionIndexAnnotation, index).Annotate(batchv1.JobCompletionIndexAnnotation, index)
}

// large is a busy cluster. For each five nodes it has 150 running pods, 50 waiting, a queue and ten users.
// No waiting pod fits a node, and about a third of them fit their quota.
type large struct{ nodes int }

const leavesPerParent = 25

func (l large) running() int { return 30 * l.nodes }
func (l large) waiting() int { return 10 * l.nodes }
func (l large) queues() int  { return l.nodes / 5 }

func (l large) queuesFile() string {
	var text strings.Builder
	text.WriteString("partitions:\n- name: default\n  queues:\n  - name: root\n    submitacl: '*'\n" +
		"    limits: [{users: ['*'], maxresources: {vcore: 60}}]\n    queues:\n    - name: open\n")
	for i := range l.queues() {
		if i%leavesPerParent == 0 {
			fmt.Fprintf(&text, "    - name: d%d\n      resources: {max: {vcore: %d}}\n      queues:\n", i/leavesPerParent, 400*leavesPerParent)
		}
		fmt.Fprintf(&text, "      - {name: q%d, resources: {max: {vcore: 420, memory: 4Ti}}}\n", i)
	}
	return text.String()
}

func (l large) node(i int) *corev1.Node {
	return &lab.Node(nodeName(i)).CPU(64).Offer(corev1.ResourceMemory, "256Gi").
		Label(corev1.LabelTopologyZone, fmt.Sprint("z", i%3)).Label("pool", fmt.Sprint("pool", i%4)).Node
}

// owned puts a pod in a queue, under a user, in a group of twenty replicas.
func (l large) owned(pod *lab.PodBuilder, i int) *lab.PodBuilder {
	user := i % (2 * l.nodes)
	queue := user % l.queues()
	return pod.Queue(fmt.Sprintf("root.d%d.q%d", queue/leavesPerParent, queue)).User(fmt.Sprint("u", user)).Label("app", fmt.Sprint("a", i/20))
}

// pod returns the running pods first, then the waiting ones.
func (l large) pod(i int) *corev1.Pod {
	if i < l.running() {
		return &l.owned(sized(i, 1950+i%101), i).On(nodeName(i / 30)).Pod
	}
	pod := l.owned(sized(i, 7000+i%997), i)
	if i%2 == 0 {
		pod.Select("pool", fmt.Sprint("pool", i/2%4))
	}
	return &pod.Pod
}
