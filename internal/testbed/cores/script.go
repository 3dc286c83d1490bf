package cores

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

var rewrite = flag.Bool("rewrite", false, "write what happens into the scripts; review the diff")

// PlayScripts plays each file in the calling package's testdata. A line that starts with "> " holds
// commands, separated by ";", that happen at one instant. The indented lines under it are what the
// services then do. With -rewrite, it writes those lines instead of checking them.
func PlayScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			script, err := os.ReadFile(path)
			require.NoError(t, err)
			played := play(newWorld(t), string(script))
			if *rewrite {
				require.NoError(t, os.WriteFile(path, []byte(played), 0o644))
				return
			}
			assert.Equal(t, string(script), played)
			if strings.Contains(played, "restart ") {
				warm := newWorld(t)
				warm.standbys = map[state.Publisher]*reader{}
				assert.Equal(t, string(script), play(warm, string(script)), "a standby must do as a cold start does")
			}
		})
	}
}

func play(w *world, script string) string {
	var played strings.Builder
	announced := map[string]bool{}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "  ") {
			continue
		}
		played.WriteString(line)
		commands, isCommand := strings.CutPrefix(line, "> ")
		if !isCommand {
			continue
		}
		for command := range strings.SplitSeq(commands, ";") {
			verb, rest, _ := strings.Cut(strings.TrimSpace(command), " ")
			w.do(verb, rest)
		}
		w.run()
		for _, event := range w.events {
			if text := describe(event.Data); text != "" && !announced[event.ID] {
				announced[event.ID] = true
				w.logf("event %s %s", event.Data.EventName(), text)
			}
		}
		for _, entry := range w.log {
			played.WriteString("  " + entry + "\n")
		}
		w.log, w.events = nil, nil
	}
	return played.String()
}

func describe(data schemas.Data) string {
	switch data := data.(type) {
	case schemas.ScaleUpRequested:
		return fmt.Sprintf("%s #%d", data.Pod.Name, data.Mark)
	case schemas.ScaleUpFulfilled:
		return fmt.Sprintf("%s #%d", data.Pod.Name, data.Mark)
	case schemas.ScaleUpRetracted:
		text := fmt.Sprintf("%s #%d %s", data.Pod.Name, data.Mark, data.Reason)
		if data.TakenBy.Name != "" {
			text += ", taken by " + data.TakenBy.Name
		}
		return text
	default:
		return ""
	}
}

func (w *world) do(verb, rest string) {
	name, options, _ := strings.Cut(rest, " ")
	switch verb {
	case "queues":
		// Keys of the partition may follow the list of root's children.
		children, more, _ := strings.Cut(rest, " with ")
		tree := `partitions: [{name: default, placementrules: [{name: provided}], queues: [{name: root, submitacl: "*", queues: ` + children + `}], ` + more + `}]`
		w.api.configure([]byte(tree), w.api.config().Settings)
	case "settings":
		w.api.configure(w.api.config().Queues, []byte(rest))
	case "namespace":
		namespace := cluster.Namespace{Name: name}
		require.NoError(w.t, yaml.UnmarshalStrict([]byte(options), &namespace))
		w.api.set(state.KindNamespace, name, &namespace)
	case "node":
		w.api.set(state.KindNode, name, w.parseNode(name, options))
	case "ready", "notready":
		w.setReady(name, verb == "ready")
	case "remove":
		w.api.set(state.KindNode, name, nil)
	case "pod":
		w.now = w.now.Add(time.Microsecond)
		pod := cluster.Pod{UID: name, Name: name, Namespace: "default", Created: w.now, Managed: true, Requests: resources.List{{Name: resources.Pods, Value: 1}}}
		w.parsePod(&pod, options)
		w.api.setPod(pod)
	case "pods":
		count, options, _ := strings.Cut(options, " ")
		n, err := strconv.Atoi(count)
		require.NoError(w.t, err)
		for i := range n {
			w.do("pod", fmt.Sprint(name, i+1, " ", options))
		}
	case "podgroup":
		group := cluster.PodGroup{GangID: cluster.GangID{Namespace: "default", Form: cluster.FormCoscheduling, Name: name}}
		require.NoError(w.t, yaml.UnmarshalStrict([]byte(options), &group.Spec))
		w.api.set(state.KindCoschedulingPodGroup, "default/"+name, &group)
	case "succeed":
		w.succeed(name)
	case "collect": // as the pod garbage collector does to one that has succeeded
		w.api.set(state.KindCompletion, name, nil)
	case "gang":
		w.describeGang(name)
	case "budget":
		budget := cluster.DisruptionBudget{Namespace: "default", Name: name}
		require.NoError(w.t, yaml.UnmarshalStrict([]byte(options), &budget))
		w.api.set(state.KindDisruptionBudget, "default/"+name, &budget)
	case "spent":
		w.spend(name, options)
	case "used":
		w.publishRecentUse(rest)
	case "daemonset":
		w.api.set(state.KindDaemonSet, "default/"+name, &cluster.DaemonSet{
			Namespace: "default", Name: name, Pods: &metav1.LabelSelector{MatchLabels: map[string]string{"daemon": name}},
			Requests: w.parseOptions(options, nil, nil).Plus(resources.List{{Name: resources.Pods, Value: 1}}),
		})
	case "autoscaler":
		var status cluster.AutoscalerStatus
		require.NoError(w.t, yaml.UnmarshalStrict([]byte(rest), &status.Groups))
		w.api.set(state.KindAutoscalerStatus, state.Only, &status)
	case "nodepool":
		group := cluster.NodeGroup{Source: cluster.SourceKarpenter, Kind: "NodePool", Name: name}
		require.NoError(w.t, yaml.UnmarshalStrict([]byte(options), &group))
		w.api.set(state.KindNodePool, name, &group)
	case "attaches":
		count, err := strconv.ParseInt(options, 10, 32)
		require.NoError(w.t, err)
		w.api.set(state.KindCSINode, name, &cluster.CSINode{Name: name, Limits: map[string]int32{diskDriver: int32(count)}})
	case "claim":
		w.addClaim(name, options)
	case "class":
		w.addClass(name, options)
	case "devices":
		w.addDevices(name, options)
	case "resourceclaim":
		w.addResourceClaim(name, "", options)
	case "unclass":
		w.api.set(state.KindDeviceClass, name, nil)
	case "undevices":
		w.api.set(state.KindResourceSlice, name, nil)
	case "relist":
		w.relistClaims()
	case "charge":
		w.describeCharge(name)
	case "unclaim":
		w.api.set(state.KindClaim, "default/"+name, nil)
	case "provision":
		w.provision(name, options)
	case "terminate":
		grace, err := time.ParseDuration(options)
		require.NoError(w.t, err)
		require.NotNil(w.t, w.api.pod(name), "no pod %s", name)
		w.terminate(name, grace)
	case "drain":
		w.endLeavingPods()
	case "edit":
		w.api.edit(name, func(pod *cluster.Pod) { w.parsePod(pod, options) })
	case "promote":
		w.now = w.now.Add(time.Microsecond)
		w.api.edit(name, func(pod *cluster.Pod) { pod.Promoted = w.now })
	case "unpromote":
		w.api.edit(name, func(pod *cluster.Pod) { pod.Promoted = time.Time{} })
	case "end":
		w.api.set(state.KindPod, name, nil)
	case "message":
		w.logf("%s", w.api.pod(name).Condition.Message)
	case "headroom":
		w.wait(time.Second)
		for _, event := range w.events {
			if data, is := event.Data.(schemas.HeadroomChanged); is {
				w.logf("%s: used %v, granted %v, headroom %v", data.Limit, data.Used, data.Granted, data.Headroom)
			}
		}
	case "wait":
		duration, err := time.ParseDuration(name)
		require.NoError(w.t, err)
		w.wait(duration)
	case "hold", "release":
		w.held[name] = verb == "hold"
	case "reject":
		w.rejected[name] = true
	case "fail":
		w.faults[name] = append(w.faults[name], fault(options))
	case "freeze", "thaw":
		if name == string(state.Watcher) {
			w.watcherFrozen = verb == "freeze"
		} else if name == "claims" {
			w.claimsFrozen = verb == "freeze"
		} else {
			w.readers[state.Publisher(name)].frozen = verb == "freeze"
		}
	case "restart":
		w.restart(state.Publisher(name))
	case "backup":
		w.backUp()
	case "wipe":
		backup := w.backup
		if name == "forgetting" {
			w.backup = nil
		}
		w.wipe()
		w.backup = backup
	default:
		w.t.Fatalf("unknown command %q", verb)
	}
}

// parseOptions reads key=value words. It returns the amounts, and hands the rest to other.
// A YAML object may follow them, for the fields that have no word.
func (w *world) parseOptions(options string, into any, other func(key, value string)) resources.List {
	if at := strings.Index(options, "{"); at >= 0 {
		require.NoError(w.t, yaml.UnmarshalStrict([]byte(options[at:]), into))
		options = options[:at]
	}
	amounts := corev1.ResourceList{}
	for _, word := range strings.Fields(options) {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "gpu":
			amounts["nvidia.com/gpu"] = resource.MustParse(value)
		case "cpu", "memory", "pods":
			amounts[corev1.ResourceName(key)] = resource.MustParse(value)
		default:
			other(key, value)
		}
	}
	return resources.FromKubernetes(amounts)
}

func (w *world) parseNode(name, options string) *cluster.Node {
	node := &cluster.Node{Name: name, Labels: map[string]string{corev1.LabelHostname: name}, Created: w.now}
	if old := w.api.node(name); old != nil {
		node.Created, node.ReadySince = old.Created, old.ReadySince
	}
	node.Allocatable = w.parseOptions(options, node, func(key, value string) { node.Labels[key] = value })
	if _, given := node.Allocatable.Lookup(resources.Pods); !given {
		node.Allocatable = node.Allocatable.Plus(resources.List{{Name: resources.Pods, Value: 110}})
	}
	return node
}

// setReady changes the condition together with the taint that the node controller keeps in step with it.
func (w *world) setReady(name string, ready bool) {
	require.NotNil(w.t, w.api.node(name), "no node %s", name)
	node := *w.api.node(name)
	node.Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady })
	node.NotReady, node.ReadySince = false, w.now
	if !ready {
		node.NotReady, node.ReadySince = true, time.Time{}
		node.Taints = append(node.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	w.api.set(state.KindNode, name, &node)
}

// constraintsOf gives the pod its own copy, since records that were published share the old one.
func constraintsOf(pod *cluster.Pod) *cluster.Constraints {
	pod.Constraints = new(*cmp.Or(pod.Constraints, &cluster.Constraints{}))
	return pod.Constraints
}

func (w *world) parsePod(pod *cluster.Pod, options string) {
	requests := w.parseOptions(options, pod, func(key, value string) {
		switch key {
		case "queue":
			pod.Wanted.Queue = "root." + value
		case "user":
			pod.Wanted.User = value
		case "group":
			pod.Wanted.Groups = strings.Split(value, ",")
		case "app":
			pod.Wanted.Application = "default/" + value
		case "placeholder":
			pod.Placeholder, pod.Buffer = true, value
		case "pool":
			constraintsOf(pod).NodeSelector = map[string]string{"pool": value}
		case "claim":
			constraintsOf(pod).Claims = []cluster.ClaimUse{{Name: value}}
		case "disks":
			for handle := range strings.SplitSeq(value, ",") {
				constraints := constraintsOf(pod)
				constraints.Disks = append(slices.Clip(constraints.Disks), cluster.Disk{Driver: diskDriver, Handle: handle})
			}
		case "on":
			pod.Node = value
		case "priority":
			priority, err := strconv.ParseInt(value, 10, 32)
			require.NoError(w.t, err)
			pod.Priority = int32(priority)
		default:
			require.True(w.t, w.parseMember(pod, key, value) || w.parseClaims(pod, key, value), "unknown option %q", key)
		}
	})
	if requests != nil {
		pod.Requests = requests.Plus(resources.List{{Name: resources.Pods, Value: 1}})
	}
}
