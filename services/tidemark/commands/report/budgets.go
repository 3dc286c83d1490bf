package report

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/report"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Budgets returns `tidemark budgets`.
func Budgets() *cobra.Command {
	var finder cli.API
	var output cli.Output
	var users []string
	var limit int
	command := &cobra.Command{
		Use:   "budgets [NAME...]",
		Short: "Show what is used and left of each budget, and when it renews",
		Long: `Show what is used and left of each budget that is in force, and when it renews.
A budget per user lists those who have used most, or the users that --user names.
While the ledger cannot be read, the last known figures are shown, and marked as such.`,
		Example:           "  tidemark budgets --user ada",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, names []string) error {
			client, err := finder.Client(command.Context())
			if err != nil {
				return err
			}
			answer, err := api.Get[api.Budgets](command.Context(), client, "/budgets?"+url.Values{"user": users, "limit": {strconv.Itoa(limit)}}.Encode())
			if err != nil {
				return err
			}
			if err := keepNamed(&answer, names); err != nil {
				return err
			}
			if answer.View.Stale {
				cli.NewPrinter(command.ErrOrStderr()).Line("Warning: this may be out of date: %s.", answer.View.Reason)
			}
			return output.Print(command.OutOrStdout(), answer, func(p *cli.Printer) { printBudgets(p, &answer, len(users) == 0) })
		},
	}
	finder.AddFlags(command)
	output.AddFlags(command)
	command.Flags().StringArrayVar(&users, "user", nil, "show this `USER` in each budget per user; may be repeated")
	command.Flags().IntVar(&limit, "limit", 10, "list at most `N` users of each budget")
	return command
}

func keepNamed(answer *api.Budgets, names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(answer.Items, func(b api.Budget) bool { return b.Name == name }) {
			return fmt.Errorf("no budget %s is in force", wording.Quote(name))
		}
	}
	answer.Items = slices.DeleteFunc(answer.Items, func(b api.Budget) bool { return len(names) > 0 && !slices.Contains(names, b.Name) })
	answer.Total = len(answer.Items)
	return nil
}

func printBudgets(p *cli.Printer, answer *api.Budgets, everyone bool) {
	if len(answer.Items) == 0 {
		p.Line("No budget is in force. Add one to budgets in tidemark.yaml.")
		return
	}
	printSheet(p, report.LayBudgets(answer))
	p.Line("\nBudgets renew at the start of the day, in %s.", answer.Timezone)
	for _, b := range answer.Items {
		if everyone && b.Users > len(b.Use) {
			p.Line("%s lists %d of its %d users of %s, of whom %d have spent it. Give --limit or --user for others.", b.Name, len(b.Use), b.Users, b.Resource, b.SpentUsers)
		}
	}
	for _, note := range answer.Notes {
		p.Line("Note: %s", note)
	}
}
