// Package report has the commands that show what the ledger has counted.
package report

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/report"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// patience is beyond the server's, so that its own refusal is what the user reads.
const patience = api.ReportTimeout + 45*time.Second

var outputs = []string{"text", "wide", "json", "yaml", report.CSV, report.FOCUS, report.HTML}

type reportFlags struct {
	api                        cli.API
	output, separator, account string
	by                         []string
	depth                      int
	filters                    map[string]*[]string
}

// Command returns `tidemark report`.
func Command() *cobra.Command {
	f := reportFlags{filters: map[string]*[]string{}}
	command := &cobra.Command{
		Use:   "report",
		Short: "Show who used what, what they borrowed, what sat idle, and what it cost",
		Long: `Show who used what, what they borrowed, and what sat idle. With prices in tidemark.yaml it also splits the nodes' bill.
With no period given, it is of this month so far.

Hours are of what pods requested. BORROWED is the part beyond a guarantee, and IDLE the part in which a notebook server was idle.
COST includes IDLE SHARE, which is the row's share of the overhead in its pools.
The command fails if the ledger has nothing of the period, and warns if it lacks a part.`,
		Example: `  tidemark report --month last --depth 1
  tidemark report --from 2026-11-01 --to 2026-11-15 --queue physics --by user,model
  tidemark report --month 2026-11 --by queue,user -o csv > november.csv
  tidemark report --month 2026-11 -o html > november.html`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	f.api.AddFlags(command)
	flags := command.Flags()
	flags.String("month", "", "`MONTH` to report on, such as 2026-11, or last")
	flags.String("from", "", "first `DAY`, such as 2026-11-03, or a time, such as 2026-11-03T14:00")
	flags.String("to", "", "last `DAY`, which is included, or a time, which is not (default today)")
	flags.String("timezone", "", "IANA `ZONE` in which days begin (default ledger.timezone of tidemark.yaml)")
	flags.StringSliceVar(&f.by, "by", nil, "`NAMES` that tell rows apart: any of "+strings.Join(report.Dimensions, ", ")+" (default queue)")
	flags.IntVar(&f.depth, "depth", 0, "sum up queues to `N` levels under the root: with 1, root.physics.gpu counts as root.physics")
	for _, name := range report.Filters {
		usage, short := fmt.Sprintf("only this `%s`; may be repeated", strings.ToUpper(name)), ""
		switch name {
		case "queue":
			usage = "only this `QUEUE` and those under it; may be repeated"
		case "namespace":
			short = "n"
		}
		f.filters[name] = flags.StringArrayP(name, short, nil, usage)
	}
	flags.StringVarP(&f.output, "output", "o", "text", "`FORMAT` of the output: "+strings.Join(outputs, ", "))
	flags.StringVar(&f.separator, "separator", "comma", "for csv, `comma` or semicolon, which also gives numbers a decimal comma")
	flags.StringVar(&f.account, "account", report.DefaultAccount, "for focus, the `NAME` of the cluster in BillingAccountId")
	for flag, words := range map[string][]string{"output": outputs, "by": report.Dimensions, "month": {"this", "last"}, "separator": {"comma", "semicolon"}} {
		// It fails only for a flag that does not exist.
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
	return command
}

func (f *reportFlags) run(command *cobra.Command) error {
	file, err := f.file(command)
	if err != nil {
		return err
	}
	client, err := f.api.Client(command.Context())
	if err != nil {
		return err
	}
	client.Timeout = patience
	answer, err := api.Get[api.Report](command.Context(), client, "/report?"+f.query(command).Encode())
	if err != nil {
		return err
	}
	out := bufio.NewWriter(command.OutOrStdout())
	if err := errors.Join(write(out, &answer, file), out.Flush()); err != nil {
		return err
	}
	// A table has the notes under it. A file has them too, where nobody may look.
	if !isTable(file.Format) {
		for _, note := range answer.Notes {
			cli.NewPrinter(command.ErrOrStderr()).Line("Note: %s", note)
		}
	}
	if answer.Unknown() {
		return errors.New("nothing is known of this period")
	}
	return nil
}

func isTable(format string) bool { return format == "text" || format == "wide" }

func (f *reportFlags) file(command *cobra.Command) (file report.File, err error) {
	file = report.File{Format: strings.ToLower(f.output), Account: f.account}
	if file.Format == "table" {
		file.Format = "text"
	}
	if !slices.Contains(outputs, file.Format) {
		return file, fmt.Errorf("-o cannot be %s: want %s", wording.Quote(f.output), strings.Join(outputs, ", "))
	}
	for _, only := range [][2]string{{"separator", report.CSV}, {"account", report.FOCUS}} {
		if command.Flags().Changed(only[0]) && file.Format != only[1] {
			return file, fmt.Errorf("--%s is only for -o %s", only[0], only[1])
		}
	}
	file.Separator, err = report.ParseSeparator(f.separator)
	return file, err
}

func (f *reportFlags) query(command *cobra.Command) url.Values {
	query := url.Values{"by": f.by}
	for _, name := range []string{"month", "from", "to", "timezone"} {
		if flag := command.Flags().Lookup(name); flag.Changed {
			query.Set(name, flag.Value.String())
		}
	}
	if command.Flags().Changed("depth") {
		query.Set("depth", strconv.Itoa(f.depth))
	}
	for name, values := range f.filters {
		query[name] = *values
	}
	return query
}

func write(to io.Writer, r *api.Report, file report.File) error {
	switch file.Format {
	case "text":
		return printReport(to, r, report.Narrow)
	case "wide":
		return printReport(to, r, report.Wide)
	case "json", "yaml":
		output := cli.Output(file.Format)
		return output.Print(to, r, nil)
	}
	return file.Write(to, r)
}
