package inspect

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/timetable"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// maxPreviewRows keeps an hourly window from burying the others.
const maxPreviewRows = 28

type buffersFlags struct {
	stateFlags
	term              bool
	from, until, file string
}

// Buffers returns `tidemark buffers`.
func Buffers() *cobra.Command {
	var f buffersFlags
	command := &cobra.Command{
		Use:   "buffers [NAME...]",
		Short: "Show the seats that are wanted and really warm, and the term ahead",
		Long: `Show each buffer and warm request: the seats that it wants and why, and how many are really warm,
which means on a ready node that has their images. The windows of the next seven days follow,
and what the whole term comes to in node-hours.

The term goes on to the last window of a schedule that ends within a year, or else for 16 weeks.`,
		Example: `  tidemark buffers labs --term
  tidemark buffers --file tidemark.yaml --from 2027-01-18 --until 2027-04-30`,
		RunE: f.run,
	}
	f.add(command)
	command.Flags().BoolVar(&f.term, "term", false, "list each window and week of the term")
	command.Flags().StringVar(&f.from, "from", "", "the first `DAY` of the term, such as 2027-01-18 (default now); implies --term")
	command.Flags().StringVar(&f.until, "until", "", "the last `DAY` of the term; implies --term")
	command.Flags().StringVarP(&f.file, "file", "f", "", "preview the term of the tidemark.yaml or ConfigMap at `PATH`, without a cluster; its calendars' URLs are fetched")
	return command
}

func (f *buffersFlags) run(command *cobra.Command, names []string) error {
	now := time.Now()
	days, err := timetable.ParseDays(f.from, f.until, now)
	if err != nil {
		return err
	}
	var list api.List[api.Buffer]
	if f.file != "" {
		list, err = draftBuffers(command, f.file, days, now)
	} else {
		list, err = get[api.List[api.Buffer]](command.Context(), &f.api, "/buffers?"+url.Values{"from": {f.from}, "until": {f.until}}.Encode())
	}
	if err != nil {
		return err
	}
	inDetail := f.term || f.from != "" || f.until != "" || f.file != ""
	matches := func(b api.Buffer, name string) bool { return b.Name == name }
	return printList(command, &f.stateFlags, "buffer", list, names, matches, func(p *cli.Printer, buffers []api.Buffer, now time.Time) {
		if f.file == "" || len(buffers) == 0 {
			printBuffers(p, buffers, now)
		}
		if !inDetail {
			printWeek(p, buffers)
		}
		printTerms(p, buffers, inDetail)
	})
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
}

func printWeek(p *cli.Printer, buffers []api.Buffer) {
	var rows [][]string
	var later []string
	for _, b := range buffers {
		for _, o := range b.Week[:min(len(b.Week), maxPreviewRows)] {
			rows = append(rows, windowCells(b.Name, o))
		}
		if hidden := len(b.Week) - maxPreviewRows; hidden > 0 {
			later = append(later, fmt.Sprintf("%s has more windows, which -o json shows.", b.Name))
		} else if len(b.Week) == 0 && b.Next != nil {
			later = append(later, fmt.Sprintf("%s next opens on %s.", b.Name, b.Next.Start.In(zoneOf(b.Next.Timezone)).Format("Mon 2 Jan 2006 at 15:04 MST")))
		}
	}
	if len(rows) > 0 {
		p.Line("\nThe week ahead:")
		printWindows(p, rows)
	}
	for _, line := range later {
		p.Line("\n%s", line)
	}
}

func zoneOf(name string) *time.Location {
	zone, _ := time.LoadLocation(name) // One that only a newer release knows is shown as UTC.
	return cmp.Or(zone, time.UTC)
}
