package observing

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
	"github.com/tidemark-dev/tidemark/services/tidemark/record/journal"
)

// shutdownTaint is on a node whose machine is stopped, and so not paid for.
const shutdownTaint = "node.cloudprovider.kubernetes.io/shutdown"

// Node takes in a node as it is, or as it last was before it was deleted. What is kept is the form in which it serves:
// with the devices that come late, and without the taints that it has only as it starts or ends.
func (o *Observer) Node(object *corev1.Node, deleted bool, now time.Time) {
	node, uid := trim.Node(object), o.Names.uid(string(object.UID))
	delete(o.unlisted, uid)
	old := o.nodes[uid]
	if node.NotReady && node.HasTaint(shutdownTaint) {
		if old != nil {
			o.endNode(*old, now)
		}
		return
	}

	labels := maps.Clone(node.Labels)
	delete(labels, corev1.LabelHostname)
	n := journal.Node{
		UID: string(object.UID), Name: node.Name, Group: o.GroupOf(node), Labels: cluster.LabelsOf(labels),
		Allocatable: node.Allocatable.Positive(), Usable: !node.NotReady && !node.Cordoned, Created: o.timeOf(node.Created, now),
	}
	n.Taints = snapshot.LastingTaints(node.Taints)
	o.Names.replaceInNode(&n)
	if old != nil {
		n.Created, n.Usable, n.Allocatable = old.Created, n.Usable || old.Usable, n.Allocatable.Covering(old.Allocatable)
		if o.used[n.Name] {
			n.Taints = slices.DeleteFunc(n.Taints, func(taint corev1.Taint) bool { return !slices.Contains(old.Taints, taint) })
		}
	} else if !o.opening && n.Created.Before(o.seenUntil(now)) {
		// A node that an earlier list could have shown was stopped then, and has restarted.
		n.Created = alarms.Latest(o.timeOf(node.ReadySince, now), o.seenUntil(now))
	}
	// Empty lists are nil, as they are when read from a journal.
	n.Taints, n.Allocatable = append([]corev1.Taint(nil), n.Taints...), append(resources.List(nil), n.Allocatable...)
	if deleted {
		o.endNode(n, now)
	} else if !reflect.DeepEqual(&n, old) {
		o.note(journal.Entry{At: now, Node: &n})
	}
}

// seenUntil is a time up to which every node has been told of, even by a watch that lags.
func (o *Observer) seenUntil(now time.Time) time.Time {
	return rounded(alarms.Earliest(o.blindSince, now).Add(-time.Minute))
}

func (o *Observer) endNode(n journal.Node, now time.Time) {
	n.End = o.untoldEnd(n.Created, now)
	o.note(journal.Entry{At: now, Node: &n})
}
