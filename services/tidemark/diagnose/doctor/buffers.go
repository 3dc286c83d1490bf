package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// poolsOf returns the pools in which a buffer's seats can be.
func (e *exam) poolsOf(buffer config.Buffer) []*pool {
	return filter(e.pools, func(p *pool) bool {
		if buffer.Pool != "" {
			return p.Name == buffer.Pool && p.Source != snapshot.SourceNodes
		}
		return p.admits(snapshot.Placement{NodeSelector: buffer.NodeSelector, Tolerations: buffer.Tolerations})
	})
}

func (e *exam) queueTree() *queues.Tree {
	tree := queues.New(e.Config)
	for _, namespace := range e.Namespaces {
		tree.SetNamespace(namespace.Name, namespace)
	}
	return tree
}

func setOnBuffer(buffer config.Buffer, lines ...string) Step {
	return Step{"Set this on the buffer " + buffer.Name + " in tidemark.yaml.", Fragment, lines}
}

func (e *exam) checkBufferPools() {
	for _, buffer := range e.Config.Settings.Buffers {
		if buffer.Pool == "" {
			continue
		}
		finding := Finding{
			Code: BufferUnknownPool, Severity: Error, Subject: "buffer " + buffer.Name,
			Summary: "Tidemark cannot tell which nodes the buffer's pool has, so it keeps no seat warm.",
		}
		switch hosts := e.poolsOf(buffer); {
		case len(hosts) == 0:
			finding.Evidence = []string{"Pool " + buffer.Pool + " is neither declared nor discovered."}
		case len(hosts[0].Selector) == 0 && hosts[0].Declared == nil:
			finding.Evidence = []string{"Pool " + buffer.Pool + " is discovered, but no label is known to pick out its nodes."}
		default:
			continue
		}
		selector, known := "{LABEL: VALUE}", []string(nil)
		for _, p := range e.pools {
			if p.Source != snapshot.SourceNodes {
				known = append(known, p.Name)
			} else if p.Name == buffer.Pool {
				selector = flowMap(p.Selector)
			}
		}
		if known != nil {
			finding.Evidence = append(finding.Evidence, "The known pools are "+some(known)+".")
		}
		finding.Fix = []Step{{
			"Correct the name, or declare the pool in tidemark.yaml.", Settings,
			nested("pools", "- name: "+scalar(buffer.Pool), "  nodeSelector: "+selector),
		}}
		e.find(finding)
	}
}

// checkBufferUsers reports a buffer that serves none of the pods that it could be meant for.
// It may rightly serve only some, since queues and pools hold work of many kinds.
func (e *exam) checkBufferUsers() {
	if len(e.Config.Settings.Buffers) == 0 {
		return
	}
	tree, byQueue, seats := e.queueTree(), map[string][]*snapshot.Pod{}, map[string][]*snapshot.Pod{}
	for _, pod := range e.Pods {
		if pod.Buffer != "" {
			seats[pod.Buffer] = append(seats[pod.Buffer], pod)
		} else if pod.Managed && !pod.Placeholder && !pod.PerNode {
			account := tree.AccountOf(pod.Pod)
			for queue := account.Queue; queue != ""; queue = queuepath.Parent(queue) {
				byQueue[queue] = append(byQueue[queue], pod)
			}
		}
	}
	for _, buffer := range e.Config.Settings.Buffers {
		users, hosts := byQueue[buffer.Queue], e.poolsOf(buffer)
		if buffer.Queue == "" {
			users = filter(byQueue[queuepath.Root], func(pod *snapshot.Pod) bool { return slices.Contains(hosts, e.poolOf[pod.Node]) })
		}
		if len(users) == 0 {
			e.note("No pod that buffer %s could serve is running, so its seats were compared with none.", buffer.Name)
			continue
		}
		e.checkSeatSize(buffer, users)
		if buffer.Queue != "" {
			e.checkSeatNodes(buffer, seats[buffer.Name], users)
		}
	}
}

func (e *exam) checkSeatSize(buffer config.Buffer, users []*snapshot.Pod) {
	seat := withSlot(buffer.Requests)
	fits := func(pod *snapshot.Pod) bool {
		// A claim's devices go by other names than those that a pod requests.
		return !slices.ContainsFunc(pod.Requests, func(a resources.Amount) bool {
			return a.Value > seat.Get(a.Name) && (!resources.IsDevice(a.Name) || len(buffer.ClaimTemplates) == 0 && !seat.NamesClass())
		})
	}
	if slices.ContainsFunc(users, fits) {
		return
	}
	usual := commonest(users)
	e.find(Finding{
		Code: BufferTooSmall, Severity: Warning, Subject: "buffer " + buffer.Name,
		Summary: "No pod that the buffer could serve fits one seat, so each takes several, or waits.",
		Evidence: []string{
			fmt.Sprintf("A seat is %s.", describeSize(seat)),
			fmt.Sprintf("The commonest size of a pod is %s: %s.", describeSize(usual[0].Requests), listPods(usual, "pod")),
		},
		Fix: []Step{setOnBuffer(buffer, "requests: "+flowRequests(seat.Covering(usual[0].Requests)))},
	})
}

func withSlot(requests resources.List) resources.List {
	return requests.Plus(resources.List{{Name: resources.Pods, Value: 1}})
}

func (e *exam) checkSeatNodes(buffer config.Buffer, seats, users []*snapshot.Pod) {
	strays, nodes := e.strays(seats, users)
	if len(strays) == 0 {
		return
	}
	user := commonest(users)[0]
	fix := setOnBuffer(buffer, "nodeSelector: "+flowMap(user.NodeSelector))
	if p := e.poolOf[user.Node]; p != nil {
		fix.Lines = p.placementLines()
	}
	fix.Text = strings.TrimSuffix(fix.Text, ".") + ", in place of its pool, nodeSelector and tolerations."
	e.find(Finding{
		Code: BufferWrongNodes, Severity: Warning, Subject: "buffer " + buffer.Name,
		Summary: "The buffer holds seats on nodes that the pods of its queue cannot use.",
		Evidence: []string{
			fmt.Sprintf("On %s: %s.", some(nodes), listPods(strays, "placeholder")),
			fmt.Sprintf("Selectors, affinity or taints keep every pod of %s off: %s.", buffer.Queue, listPods(users, "pod")),
		},
		Fix: []Step{fix},
	})
}

// placementLines are the keys that put a buffer in the pool.
func (p *pool) placementLines() []string {
	if p.Source != snapshot.SourceNodes {
		return []string{"pool: " + scalar(p.Name)}
	}
	lines := []string{"nodeSelector: " + flowMap(p.Selector)}
	for i, taint := range p.Template.Taints {
		if i == 0 {
			lines = append(lines, "tolerations:")
		}
		lines = append(lines, "  - "+flowToleration(taint))
	}
	return lines
}

func (e *exam) checkBufferCutoff() {
	class, exists := e.classValue(cluster.PlaceholderPriorityClass)
	if len(e.Config.Settings.Buffers) == 0 || !e.Config.Settings.Signal.Enabled {
		return
	}
	if !exists {
		class, _ = e.classValue("")
	}
	cutoff := e.cutoff()
	if class.value >= cutoff.value {
		return
	}
	const name = cluster.PlaceholderPriorityClass
	e.find(Finding{
		Code: BufferBelowCutoff, Severity: Error, Subject: "buffers",
		Summary:  "The priority of Tidemark's placeholders is below Cluster Autoscaler's cutoff, so it adds no node for them.",
		Evidence: []string{fmt.Sprintf("A new placeholder gets priority %s.", class), fmt.Sprintf("The autoscaler's cutoff is %s.", cutoff)},
		Fix: []Step{{"Make the class anew, and replace the placeholders. Tidemark gives their seats to users at any priority.", Command, []string{
			shell("kubectl", "delete", "priorityclass", name, "--ignore-not-found"),
			shell("kubectl", "create", "priorityclass", name, fmt.Sprint("--value=", cutoff.value), "--preemption-policy=Never"),
			shell("kubectl", "-n", e.Home, "delete", "pods", "-l", cluster.BufferLabel),
		}}},
	})
}
