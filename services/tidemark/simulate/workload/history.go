package workload

import (
	"fmt"

	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming/forecast"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/scenario"
)

// History returns what the scenario's forecasts know at its start, which is never anything of a later time. The file
// may be the zero File. It must follow Build, which may set the start.
func History(s *scenario.Scenario, file File, warn func(string)) (forecast.Histories, error) {
	arrivals, err := pastArrivals(s, file)
	if err != nil || len(arrivals) == 0 {
		return nil, err
	}
	histories, buffers := forecast.Histories{}, s.Tidemark.Value.Buffers
	for _, buffer := range buffers {
		if buffer.Forecast == nil {
			continue
		}
		times, zone := warming.ArrivalsFor(buffer.Name, buffers, arrivals), buffer.Forecast.Zone()
		if len(times) == 0 {
			warn(fmt.Sprintf("none of the history's %d arrivals takes a seat of the buffer %s", len(arrivals), buffer.Name))
			continue
		}
		forecast.MoveUpTo(times, s.Start, zone)
		histories[buffer.Name], _ = forecast.Imported(times, s.Start, zone)
	}
	return histories, nil
}

func pastArrivals(s *scenario.Scenario, file File) ([]warming.Arrival, error) {
	if file.Name != "" {
		return Log{File: file, Column: s.History.Column, Zone: s.Start.Location(), Start: s.Start, Order: s.History.DateOrder}.Arrivals()
	}
	if s.History.Weeks == 0 {
		return nil, nil
	}
	past := *s
	past.Seed, past.Start, past.WarmUp = s.History.Seed, s.Start.AddDate(0, 0, -7*s.History.Weeks), 0
	past.Duration = s.Start.Sub(past.Start)
	jobs, err := generate(&past, nil)
	var arrivals []warming.Arrival
	for _, job := range jobs {
		if job.Arrives.Before(s.Start) {
			arrivals = append(arrivals, job.arrival())
		}
	}
	return arrivals, err
}
