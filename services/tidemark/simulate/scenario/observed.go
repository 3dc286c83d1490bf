package scenario

import (
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Observed is what really happened in the time that `tidemark record` made a scenario of.
type Observed struct {
	FromText string        `key:"from" required:"true" longest:"64"`
	Duration time.Duration `key:"duration" required:"true" min:"1s"`

	// Pods includes those that ran at the start. The waits are those of the others, until they had a node.
	Pods       int            `key:"pods"`
	WaitMedian time.Duration  `key:"waitMedian"`
	WaitP95    time.Duration  `key:"waitP95"`
	WaitWorst  time.Duration  `key:"waitWorst"`
	Unserved   int            `key:"unserved"`
	Pools      []ObservedPool `key:"pools" most:"2000"`

	// Packs is true if the scheduler prefers full nodes to empty ones.
	Packs        bool           `key:"packs"`
	Placeholders []Placeholders `key:"placeholders" most:"100"`

	// Blind has the longest of the gaps, and BlindFor adds up all of them.
	Blind    []Gap         `key:"blind" most:"1000"`
	BlindFor time.Duration `key:"blindFor"`
	// AssumedPods and AssumedNodes ended in a gap, at a time that nothing tells.
	AssumedPods  int `key:"assumedPods"`
	AssumedNodes int `key:"assumedNodes"`
	// SimplifiedPods have a constraint that is not played.
	SimplifiedPods int `key:"simplifiedPods"`
}

// ObservedPool is what a pool's nodes came to.
type ObservedPool struct {
	Name        string  `key:"name" required:"true"`
	NodeHours   float64 `key:"nodeHours"`
	NodesBought int     `key:"nodesBought"`
}

// Placeholders is pods of one size that only held seats.
type Placeholders struct {
	Pool     string         `key:"pool" required:"true"`
	Requests resources.List `key:"requests" required:"true"`
	Replicas int            `key:"replicas"`
}

// Gap is a time in which the recording did not see the cluster.
type Gap struct {
	From string        `key:"from" longest:"64"`
	For  time.Duration `key:"for"`
	// CaughtUp is true if the API server told afterwards of every change, so that only some times are in doubt.
	CaughtUp bool `key:"caughtUp"`
}

// check also starts the scenario at the moment at which the recording began. A nil Observed has nothing to check.
func (o *Observed) check(c checks, s *Scenario) {
	if o == nil {
		return
	}
	from, err := time.Parse(time.RFC3339, strings.TrimSpace(o.FromText))
	switch {
	case err != nil || from.Year() < 1971 || from.Year() > 2200:
		c.refuse(&o.FromText, "a time cannot be "+wording.Quote(o.FromText), "write it as 2027-01-19T09:30:00Z")
	case s.FirstDay != "":
		c.refuse(&s.FirstDay, "a recording starts at observed.from", "remove start")
	default:
		s.Start = from.In(s.Start.Location())
		s.FirstDay = s.Start.Format(time.DateOnly)
	}
	for i := range o.Placeholders {
		s.checkFit(c, &o.Placeholders[i].Pool, &o.Placeholders[i].Requests)
	}
}
