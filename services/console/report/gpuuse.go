package report

import (
	"fmt"
	"slices"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// Time that was not measured is neither idle nor busy, so an idle figure is never shown without the measured one.

var gpuIdleSeries = []series{{"borrowed", "Held and not used"}}

// isMeasured reports whether any row knows how busy a resource was.
func isMeasured(r *api.Report, u unit) bool {
	return r.Sum != nil && r.Sum.GPUMeasuredSeconds[u.resource] > 0 || isMeasuredInOverhead(r, u)
}

func isMeasuredInOverhead(r *api.Report, u unit) bool {
	return slices.ContainsFunc(r.Overhead, func(row api.ReportRow) bool { return row.GPUMeasuredSeconds[u.resource] > 0 })
}

// gpuIdleHours is not known for a row that held the resource and has no measurement of it.
func gpuIdleHours(f *api.Figures, u unit) (hours float64, known bool) {
	return u.hours(f.GPUIdleSeconds), f.GPUMeasuredSeconds[u.resource] > 0 || f.ResourceSeconds[u.resource] == 0
}

func gpuUseColumns(u unit, mean float64, unknown string) []column {
	return []column{
		hoursColumn(Heading{"measured", true}, mean, func(f *api.Figures) float64 { return u.hours(f.GPUMeasuredSeconds) }),
		{Heading{"GPU idle", true}, func(f *api.Figures) string {
			if hours, known := gpuIdleHours(f, u); known {
				return rounded(hours, decimalsFor(mean))
			}
			return unknown
		}},
	}
}

// gpuUseFields goes after all other figures, so that those keep their columns.
func gpuUseFields(r *api.Report) (fields []field) {
	for _, u := range unitsOf(r) {
		if !isMeasured(r, u) {
			continue
		}
		fields = append(fields,
			field{u.title() + " measured", func(row *api.ReportRow) string { return exact(u.hours(row.GPUMeasuredSeconds)) }},
			field{u.title() + " measured idle", func(row *api.ReportRow) string {
				if hours, known := gpuIdleHours(&row.Figures, u); known {
					return exact(hours)
				}
				return ""
			}})
	}
	return fields
}

// gpuUseSummary has a sentence on Tidemark's pods and one on other schedulers', for each resource that they have a measurement of.
func gpuUseSummary(r *api.Report, units []unit) (sentences []string) {
	others := sumOf(slices.DeleteFunc(slices.Clone(r.Overhead), func(row api.ReportRow) bool { return row.Kind != ledger.Others }), false)
	for _, u := range units {
		describe := func(who string, f *api.Figures) {
			held, measured, idle := u.hours(f.ResourceSeconds), u.hours(f.GPUMeasuredSeconds), u.hours(f.GPUIdleSeconds)
			if measured == 0 {
				return
			}
			hours := func(value float64) string { return rounded(value, decimalsFor(held)) }
			sentence := fmt.Sprintf("%s left %s of %s measured %s idle (%.0f%%).", who, hours(idle), hours(measured), u.title(), 100*idle/measured)
			if held-measured > held*storedPrecision {
				sentence += fmt.Sprintf(" Another %s were not measured.", hours(held-measured))
			}
			sentences = append(sentences, sentence)
		}
		describe("Pods", r.Sum)
		describe("Other schedulers' pods", others)
	}
	return sentences
}

// gpuUseChart has the most idle first.
func gpuUseChart(r *api.Report, u unit) barChart {
	return barsOf(r, "Measured "+u.title()+" left idle", gpuIdleSeries, func(row *api.ReportRow) [2]float64 {
		return [2]float64{u.hours(row.GPUIdleSeconds)}
	}, func(hours float64, row *api.ReportRow) string {
		measured := u.hours(row.GPUMeasuredSeconds)
		return rounded(hours, decimalsFor(measured)) + " of " + rounded(measured, decimalsFor(measured))
	})
}

// lacksGPUUse reports whether pods held accelerators and none was measured.
func lacksGPUUse(r *api.Report) bool {
	units := upTo(accelerators, unitsOf(r))
	return r.Sum != nil && slices.ContainsFunc(units, func(u unit) bool { return r.Sum.ResourceSeconds[u.resource] > 0 }) &&
		!slices.ContainsFunc(units, func(u unit) bool { return isMeasured(r, u) })
}
