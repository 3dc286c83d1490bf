package report

import (
	"fmt"
	"io"
	"time"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

// The formats of files.
const (
	CSV   = "csv"
	FOCUS = "focus"
	HTML  = "html"
)

// File says how a report is written.
type File struct {
	Format string
	// Separator is for CSV, and Account for FOCUS.
	Separator rune
	Account   string
}

// Write writes nothing of a report that the format cannot hold.
func (f File) Write(to io.Writer, r *api.Report) error {
	switch f.Format {
	case CSV:
		return WriteCSV(to, r, f.Separator)
	case FOCUS:
		return WriteFOCUS(to, r, f.Account)
	}
	return WritePage(to, r)
}

// Name is a name for the file. It has nothing in it that a user wrote.
func (f File) Name(r *api.Report) string {
	zone := zoneOf(r)
	asked := ledger.Period{Start: r.Asked.Start.In(zone), End: r.Asked.End.Add(-time.Second).In(zone)}
	when := asked.Start.Format(time.DateOnly) + "-to-" + asked.End.Format(time.DateOnly)
	if r.Asked.Equal(monthAt(asked.Start, 0)) {
		when = asked.Start.Format(monthLayout)
	}
	if f.Format == FOCUS {
		return fmt.Sprintf("tidemark-focus-%s.csv", when)
	}
	return fmt.Sprintf("tidemark-usage-%s.%s", when, f.Format)
}
