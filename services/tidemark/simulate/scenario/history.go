package scenario

import (
	"slices"

	"github.com/tidemark-dev/tidemark/libs/config"
)

// maxHistoryWeeks is what a forecast keeps.
const maxHistoryWeeks = 4

// History is what the forecasts have imported before the start: a file, or earlier weeks of the generators.
type History struct {
	File      string    `key:"file"`
	Column    string    `key:"column"`
	DateOrder DateOrder `key:"dateOrder" oneOf:"dmy mdy ymd"`
	Weeks     int       `key:"weeks"`
	Seed      int       `key:"seed"`
}

func (s *Scenario) checkHistory(c checks) {
	h := &s.History
	forecasts := slices.ContainsFunc(s.Tidemark.Value.Buffers, func(b config.Buffer) bool { return b.Forecast != nil })
	switch {
	case h.File != "" && h.Weeks > 0:
		c.refuse(&h.Weeks, "a history is read or generated, not both", "remove file or weeks")
	case h.Weeks > maxHistoryWeeks:
		c.refuse(&h.Weeks, "a forecast keeps four weeks", "write 1 to 4")
	case *h != History{} && h.File == "" && h.Weeks == 0:
		c.refuse(h, "the history has no arrivals", "add file or weeks")
	case *h != History{} && !forecasts:
		c.refuse(h, "no buffer has a forecast to take the history", "give a buffer one, such as forecast: {max: 100}")
	}
}
