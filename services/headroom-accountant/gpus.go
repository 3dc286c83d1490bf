package accountant

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/gpuuse"
	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/timekeeping"
)

const (
	// Samples are two scrapes apart, or at least shortestSampling. One counts for two such intervals and lateSample.
	shortestSampling, lateSample = time.Second, 5 * time.Second
	// maxIdlePods bounds the record, and maxMissingNamed a problem's message.
	maxIdlePods, maxMissingNamed = 100, 3
)

// gpuSampler hands samples of GPU use to the timekeeper. It asks in the background, so that a Prometheus which hangs holds nothing up.
type gpuSampler struct {
	ctx     context.Context
	term    *service.Term
	metrics *metrics
	outage  *outage.Log

	// settings and reader are nil without gpuUse.
	settings *config.GPUUse
	reader   *gpuuse.Reader
	busy     bool
	next     time.Time

	// These are of the last sample, which may be a predecessor's.
	idle     *state.IdleGPUs
	problems []state.Problem
	// blind is true if it failed, or had no series of any pod that should have some.
	blind bool
}

func newGPUSampler(ctx context.Context, term *service.Term, metrics *metrics) *gpuSampler {
	return &gpuSampler{ctx: ctx, term: term, metrics: metrics, outage: outage.NewLog(term.Log,
		"cannot read how busy GPUs are; their time counts as not measured", "can read how busy GPUs are again")}
}

func (g *gpuSampler) inherit(status *state.LedgerStatus, keeper *timekeeping.Timekeeper) {
	if g.idle = status.IdleGPUs; g.idle != nil {
		keeper.InheritIdle(g.idle.Pods)
	}
	g.problems = slices.DeleteFunc(slices.Clone(status.Problems), func(problem state.Problem) bool {
		return problem.Code != state.ProblemGPUUseUnreadable && problem.Code != state.ProblemGPUUseMissing
	})
	g.blind = slices.ContainsFunc(g.problems, func(problem state.Problem) bool { return problem.Failing })
}

// step starts a sample if one is due.
func (g *gpuSampler) step(settings *config.GPUUse, keeper *timekeeping.Timekeeper, now time.Time) {
	if !keeper.Counting() {
		return
	}
	if settings != g.settings && !reflect.DeepEqual(settings, g.settings) {
		g.configure(settings, keeper)
	}
	if g.settings = settings; settings == nil {
		g.idle, g.problems, g.blind = nil, nil, false
	}
	if settings == nil || g.busy || now.Before(g.next) {
		return
	}
	reader, every := g.reader, max(2*settings.ScrapeInterval, shortestSampling)
	g.busy, g.next = true, now.Add(every)
	go func() {
		pods, err := reader.Sample(g.ctx, every)
		g.term.Post(func() {
			if g.busy = false; reader == g.reader {
				g.take(keeper.Gauge(timekeeping.GPUSample{Pods: pods, Window: reader.Window(every), Life: 2*every + lateSample}), err)
			}
		})
	}()
}

func (g *gpuSampler) configure(settings *config.GPUUse, keeper *timekeeping.Timekeeper) {
	g.reader, g.next = nil, time.Time{}
	if settings != nil {
		g.reader = gpuuse.New(*settings)
		return
	}
	keeper.Gauge(timekeeping.GPUSample{})
	g.metrics.gpusBlind.Set(0)
}

func (g *gpuSampler) take(survey timekeeping.GPUSurvey, err error) {
	g.outage.Report(err)
	// One bad sample may be a restart of Prometheus. The second in a row makes `tidemark status` fail.
	blind := err != nil || len(survey.Missing) > 0 && survey.Measured == 0
	failing := blind && g.blind
	g.idle, g.problems, g.blind = nil, nil, blind
	if err != nil {
		g.problems = []state.Problem{{
			Code: state.ProblemGPUUseUnreadable, Failing: failing, Message: "The use of GPUs cannot be read: " + err.Error(),
			Fix: "until this is mended, no GPU counts as idle and their time counts as not measured",
		}}
	} else {
		listed := append([]state.IdleGPUPod{}, survey.IdlePods[:min(len(survey.IdlePods), maxIdlePods)]...)
		g.idle = &state.IdleGPUs{Held: survey.Held, Measured: survey.Measured, Idle: survey.Idle, Pods: listed, Total: len(survey.IdlePods)}
		if len(survey.Missing) > 0 {
			g.problems = []state.Problem{missingSeries(survey.Missing, failing)}
		}
	}
	if failing {
		g.metrics.gpusBlind.Set(1)
	} else {
		g.metrics.gpusBlind.Set(0)
	}
}

func missingSeries(pods []string, failing bool) state.Problem {
	named := strings.Join(pods[:min(len(pods), maxMissingNamed)], ", ")
	if len(pods) > maxMissingNamed {
		named += fmt.Sprintf(" and %d more", len(pods)-maxMissingNamed)
	}
	return state.Problem{
		Code: state.ProblemGPUUseMissing, Failing: failing,
		Message: fmt.Sprintf("Prometheus has no series for the GPUs of %s (%s), so their use is not measured", wording.Count(len(pods), "pod"), named),
		Fix:     "check that it scrapes the GPUs' exporter on their nodes, that the exporter names the pods of shared GPUs and of claims, and gpuUse.series",
	}
}
