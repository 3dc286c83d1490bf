package forecast

import "time"

const (
	day = 24 * time.Hour
	// missable is the share of people that may wait before seats are worth their nodes.
	missable = 0.05
	// fewestForShare keeps a quiet Sunday from speaking for Monday.
	fewestForShare = 100
)

// turnover counts, for each hour of the last day, who sat down and who of them would have done so without a buffer.
type turnover [day / time.Hour]struct {
	hour            int64
	people, hadRoom float64
}

func hourOf(at time.Time) int64 { return max(0, at.Unix()/int64(time.Hour.Seconds())) }

// Sit notes a person who has got a node. They had room if others were using it before they could have had a new one.
func (f *Forecaster) Sit(at time.Time, hadRoom bool) {
	cell := &f.turnover[hourOf(at)%int64(len(f.turnover))]
	if cell.hour != hourOf(at) {
		cell.hour, cell.people, cell.hadRoom = hourOf(at), 0, 0
	}
	cell.people++
	if hadRoom {
		cell.hadRoom++
	}
}

// suffices reports whether the people who leave have been making enough room for those who come.
func (t *turnover) suffices(now time.Time) (share float64, _ bool) {
	var people, hadRoom float64
	for _, cell := range t {
		if cell.hour > hourOf(now.Add(-day)) {
			people, hadRoom = people+cell.people, hadRoom+cell.hadRoom
		}
	}
	share = hadRoom / max(1, people)
	return share, people >= fewestForShare && share >= 1-missable
}
