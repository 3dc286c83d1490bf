package culling

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/gpuuse"
)

// GPUs is one reading of what the GPUs did in the time that GPUSpan gave.
type GPUs struct {
	// Pods is keyed by namespace/name.
	Pods map[string]gpuuse.Use
	Err  error
}

// GPUSpan returns how far back the next reading must look, so that no use falls between two.
func (s *Source) GPUSpan(now time.Time) time.Duration { return min(now.Sub(s.gpuSampled), s.longGap()) }

// SampledGPUs takes a reading for the servers that were just listed. Time that it does not cover is not idle time.
func (s *Source) SampledGPUs(gpus GPUs, now time.Time) {
	if gpus.Err != nil {
		s.gpuFailure = "use of GPUs cannot be read: " + gpus.Err.Error()
		return
	}
	unbroken := now.Sub(s.gpuSampled) <= s.longGap()
	s.gpuSampled, s.gpuFailure = now, ""
	for _, m := range s.servers {
		since, unseen := m.gpuIdleSince, m.gpuUnseen
		m.gpuIdleSince, m.gpuUnseen = time.Time{}, time.Time{}
		if m.rule.gpuTimeout == 0 || m.Starting || m.hasGPU(true) != yes {
			continue
		}
		switch use := gpus.Pods[m.Pod.Namespace+"/"+m.Pod.Name]; {
		case float64(use.GPUs) < max(1, m.gpuCount()):
			m.gpuUnseen = cmp.Or(unseen, now)
		case use.Idle < use.GPUs:
		case unbroken:
			m.gpuIdleSince = cmp.Or(since, now)
		default:
			m.gpuIdleSince = now
		}
	}
}

// gpuExpiry is when idle GPUs stop a server that shows no other work, or zero if they do not.
func (s *Source) gpuExpiry(m *memory) time.Time {
	if m.rule.gpuTimeout == 0 || m.gpuIdleSince.IsZero() || s.gpuFailure != "" || s.gpuSampled.Before(s.lastPass) {
		return time.Time{}
	}
	since := latest(m.gpuIdleSince, m.lastBusy)
	if m.measured {
		since = latest(since, s.watched)
	}
	return since.Add(m.rule.gpuTimeout)
}
