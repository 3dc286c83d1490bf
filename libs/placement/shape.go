package placement

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/fitindex"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Shape is all that decides where a pod may run. Pods of one shape share one attempt.
type Shape struct {
	Class    *Class
	Requests resources.List
	Size     fitindex.Size
	key      shapeKey
	holders  int
}

type shapeKey struct {
	class    *Class
	requests string
}

// Class is the part of a shape that the node alone answers, whatever runs on it.
type Class struct {
	constraints cluster.Constraints
	required    nodeaffinity.RequiredNodeAffinity
	key         string
	holders     int
}

// Hold returns the pod's shape, the same one for as long as it is held. Each call needs a Release.
func (c *Cluster) Hold(pod *cluster.Pod) *Shape {
	var requests []byte
	for _, amount := range pod.Requests {
		requests = append(strconv.AppendInt(append(append(requests, amount.Name...), '='), amount.Value, 10), ',')
	}
	key := shapeKey{c.classOf(pod.Constraints), string(requests)}
	shape := c.shapes[key]
	if shape == nil {
		shape = &Shape{Class: key.class, Requests: pod.Requests, Size: fitindex.SizeOf(pod.Requests), key: key}
		c.shapes[key] = shape
		shape.Class.holders++
	}
	return c.Retain(shape)
}

// Retain holds a shape that is already held, once more.
func (c *Cluster) Retain(shape *Shape) *Shape {
	shape.holders++
	return shape
}

// Release undoes one Hold.
func (c *Cluster) Release(shape *Shape) {
	if shape.holders--; shape.holders > 0 {
		return
	}
	delete(c.shapes, shape.key)
	if shape.Class.holders--; shape.Class.holders == 0 {
		delete(c.classes, shape.Class.key)
	}
}

func (c *Cluster) classOf(constraints *cluster.Constraints) *Class {
	key, _ := json.Marshal(constraints) // plain data, which cannot fail to encode
	class := c.classes[string(key)]
	if class == nil {
		class = &Class{key: string(key)}
		if constraints != nil {
			class.constraints = *constraints
		}
		class.required = nodeaffinity.NewRequiredNodeAffinity(class.constraints.NodeSelector, &corev1.Affinity{NodeAffinity: class.constraints.NodeAffinity})
		c.classes[class.key] = class
	}
	return class
}

// Admits reports whether the node's labels, taints and state allow pods of this class.
func (c *Class) Admits(node *Node) bool {
	object := node.Object
	if object == nil {
		return false
	}
	// The controller that turns these states into taints lags behind them.
	if object.Cordoned && !c.tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) ||
		object.NotReady && !c.tolerates(corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}) {
		return false
	}
	for _, taint := range object.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !c.tolerates(taint) {
			return false
		}
	}
	var labelled corev1.Node
	labelled.Name, labelled.Labels = object.Name, object.Labels
	matches, _ := c.required.Match(&labelled) // a malformed term matches nothing, as in kube-scheduler
	return matches
}

func (c *Class) tolerates(taint corev1.Taint) bool {
	return schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), c.constraints.Tolerations, &taint, true)
}

// Obstacle says why no node, present or future, could run the shape, or returns "".
func (c *Cluster) Obstacle(shape *Shape) string {
	if unsupported := shape.Class.constraints.Unsupported; unsupported != "" {
		return "Tidemark cannot check " + unsupported + "; use the default scheduler for this pod."
	}
	return ""
}

// Need says what a node would have to offer. It reads the shape alone, so it does not change as
// nodes come and go.
func (s *Shape) Need() string {
	need := "room for another pod"
	if requests := slices.DeleteFunc(slices.Clone(s.Requests), func(a resources.Amount) bool { return a.Name == resources.Pods }); len(requests) > 0 {
		need = requests.String() + " free"
	}
	return "No node that this pod may use has " + need + "."
}
