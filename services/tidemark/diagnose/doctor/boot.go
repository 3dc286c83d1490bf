package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

const (
	// slowBoot is the median from which a pool counts as slow.
	slowBoot          = 5 * time.Minute
	chartStartTimeout = 300 * time.Second
)

// boot is how long a pod waits for a new node of a pool.
type boot struct {
	median, p90 time.Duration
	evidence    string
}

// bootOf returns what Tidemark measured. Failing that, pods that are older than their node show it:
// each waited for that node, and the shortest of their waits is the least that the boot can have taken.
func (e *exam) bootOf(p *pool) (b boot, known bool) {
	if !p.grows() {
		return b, false
	}
	history, source := e.Boots, "Tidemark measured"
	if len(history[p.Name]) == 0 {
		history, source = pools.History{p.Name: p.waits()}, "Pods that are older than their node show"
	}
	b.median, b.p90, known = history.BootTime(p.Name)
	if known {
		b.evidence = fmt.Sprintf("%s %s of pool %s: median %s, 90th percentile %s.",
			source, wording.Count(len(history[p.Name]), "boot"), p.Name, rounded(b.median), rounded(b.p90))
	}
	return b, known
}

func (p *pool) grows() bool { return p.Max == nil || *p.Max > p.Min }

func (p *pool) waits() (boots []pools.Boot) {
	joined, shortest := map[string]time.Time{}, map[string]time.Duration{}
	for _, node := range p.Nodes {
		joined[node.Name] = node.Created
	}
	for _, pod := range p.pods {
		wait := pod.Bound.Sub(pod.Created)
		if pod.Created.Before(joined[pod.Node]) && pod.Bound.After(pod.Created) && wait <= pools.MaxBoot && (shortest[pod.Node] == 0 || wait < shortest[pod.Node]) {
			shortest[pod.Node] = wait
		}
	}
	for _, node := range slices.Sorted(maps.Keys(shortest)) {
		boots = append(boots, pools.Boot{Seconds: shortest[node].Seconds()})
	}
	return boots
}

func (e *exam) checkSlowPools() {
	var unknown []string
	for _, p := range e.pools {
		b, known := e.bootOf(p)
		if !known && p.grows() {
			unknown = append(unknown, p.Name)
		}
		if !known || b.median < cmp.Or(e.options.SlowBoot, slowBoot) || e.isWarmed(p) {
			continue
		}
		e.find(Finding{
			Code: SlowPool, Severity: Warning, Subject: p.subject(),
			Summary:  fmt.Sprintf("A pod waits about %s for a new node, and nothing keeps a seat warm.", rounded(b.median)),
			Evidence: []string{b.evidence, "No buffer or placeholder uses the pool."},
			Fix:      e.speedUp(p, b),
		})
	}
	if unknown != nil {
		e.note("The boot time of %s is not known yet: %s.", wording.Count(len(unknown), "pool"), some(unknown))
	}
}

func (e *exam) isWarmed(p *pool) bool {
	return slices.ContainsFunc(p.pods, func(pod *snapshot.Pod) bool { return pod.Placeholder }) ||
		slices.ContainsFunc(e.Config.Settings.Buffers, func(buffer config.Buffer) bool {
			return slices.Contains(e.poolsOf(buffer), p) && e.peakOf(buffer).seats > 0
		})
}

func (e *exam) speedUp(p *pool, b boot) []Step {
	size := resources.List{{Name: resources.CPU, Value: 1000}}
	for _, amount := range p.Template.Allocatable {
		if resources.IsAccelerator(amount.Name) && amount.Value > 0 {
			size = size.Plus(resources.List{resources.Whole(amount.Name, 1)})
		}
	}
	requests := flowRequests(size) + "  # a guess: put in what one pod requests"
	if usual := commonest(p.pods); len(usual) > 0 && len(seatSize(usual[0].Requests)) > 0 {
		requests = flowRequests(usual[0].Requests)
	}
	buffer := []string{"- name: spare"}
	for _, line := range p.placementLines() {
		buffer = append(buffer, "  "+line)
	}
	steps := []Step{
		{"Keep a seat warm, at the price of an idle node. Add this to tidemark.yaml, with a schedule if the seat is wanted only at times.",
			Settings, nested("buffers", append(buffer, "  requests: "+requests, "  replicas: 1")...)},
		run("Or warm one only before each rollout. Put in the workload's namespace and name.",
			"tidemark", "warm", "-n", "NAMESPACE", "--like", "deployment/NAME", "--for", rounded(max(30*time.Minute, 2*b.p90).Round(time.Minute)), "--wait"),
	}
	if name := p.aksName(); name != "" && p.Standby == 0 {
		steps = append(steps, run("Or have AKS stop nodes instead of deleting them, which keeps their images. The pool needs managed OS disks.",
			"az", "aks", "nodepool", "update", "--resource-group", "GROUP", "--cluster-name", "CLUSTER", "--name", name, "--scale-down-mode", "Deallocate"))
	}
	return append(steps, Step{"Pulling the image comes on top of the boot. To pull it ahead, add this to the buffer.", Fragment, []string{"images: [IMAGE]"}})
}

// aksName is the pool's name at AKS, or empty if it is not a pool of AKS.
func (p *pool) aksName() string {
	labels := []map[string]string{p.Selector, p.Template.Labels}
	if len(p.Nodes) > 0 {
		labels = append(labels, p.Nodes[0].Labels)
	}
	for _, set := range labels {
		for _, key := range []string{"kubernetes.azure.com/agentpool", "agentpool"} {
			if set[key] != "" && p.Source != cluster.SourceKarpenter {
				return set[key]
			}
		}
	}
	return ""
}

// hubSetting returns a setting as the hub's objects show it, else as a flag gives it, else the chart's default.
func (e *exam) hubSetting(h *hub, setting snapshot.Setting, flag string, given *int32, usual int32) (value snapshot.Value, assumed bool) {
	if h.deployment != nil {
		if value, read := h.deployment.Settings[setting]; read {
			return value, false
		}
	}
	if given != nil {
		return snapshot.Value{Number: *given, Source: flag}, false
	}
	e.note("The %s of %s is assumed to be the chart's default, %d, since its Secret is not read. Pass %s if yours differs.", setting, h.subject(), usual, flag)
	return snapshot.Value{Number: usual, Source: "assumed: the chart's default; pass " + flag + " if yours differs"}, true
}

func severityOf(assumed bool) Severity {
	if assumed {
		return Warning
	}
	return Error
}

func (e *exam) checkStartTimeouts() {
	boots := map[*pool]boot{}
	for _, p := range e.pools {
		boots[p], _ = e.bootOf(p)
	}
	for _, h := range e.hubs {
		var slowest boot
		placements := h.placements()
		for _, p := range e.pools {
			if boots[p].p90 > slowest.p90 && slices.ContainsFunc(placements, p.admits) {
				slowest = boots[p]
			}
		}
		if slowest.p90 == 0 {
			continue
		}
		value, assumed := e.hubSetting(h, snapshot.StartTimeout, "--hub-start-timeout", e.options.HubStartSeconds, int32(chartStartTimeout.Seconds()))
		timeout := time.Duration(value.Number) * time.Second
		if timeout > slowest.p90 {
			continue
		}
		// The margin is for pulling the image, which the boot does not include.
		enough := (slowest.p90 + chartStartTimeout + time.Minute - 1).Truncate(time.Minute)
		e.find(Finding{
			Code: StartTimeout, Severity: severityOf(assumed), Subject: h.subject(),
			Summary:  "The hub gives up on a user before a new node has booted.",
			Evidence: []string{fmt.Sprintf("Its start timeout is %s (%s).", rounded(timeout), value.Source), slowest.evidence},
			Fix:      h.change(snapshot.StartTimeout, int(enough.Seconds()), "singleuser", "startTimeout"),
		})
	}
}

// change sets a hub's setting where it was read, since that overrides the chart's value.
func (h *hub) change(setting snapshot.Setting, to int, section, key string) []Step {
	if h.deployment != nil {
		if value, read := h.deployment.Settings[setting]; read {
			return []Step{{Text: fmt.Sprintf("Set %s to %d in %s, and restart the hub.", setting, to, value.Source)}}
		}
	}
	return []Step{setValues(section, fmt.Sprintf("%s: %d", key, to))}
}
