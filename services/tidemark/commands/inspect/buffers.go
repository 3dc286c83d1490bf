package inspect

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// maxPreviewRows keeps an hourly window from burying the others.
const maxPreviewRows = 28

// Buffers returns `tidemark buffers`.
func Buffers() *cobra.Command {
	var f stateFlags
	command := &cobra.Command{
		Use:   "buffers [NAME...]",
		Short: "Show the seats that are wanted and really warm, and the week ahead",
		Long: `Show each buffer and warm request: the seats that it wants and why, and how many are really warm,
which means on a ready node that has their images. The windows of the next seven days follow.`,
		RunE: showList(&f, "buffer", func(b api.Buffer, name string) bool { return b.Name == name }, printBuffers),
	}
	f.add(command)
	return command
}

func printBuffers(p *cli.Printer, buffers []api.Buffer, now time.Time) {
	if len(buffers) == 0 {
		p.Line("No buffers. Add one to tidemark.yaml, or ask for a seat with `tidemark warm`.")
		return
	}
	var rows [][]string
	for _, b := range buffers {
		rows = append(rows, []string{
			b.Name, b.Pool, b.Seat.String(), strconv.Itoa(b.Wanted), strconv.Itoa(b.Warm), strconv.Itoa(b.Bound - b.Warm),
			strconv.Itoa(b.Pending), strconv.Itoa(b.Marked), cli.Due(b.Due, now), b.Why,
		})
	}
	p.Table([]string{"NAME", "POOL", "SEAT", "WANTED", "WARM", "STARTING", "PENDING", "MARKED", "DUE", "WHY"}, rows)
	for _, b := range buffers {
		if b.Problem != "" {
			p.Line("\n%s: %s", cli.Styled{Style: cli.Yellow, Text: b.Name}, b.Problem)
		}
	}
	printWeek(p, buffers)
}

func printWeek(p *cli.Printer, buffers []api.Buffer) {
	var rows [][]string
	var later []string
	for _, b := range buffers {
		for _, o := range b.Week[:min(len(b.Week), maxPreviewRows)] {
			zone := zoneOf(o.Timezone)
			seats := strconv.Itoa(o.Seats) + ", counting down"
			if o.Refilled {
				seats = strconv.Itoa(o.Seats) + ", refilled"
			}
			start := o.Start.In(zone)
			rows = append(rows, []string{
				b.Name, start.Format(cli.DayAndTime), cli.TimeNear(o.End, start), cli.TimeNear(o.WarmFrom, start), zone.String(), seats,
			})
		}
		if hidden := len(b.Week) - maxPreviewRows; hidden > 0 {
			later = append(later, fmt.Sprintf("%s has more windows, which -o json shows.", b.Name))
		} else if len(b.Week) == 0 && b.Next != nil {
			later = append(later, fmt.Sprintf("%s next opens on %s.", b.Name, b.Next.Start.In(zoneOf(b.Next.Timezone)).Format("Mon 2 Jan 2006 at 15:04 MST")))
		}
	}
	if len(rows) > 0 {
		p.Line("\nThe week ahead:")
		p.Table([]string{"NAME", "OPENS", "CLOSES", "WARMS FROM", "ZONE", "SEATS"}, rows)
	}
	for _, line := range later {
		p.Line("\n%s", line)
	}
}

func zoneOf(name string) *time.Location {
	zone, _ := time.LoadLocation(name) // One that only a newer release knows is shown as UTC.
	return cmp.Or(zone, time.UTC)
}
