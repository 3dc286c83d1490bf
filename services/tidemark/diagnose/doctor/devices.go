package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/multimap"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// checkUnansweredClaims goes by the pods' conditions. An autoscaler answers a claim only if it knows the devices of a node that does not exist yet.
func (e *exam) checkUnansweredClaims() {
	timeout := e.Config.Settings.Signal.GrantTimeout
	byPool, poolless := map[*pool][]*snapshot.Pod{}, []*snapshot.Pod(nil)
	for _, pod := range e.Pods {
		since := pod.Condition.Since
		if !pod.IsAsk() || !pod.Marked() || since.IsZero() || e.Taken.Sub(since) <= timeout || pod.Devices == nil && !pod.Requests.NamesClass() {
			continue
		}
		hosts := e.deviceHosts(pod)
		if len(hosts) == 0 {
			poolless = append(poolless, pod)
		}
		for _, p := range hosts {
			byPool[p] = append(byPool[p], pod)
		}
	}
	waiting := func(pods []*snapshot.Pod) string {
		return fmt.Sprintf("Asking for a node for over %s, with resource claims: %s.", wording.Duration(timeout), listPods(pods, "pod"))
	}
	for _, p := range e.pools {
		finding := Finding{Code: ClaimsUnanswered, Severity: Error, Subject: p.subject()}
		switch pods := byPool[p]; {
		// A pool that is paused, full or growing has another story.
		case len(pods) == 0 || p.Pause != "" || p.Full() || p.Joining > 0:
		case p.Source == cluster.SourceKarpenter:
			finding.Summary = "No node comes for pods with resource claims. Karpenter ignores such pods unless it is told otherwise."
			finding.Evidence, finding.Fix = []string{waiting(pods), "The pool is a NodePool of Karpenter."}, []Step{karpenterFix, or(pluginFix)}
			e.find(finding)
		case p.Size == 0:
			finding.Summary = "No node comes for pods with resource claims. The autoscaler cannot see the devices of a pool that has no node, or it ignores claims."
			finding.Evidence = []string{waiting(pods), "The pool is at zero nodes, so no ResourceSlice shows the autoscaler what a new one would have."}
			finding.Fix = []Step{minimumFix, or(describeFix), or(pluginFix)}
			e.find(finding)
		}
	}
	if len(poolless) > 0 {
		e.find(Finding{
			Code: ClaimsUnanswered, Severity: Warning, Subject: "resource claims",
			Summary:  "No node comes for pods with resource claims. The autoscaler may not see the devices of a pool at zero nodes, or may ignore claims.",
			Evidence: []string{waiting(poolless), "No pool that is declared or discovered could have their devices."},
			Fix:      []Step{minimumFix, or(describeFix), or(karpenterFix), or(pluginFix)},
		})
	}
}

var (
	minimumFix = Step{Text: "Keep one node in the pool, by its minimum at the autoscaler, so that Cluster Autoscaler has slices to copy. " +
		"Before 1.35, it also needs --enable-dynamic-resource-allocation."}
	describeFix = Step{Text: "Describe the devices to the autoscaler, if its provider allows. " +
		"With Cluster API, that is the annotation capacity.cluster-autoscaler.kubernetes.io/dra-driver."}
	karpenterFix = Step{Text: "Run Karpenter 1.14 or later with IGNORE_DRA_REQUESTS=false. Its cloud provider must describe the devices of each instance type."}
	pluginFix    = Step{Text: "Have the pods request an extended resource such as nvidia.com/gpu, which autoscalers count without a node."}
)

func or(step Step) Step {
	step.Text = "Or " + strings.ToLower(step.Text[:1]) + step.Text[1:]
	return step
}

// deviceHosts returns the pools that admit the pod and are known to have devices, or else those that may turn out to.
func (e *exam) deviceHosts(pod *snapshot.Pod) []*pool {
	hosts := filter(e.pools, func(p *pool) bool { return p.Source != snapshot.SourceNodes && p.admits(pod.Placement) })
	if known := filter(hosts, func(p *pool) bool { return p.Template.Allocatable.NamesClass() }); len(known) > 0 {
		return known
	}
	return filter(hosts, func(p *pool) bool {
		amount, known := p.Template.Offers(cluster.DefaultGPU)
		return amount > 0 || !known
	})
}

// checkUncountedDevices goes by the devices, since one that is in several classes counts through any of them.
func (e *exam) checkUncountedDevices() {
	limited := e.Config.Limited()
	for _, budget := range e.Config.Settings.Budgets {
		limited = slices.AppendSeq(limited, maps.Keys(budget.Hours))
	}
	for _, namespace := range e.Namespaces {
		for _, amount := range queues.NamespaceResources(namespace) {
			limited = append(limited, amount.Name)
		}
	}
	gpu := e.limitedGPU(limited)
	if gpu == "" {
		return
	}
	for _, amount := range e.DeviceCharges() {
		class, uncounted := strings.CutPrefix(amount.Name, resources.ClassPrefix)
		if !uncounted || !resources.IsAccelerator(amount.Name) || slices.Contains(limited, amount.Name) {
			continue
		}
		e.find(Finding{
			Code: UncountedDevices, Severity: Warning, Subject: "class " + class,
			Summary: "The class's devices count toward no quota, so a claim gets around the limits on GPUs.",
			Evidence: []string{
				fmt.Sprintf("Queues or budgets limit %s.", gpu),
				fmt.Sprintf("No rule of devices in tidemark.yaml, and no extendedResourceName, covers %s.", amount),
			},
			Fix: []Step{{
				"Add this to tidemark.yaml. If a device is a part of a GPU, add a charge such as 1/7.", Settings,
				nested("devices", fmt.Sprintf("- {class: %s, resource: %s}", scalar(class), scalar(gpu))),
			}},
		})
	}
}

// limitedGPU returns an accelerator that is limited, by itself or by model, or "".
func (e *exam) limitedGPU(limited []string) string {
	gpus := filter(limited, func(name string) bool {
		return resources.IsAccelerator(name) && !resources.IsClass(name)
	})
	for _, flavor := range filter(e.Config.Settings.Flavors, func(f config.Flavor) bool { return slices.Contains(limited, f.QuotaName()) }) {
		gpus = append(gpus, flavor.Resource)
	}
	switch {
	case len(gpus) == 0:
		return ""
	case slices.Contains(gpus, cluster.DefaultGPU):
		return cluster.DefaultGPU
	default:
		return slices.Min(gpus)
	}
}

// checkDeviceSchedulers takes the devices that one driver has on the nodes of one pool together, since the next pod may go to any of them.
func (e *exam) checkDeviceSchedulers() {
	pods, local := map[string]*snapshot.Pod{}, map[[2]string]string{}
	for _, pod := range e.Pods {
		pods[pod.UID] = pod
	}
	for _, slice := range e.Slices {
		if p := e.poolOf[ptr.Deref(slice.Spec.NodeName, "")]; p != nil {
			local[[2]string{slice.Spec.Driver, slice.Spec.Pool.Name}] = p.subject()
		}
	}
	holders := multimap.Sets[string, *snapshot.Pod]{}
	for _, claim := range e.Claims {
		for _, result := range claim.Allocation.Devices.Results {
			where := cmp.Or(local[[2]string{result.Driver, result.Pool}], "device pool "+result.Pool)
			for _, uid := range claim.ReservedFor {
				// A device with admin access is taken from nobody.
				if pod := pods[uid]; pod != nil && !ptr.Deref(result.AdminAccess, false) {
					holders.Add(result.Driver+" in "+where, pod)
				}
			}
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(holders)) {
		bySchedulers := multimap.Lists[string, *snapshot.Pod]{}
		for pod := range holders[subject] {
			bySchedulers.Add(pod.Scheduler, pod)
		}
		if len(bySchedulers) < 2 {
			continue
		}
		finding := Finding{
			Code: SharedDevices, Severity: Warning, Subject: "driver " + subject,
			Summary: "Several schedulers allocate the same devices. Nothing arbitrates between them, and the API server accepts one device in two claims.",
			Fix: []Step{{
				"Leave these devices to one scheduler: taint their nodes and keep the others' pods off, or add this to the spec of those pods.",
				Fragment, []string{"schedulerName: " + cluster.SchedulerName},
			}},
		}
		for _, scheduler := range slices.Sorted(maps.Keys(bySchedulers)) {
			finding.Evidence = append(finding.Evidence, fmt.Sprintf("%s allocated some to %s.", scheduler, listPods(bySchedulers[scheduler], "pod")))
		}
		e.find(finding)
	}
}
