package devices

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// plugins is how far the pods are followed that have no claims but request devices. Where only device plugins serve
// them, to follow them would halve the rate at which they are placed. Neither field is ever set back.
type plugins struct {
	// ignored yields all pods, and is nil once they are followed.
	ignored iter.Seq2[*cluster.Pod, string]
	// extended is set by the first class or claim for an extended resource.
	extended bool
}

// IgnorePlugins has a new registry pass over the pods of device plugins until a class, a claim, a rule or a flavor
// bears on them. It then takes them from all, which yields each pod that SetPod was given, with the node that it has entered, if any.
func (r *Registry) IgnorePlugins(all iter.Seq2[*cluster.Pod, string]) { r.plugins.ignored = all }

// bearsOn reports whether the registry may have a say in what a pod's containers request.
func (r *Registry) bearsOn(pod *cluster.Pod) bool {
	if r.plugins.ignored != nil {
		return pod.OwnRequests().NamesClass()
	}
	return requestsDevices(pod)
}

func (r *Registry) followPlugins() {
	all := r.plugins.ignored
	if r.plugins.ignored = nil; all == nil {
		return
	}
	for pod, node := range all {
		if r.users[pod.UID] == nil {
			if r.SetPod(pod.UID, pod); node != "" {
				r.Enter(pod, node)
			}
		}
	}
}

// extend gives every pod that requests devices the claim for them.
func (r *Registry) extend() {
	if !r.plugins.extended {
		r.plugins.extended = true
		for _, uid := range slices.Sorted(maps.Keys(r.users)) {
			r.SetPod(uid, r.users[uid].pod)
		}
		r.followPlugins()
	}
}

func isForExtended(record state.Record) bool {
	if class := state.ValueOf[cluster.DeviceClass](record); class != nil {
		return class.Resource != ""
	}
	return (record.Kind == state.KindResourceClaim || record.Kind == state.KindAllocation) && strings.Contains(record.Key, extendedInfix)
}
