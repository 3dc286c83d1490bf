package posting

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/timekeeping"
)

type uses = map[string]gpuuse.Use

// gauge hands in a sample, which counts from a heartbeat a millisecond later.
func (r *rig) gauge(pods uses) timekeeping.GPUSurvey {
	survey := r.keeper.Gauge(timekeeping.GPUSample{Pods: pods, Window: 2 * time.Minute, Life: 2 * time.Minute})
	r.pass(time.Millisecond)
	return survey
}

func TestOnlyGPUsThatHaveSeriesAreMeasured(t *testing.T) {
	r := newRig(t, groups, "")
	r.node("n", 32, nil)
	r.pod("half", "n", "root.lab.vision", "ada", 4)
	r.pod("partly", "n", "root.lab.vision", "bob", 4)
	r.pod("unseen", "n", "root.lab.vision", "cy", 1)
	r.pod("cpu", "n", "root.lab.vision", "dee", 0)
	r.pod("slice", "n", "root.lab.vision", "eve", 1)
	r.put(state.KindCharge, "slice", &state.Charge{Amounts: resources.List{{Name: gpu, Value: 250}}})
	r.pod("foreign", "n", "", "", 2, func(p *cluster.Pod) { p.Managed = false })
	r.pod("seat", "n", "root.lab.vision", "", 1, func(p *cluster.Pod) { p.Placeholder, p.Buffer = true, "b" })
	r.start()
	r.pass(5 * time.Minute)
	r.pod("renamed", "n", "root.lab.vision", "fay", 1)
	r.pass(time.Second)

	one := gpuuse.Use{GPUs: 1, Idle: 1}
	sample := uses{
		"default/half": {GPUs: 4, Idle: 2}, "default/partly": one, "default/cpu": one, "default/slice": one,
		"default/foreign": {GPUs: 2}, "default/seat": one, "default/renamed": one,
	}
	r.gauge(sample)
	r.pass(time.Minute - time.Millisecond)
	survey := r.gauge(sample)
	r.mustPost()
	r.expect(map[string]float64{"ada": 240, "bob": 60, "eve": 15, "others": 120}, ledger.GPUMeasured, gpu)
	r.expect(map[string]float64{"ada": 120, "bob": 60, "eve": 15}, ledger.GPUIdle, gpu)
	r.expect(map[string]float64{}, ledger.GPUMeasured, "cpu")
	assert.Equal(t, []string{"default/unseen"}, survey.Missing)
	assert.Equal(t, []float64{12.25, 7.25, 3.25}, []float64{survey.Held, survey.Measured, survey.Idle})
	assert.Equal(t, "[half 120 partly 60 slice 15]", idleSeconds(survey))
}

func idleSeconds(survey timekeeping.GPUSurvey) string {
	var all []string
	for _, pod := range survey.IdlePods {
		all = append(all, fmt.Sprintf("%s %.0f", pod.Name, pod.GPUSeconds))
	}
	return fmt.Sprint(all)
}

func TestTimeWithoutASampleIsNotMeasured(t *testing.T) {
	idle := uses{"default/p": {GPUs: 1, Idle: 1}}
	for name, hourWithout := range map[string]func(r *rig, last timekeeping.GPUSurvey){
		"Prometheus fails":  func(r *rig, _ timekeeping.GPUSurvey) { r.gauge(nil); r.pass(time.Hour) },
		"the watcher stops": func(r *rig, _ timekeeping.GPUSurvey) { r.now = r.now.Add(50 * time.Minute); r.pass(0) },
		"both do": func(r *rig, _ timekeeping.GPUSurvey) {
			r.keeper.Gauge(timekeeping.GPUSample{})
			r.now = r.now.Add(50 * time.Minute)
			r.pass(0)
		},
		"counting starts afresh": func(r *rig, _ timekeeping.GPUSurvey) { r.mustPost(); r.now = r.now.Add(2 * time.Hour); r.pass(0) },
		"no accountant runs": func(r *rig, last timekeeping.GPUSurvey) {
			r.stop()
			r.pass(time.Hour)
			r.start()
			r.keeper.InheritIdle(last.IdlePods)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, groups, "")
			r.node("n", 4, nil)
			r.pod("p", "n", "root.lab.vision", "ada", 1)
			r.pass(5 * time.Minute)
			r.start()
			r.gauge(idle)
			r.pass(time.Minute)
			hourWithout(r, r.gauge(idle))
			r.pass(time.Minute)
			r.gauge(idle)
			r.pass(time.Minute)
			assert.Equal(t, "[p 120]", idleSeconds(r.gauge(idle)))
			r.mustPost()
			r.expect(map[string]float64{"ada": 120}, ledger.GPUMeasured, gpu)
			r.expect(map[string]float64{"ada": 120}, ledger.GPUIdle, gpu)

			assert.Equal(t, "[]", idleSeconds(r.gauge(uses{"default/p": {GPUs: 1}})))
			assert.Equal(t, "[p 0]", idleSeconds(r.gauge(idle)), "work ends a spell")
		})
	}
}

func TestIdleGPUTimeIsNeverCountedTwiceOrBeyondWhatWasHeld(t *testing.T) {
	for seed := range uint64(4) {
		r, random := newRig(t, groups, ""), rand.New(rand.NewPCG(seed, 0))
		r.node("n", 64, nil)
		running := make([]*cluster.Pod, 4)
		for at := range running {
			running[at] = r.pod(fmt.Sprint("first-", at), "n", "root.lab.vision", fmt.Sprint("first-", at), 2)
		}
		r.pass(3 * time.Minute)
		r.start()
		// kept is what the ledger has for the first pod, which is always idle, and unstored what a crash would lose.
		var kept, unstored float64
		for step := range 25 {
			sample := uses{"default/first-0": {GPUs: 2, Idle: 2}}
			for _, pod := range running[1:] {
				sample["default/"+pod.Name] = gpuuse.Use{GPUs: 2, Idle: random.IntN(3)}
			}
			r.gauge(sample)
			span := time.Duration(1+random.IntN(100)) * time.Second
			r.pass(span)
			unstored += 2 * span.Seconds()
			switch at := 1 + random.IntN(3); random.IntN(5) {
			case 0:
				r.crash()
				r.pass(20 * time.Second)
				r.start()
				unstored = 0
			case 1:
				r.end(running[at], false)
				running[at] = r.pod(fmt.Sprint("later-", step), "n", "root.lab.vision", fmt.Sprint("later-", step), 2)
			case 2:
				r.failToPost()
			default:
				r.mustPost()
				kept, unstored = kept+unstored, 0
			}
		}
		r.pass(time.Millisecond)
		r.mustPost()
		used, _ := r.sums(ledger.Used, gpu, byUser)
		measured, _ := r.sums(ledger.GPUMeasured, gpu, byUser)
		idle, _ := r.sums(ledger.GPUIdle, gpu, byUser)
		require.InDelta(t, kept+unstored, idle["first-0"], 0.1, "seed %d", seed)
		for user := range measured {
			require.True(t, idle[user] >= 0 && idle[user] <= measured[user]+0.01 && measured[user] <= used[user]+0.01, "seed %d, %s: %v of %v of %v", seed, user, idle[user], measured[user], used[user])
		}
	}
}

func TestEachSeriesCountsAsOneGPUWhateverElseThePodHolds(t *testing.T) {
	const small, large, fpga, gaudi = "nvidia.com/mig-1g.5gb", "nvidia.com/mig-2g.10gb", "intel.com/fpga", "habana.ai/gaudi"
	type counts = map[string]int64
	for name, c := range map[string]struct {
		held, measured, idle counts
		use                  gpuuse.Use
	}{
		"MIG instances":           {counts{small: 3}, counts{small: 3}, counts{small: 2}, gpuuse.Use{GPUs: 3, Idle: 2}},
		"two kinds, one series":   {counts{small: 1, large: 1}, counts{small: 1}, counts{small: 1}, gpuuse.Use{GPUs: 1, Idle: 1}},
		"two kinds, one idle":     {counts{small: 1, large: 1}, counts{small: 1, large: 1}, counts{large: 1}, gpuuse.Use{GPUs: 2, Idle: 1}},
		"a GPU and an FPGA":       {counts{gpu: 1, fpga: 1}, counts{gpu: 1}, counts{gpu: 1}, gpuuse.Use{GPUs: 1, Idle: 1}},
		"another chip on its own": {counts{gaudi: 2}, counts{gaudi: 2}, counts{gaudi: 1}, gpuuse.Use{GPUs: 2, Idle: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, groups, "")
			r.put(state.KindNode, "n", &cluster.Node{Name: "n", Created: r.now, Allocatable: resources.FromMap(c.held)})
			r.pod("p", "n", "root.lab.vision", "ada", 0, func(p *cluster.Pod) { p.Requests = resources.FromMap(c.held) })
			r.pass(2 * time.Minute)
			r.start()
			survey := r.gauge(uses{"default/p": c.use})
			r.pass(time.Second)
			r.mustPost()
			assert.Equal(t, []float64{float64(c.use.GPUs), float64(c.use.Idle)}, []float64{survey.Measured, survey.Idle})
			for resource := range c.held {
				for measure, want := range map[ledger.Measure]counts{ledger.GPUMeasured: c.measured, ledger.GPUIdle: c.idle} {
					sums, _ := r.sums(measure, resource, byUser)
					assert.InDelta(t, want[resource], sums["ada"], 0.01, "measure %d of %s", measure, resource)
				}
			}
		})
	}
}
