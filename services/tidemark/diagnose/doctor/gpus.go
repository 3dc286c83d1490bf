package doctor

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/tidemark/diagnose/snapshot"
)

// DefaultIdleGPU is longer than most jobs take to load their data or to write a checkpoint.
const DefaultIdleGPU = 30 * time.Minute

const maxIdlePods = 20

func measuresGPUs(s *snapshot.Snapshot) bool { return s.Config.Settings.GPUUse != nil }

// checkGPUUse goes by the running Tidemark's sample, since this machine may not reach Prometheus.
func (e *exam) checkGPUUse() {
	if !measuresGPUs(e.Snapshot) {
		return
	}
	e.findEach(e.reported(GPUUseUnreadable), "gpuUse", "Prometheus does not say how busy GPUs are, so idle ones go unnoticed.")
	e.findEach(e.reported(GPUUseMissing), "gpuUse", "Some GPUs are not measured, so they may be idle unnoticed.")
	if e.IdleGPUs == nil || len(e.IdleGPUs.Pods) == 0 {
		return
	}
	idle, least := e.IdleGPUs, cmp.Or(e.options.IdleGPU, DefaultIdleGPU)
	named := idle.Pods[:min(len(idle.Pods), maxIdlePods)]
	if !slices.ContainsFunc(idle.Pods, func(pod state.IdleGPUPod) bool { return pod.Seconds >= least.Seconds() }) {
		for _, pod := range named[:min(len(named), maxExamples)] {
			e.note("%s", describeIdlePod(pod))
		}
		e.note("GPUs are idle in %s, in none for %s yet. --idle-gpu sets that time.", wording.Count(idle.Total, "pod"), wording.Duration(least))
		return
	}
	finding := Finding{
		Code: IdleGPU, Severity: Warning, Subject: "GPUs",
		Summary: fmt.Sprintf("Pods hold GPUs that they do not use: %s of the %s that are measured.", figure(idle.Idle), figure(idle.Measured)),
		Fix: []Step{
			{Text: "Ask their owners to end these pods, or to request fewer GPUs. Tidemark stops only notebook servers, and only with culling's gpuTimeout."},
			run("See who left how much idle this month.", "tidemark", "report", "--by", "queue,user"),
		},
	}
	for _, pod := range named {
		finding.Evidence = append(finding.Evidence, describeIdlePod(pod))
	}
	if more := idle.Total - len(named); more > 0 {
		finding.Evidence = append(finding.Evidence, fmt.Sprintf("And %s.", wording.Count(more, "further pod")))
	}
	e.find(finding)
}

func describeIdlePod(pod state.IdleGPUPod) string {
	whose := cmp.Or(pod.Queue, "another scheduler's")
	if pod.User != "" {
		whose = wording.Escape(pod.User) + " in " + whose
	}
	return fmt.Sprintf("%s/%s (%s): %s idle GPU-hours in %s, with %s of %s idle now.", pod.Namespace, pod.Name, whose,
		figure(pod.GPUSeconds/time.Hour.Seconds()), wording.Roughly(time.Duration(pod.Seconds*float64(time.Second))), figure(pod.Idle), figure(pod.GPUs))
}

// figure has up to two decimals, and never shows as zero what is not.
func figure(value float64) string {
	if value > 0 && value < 0.005 {
		return "<0.01"
	}
	return strconv.FormatFloat(math.Round(value*100)/100, 'f', -1, 64)
}
