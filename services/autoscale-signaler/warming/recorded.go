package warming

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Arrival is a person or a pod in a log. All but the time is empty where the log does not tell.
type Arrival struct {
	At          time.Time
	Requests    resources.List
	Queue, Pool string
}

// ArrivalsFor returns the times of the arrivals that a buffer's forecast would have counted, as far as the log tells.
func ArrivalsFor(name string, buffers []config.Buffer, arrivals []Arrival) (times []time.Time) {
	type candidate struct {
		name string
		*seat
	}
	var candidates []candidate
	for _, b := range buffers {
		if b.Forecast == nil && b.Name != name {
			continue
		}
		s := &seat{pool: b.Pool, requests: b.Requests}
		if b.Queue != "" {
			s.queue = queuepath.Full(b.Queue)
		}
		candidates = append(candidates, candidate{b.Name, s})
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Or(largerSeatFirst(a.seat, b.seat), cmp.Compare(a.name, b.name)) })
	for _, a := range arrivals {
		for _, c := range candidates {
			if c.name != name && !c.isShownBy(a) || !c.mayBeTakenBy(a) {
				continue
			}
			if c.name == name {
				times = append(times, a.At)
			}
			break
		}
	}
	return times
}

func (s *seat) mayBeTakenBy(a Arrival) bool {
	return (len(a.Requests) == 0 || len(s.requests) == 0 || fillsSeat(a.Requests, s.requests)) &&
		(a.Queue == "" || inQueue(a.Queue, s.queue)) && (a.Pool == "" || s.pool == "" || a.Pool == s.pool)
}

// isShownBy reports whether the log tells enough to give an arrival to this seat and not to the one that was named.
func (s *seat) isShownBy(a Arrival) bool {
	return len(a.Requests) > 0 && len(s.requests) > 0 && (s.queue == "" || a.Queue != "")
}
