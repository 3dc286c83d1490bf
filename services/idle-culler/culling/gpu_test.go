package culling

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

func (s *fakeServer) withGPUs(count int) *fakeServer {
	s.Pod.Requests, s.gpus = resources.FromMap(map[string]int64{"nvidia.com/gpu": int64(count)}), &gpuuse.Use{GPUs: count, Idle: count}
	return s
}

func TestAnIdleGPUStopsAServerWhoseUserOnlyTypes(t *testing.T) {
	r := newRig(t, "gpuTimeout: 30m")
	ada := r.add("ada", ReachDirect, 0).withGPUs(2)
	ada.gpus.Idle = 1
	typing := func() { ada.use(r.now) }
	r.run(time.Hour, typing)
	ada.gpus.Idle = 2
	r.run(25*time.Minute, typing, r.restart)
	ada.gpus.Idle = 0
	r.run(time.Minute, typing)
	ada.gpus.Idle = 2
	r.run(time.Hour, typing)
	assert.Equal(t, []string{
		"80 idle IdleGPU 90", "85 resumed: its GPU is no longer seen to be idle", "106 idle IdleGPU 116", "116 culled IdleGPU",
	}, r.story("ada"))
	assert.Equal(t, "Servers are stopped when their GPU has not been used for 30m.", r.stops["ada"].Rule)
}

func TestWhatKeepsAServerWithAnIdleGPU(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*rig, *fakeServer)
		problem string
	}{
		"a busy kernel":    {func(_ *rig, s *fakeServer) { s.Busy = true }, ""},
		"a terminal":       {func(_ *rig, s *fakeServer) { s.Terminal = true }, ""},
		"use of CPU":       {func(r *rig, s *fakeServer) { r.withMetrics(); s.cores = 1 }, ""},
		"unread kernels":   {func(_ *rig, s *fakeServer) { s.err = errForbidden }, ""},
		"no GPU":           {func(_ *rig, s *fakeServer) { s.Pod.Requests = nil }, ""},
		"an override":      {func(_ *rig, s *fakeServer) { s.Groups = []string{"staff"} }, ""},
		"no samples":       {func(_ *rig, s *fakeServer) { s.gpus = nil }, "no samples in Prometheus are kept: 1; one is the pod hub/ada"},
		"samples of one":   {func(_ *rig, s *fakeServer) { s.gpus = &gpuuse.Use{GPUs: 1, Idle: 1} }, "no samples"},
		"Prometheus fails": {func(r *rig, _ *fakeServer) { r.gpuErr = errForbidden }, "use of GPUs cannot be read: 403"},
	} {
		r := newRig(t, "gpuTimeout: 30m, overrides: [{group: staff, gpuTimeout: 0s}]")
		ada := r.add("ada", ReachDirect, 0).withGPUs(2)
		r.run(5 * time.Minute)
		c.change(r, ada)
		r.run(5*time.Hour, func() { ada.use(r.now) })
		assert.Empty(t, r.events, name)
		assert.Contains(t, r.problems(true), c.problem, name)
		assert.Equal(t, c.problem == "", r.problems(true) == "", name)
	}
}

func TestTheClockOfAGPUStartsAgainAfterWorkAndAfterAGap(t *testing.T) {
	for name, c := range map[string]struct {
		set   func(r *rig, s *fakeServer, on bool)
		stops time.Duration
	}{
		"a kernel":  {func(_ *rig, s *fakeServer, on bool) { s.Busy = on }, 80 * time.Minute},
		"an outage": {func(r *rig, _ *fakeServer, on bool) { r.gpuErr = map[bool]error{true: errForbidden}[on] }, 70 * time.Minute},
	} {
		r := newRig(t, "gpuTimeout: 30m")
		ada := r.add("ada", ReachDirect, 0).withGPUs(1)
		typing := func() { ada.use(r.now) }
		r.run(10*time.Minute, typing)
		c.set(r, ada, true)
		r.run(30*time.Minute, typing)
		c.set(r, ada, false)
		r.run(2*time.Hour, typing)
		assert.Equal(t, c.stops, r.stopped["ada"], name)
	}
}

func TestEachReadingOfGPUsReachesBackToTheLast(t *testing.T) {
	r := newRig(t, "gpuTimeout: 30m")
	r.pass()
	r.gpuErr = errForbidden
	r.run(3*time.Minute, r.restart)
	assert.Equal(t, 3*time.Minute, r.source.GPUSpan(r.now))
}
