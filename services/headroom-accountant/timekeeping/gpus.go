package timekeeping

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

// A sample counts from the heartbeat after it until the next sample, as a part of each pod's stint. So it is entered
// with the time that it is of, and exactly as often. The ledger's runs do not keep it: time that is caught up is not measured.

// GPUSample is what Prometheus has said of GPUs. The zero value measures none.
type GPUSample struct {
	// Pods is by "namespace/name", and is of the Window before now.
	Pods   map[string]gpuuse.Use
	Window time.Duration
	// Life is how long it counts unless another follows.
	Life time.Duration
}

// GPUSurvey is what a sample says of the pods that hold GPUs.
type GPUSurvey struct {
	// Held, Measured and Idle count GPUs. Each is a part of the one before.
	Held, Measured, Idle float64
	// IdlePods has the most idle GPU-seconds first.
	IdlePods []state.IdleGPUPod
	// Missing names, in order, the pods that should have series by now and have none.
	Missing []string
}

// gauging is the last sample, while it counts.
type gauging struct {
	// uses is by UID, and has only pods that hold a GPU.
	uses        map[string]gpuuse.Use
	from, until time.Time
	// spells has the pods whose last measurement, however old, found an idle GPU. Their figures run up to from.
	spells map[string]state.IdleGPUPod
}

// gaugedParts returns how much of a charge was measured, and how much of that was idle. Each series stands for one GPU at most,
// and for another kind of accelerator only in a pod that has no GPU. A slice that is charged as a fraction counts as that fraction.
func gaugedParts(charge resources.List, use gpuuse.Use) (measured, idle resources.List) {
	if use.GPUs == 0 {
		return nil, nil
	}
	hasGPU, series := slices.ContainsFunc(charge, isGPU), int64(use.GPUs)
	for _, amount := range charge {
		if series == 0 || !resources.IsAccelerator(amount.Name) || hasGPU && !isGPU(amount) {
			continue
		}
		unit := resources.Unit(amount.Name)
		value := min(amount.Value, series*unit)
		measured, series = append(measured, resources.Amount{Name: amount.Name, Value: value}), series-(value+unit-1)/unit
		// No series says of which resource it is. What a whole device cannot take of the idle share goes to the next.
		due := measured.Accelerators()*int64(use.Idle)/int64(use.GPUs) - idle.Accelerators()
		idle = append(idle, resources.Amount{Name: amount.Name, Value: min(value, due*unit/resources.Thousandths)})
	}
	return measured, idle
}

// Counting reports whether samples are of any use yet.
func (k *Timekeeper) Counting() bool { return k.tally != nil }

// InheritIdle takes up the figures that an earlier term has published.
func (k *Timekeeper) InheritIdle(pods []state.IdleGPUPod) {
	k.gauging.spells = map[string]state.IdleGPUPod{}
	for _, pod := range pods {
		k.gauging.spells[pod.UID] = pod
	}
}

// Gauge replaces the last sample. It must not be called before Counting.
func (k *Timekeeper) Gauge(sample GPUSample) (survey GPUSurvey) {
	now, before := k.tally.now, k.gauging.uses
	k.endGauging(now)
	next := gauging{uses: map[string]gpuuse.Use{}, from: now, until: now.Add(sample.Life), spells: map[string]state.IdleGPUPod{}}
	var held, measured, idle int64
	for _, p := range k.pods {
		if p.stint == nil || p.stint.Key.Kind == ledger.Warm || p.stint.Amounts.Accelerators() == 0 {
			continue
		}
		name, age := p.stint.Key.Namespace+"/"+p.facts.name, now.Sub(p.facts.started)
		use, seen := sample.Pods[name]
		if !seen && age > 2*sample.Window && p.facts.deadline.IsZero() && slices.ContainsFunc(p.stint.Amounts, isGPU) {
			survey.Missing = append(survey.Missing, name)
		}
		// The samples of a younger pod's name may be those of the pod before it.
		if seen = seen && age >= sample.Window; seen {
			next.uses[p.uid] = use
		}
		if next.uses[p.uid] != before[p.uid] {
			k.touch(p)
		}
		measuredPart, idlePart := gaugedParts(p.stint.Amounts, next.uses[p.uid])
		ownIdle := idlePart.Accelerators()
		held, measured, idle = held+p.stint.Amounts.Accelerators(), measured+measuredPart.Accelerators(), idle+ownIdle
		switch spell, had := k.gauging.spells[p.uid]; {
		case ownIdle > 0:
			spell.Pod = schemas.Pod{Namespace: p.stint.Key.Namespace, Name: p.facts.name, UID: p.uid}
			spell.Queue, spell.User = p.stint.Key.Queue, p.stint.Key.User
			spell.GPUs, spell.Idle = p.stint.Amounts.AcceleratorCount(), countOf(ownIdle)
			next.spells[p.uid], survey.IdlePods = spell, append(survey.IdlePods, spell)
		case had && !seen:
			next.spells[p.uid] = spell
		}
	}
	k.gauging, survey.Held, survey.Measured, survey.Idle = next, countOf(held), countOf(measured), countOf(idle)
	slices.Sort(survey.Missing)
	slices.SortFunc(survey.IdlePods, func(a, b state.IdleGPUPod) int {
		return cmp.Or(cmp.Compare(b.GPUSeconds, a.GPUSeconds), cmp.Compare(b.Idle, a.Idle), cmp.Compare(a.UID, b.UID))
	})
	return survey
}

func countOf(thousandths int64) float64 { return float64(thousandths) / resources.Thousandths }

// isGPU is false for other accelerators, such as FPGAs, of which nobody expects a series.
func isGPU(amount resources.Amount) bool {
	return resources.IsAccelerator(amount.Name) && (strings.Contains(amount.Name, "gpu") || strings.Contains(amount.Name, "nvidia"))
}

// endGauging brings the spells up to a time, from which the last sample counts no more.
func (k *Timekeeper) endGauging(at time.Time) {
	seconds := at.Sub(k.gauging.from).Seconds()
	for uid, spell := range k.gauging.spells {
		if k.gauging.uses[uid].Idle > 0 {
			spell.Seconds, spell.GPUSeconds = spell.Seconds+seconds, spell.GPUSeconds+seconds*spell.Idle
			k.gauging.spells[uid] = spell
		}
	}
	k.gauging.uses, k.gauging.until = nil, time.Time{}
}

// expireGauging keeps a sample from counting for a time in which no other came. It goes before all else in the window.
func (k *Timekeeper) expireGauging(w *window) {
	if k.gauging.until.IsZero() || !w.End.After(k.gauging.until) {
		return
	}
	k.endGauging(w.Start)
	var gauged []*pod
	for _, p := range k.pods {
		if p.stint != nil && p.stint.use.GPUs > 0 {
			gauged = append(gauged, p)
		}
	}
	slices.SortFunc(gauged, byUID)
	for _, p := range gauged {
		bare := *p.stint
		bare.use = gpuuse.Use{}
		p.stint, p.since = w.replace(p.uid, p.stint, &bare, w.Start), w.Start
	}
}
