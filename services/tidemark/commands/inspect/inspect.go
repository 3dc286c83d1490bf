// Package inspect has the commands that show what a running Tidemark sees.
package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// stateFlags is what the commands that show the API's answers share.
type stateFlags struct {
	api    cli.API
	output cli.Output
}

func (f *stateFlags) add(command *cobra.Command) {
	f.api.AddFlags(command)
	f.output.AddFlags(command)
}

func (f *stateFlags) print(command *cobra.Command, view api.View, value any, text func(*cli.Printer)) error {
	warnIfStale(command, view)
	return f.output.Print(command.OutOrStdout(), value, text)
}

func connect(ctx context.Context, finder *cli.API) (api.Client, error) {
	client, err := finder.Client(ctx)
	client.Patience = api.StartPatience
	return client, err
}

// get reads a path of the API that the flags lead to.
func get[T any](ctx context.Context, finder *cli.API, path string) (answer T, err error) {
	client, err := connect(ctx, finder)
	if err != nil {
		return answer, err
	}
	return api.Get[T](ctx, client, path)
}

func warnIfStale(command *cobra.Command, view api.View) {
	if view.Stale {
		cli.NewPrinter(command.ErrOrStderr()).Line("Warning: this may be out of date: %s.", view.Reason)
	}
}

// unknowable refuses to take what is missing from a partial view for absent.
func unknowable[T any](list api.List[T], what string) error {
	if list.View.Partial() && list.Total == 0 {
		return fmt.Errorf("cannot tell which %s there are: %s", what, wording.Escape(list.View.Reason))
	}
	return nil
}

// showList makes a command print the list that the API has under the plural of a noun,
// or those of its items that the arguments match.
func showList[T any](f *stateFlags, noun string, matches func(item T, name string) bool, text func(*cli.Printer, []T, time.Time)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, names []string) error {
		list, err := get[api.List[T]](command.Context(), &f.api, "/"+noun+"s")
		if err != nil {
			return err
		}
		return printList(command, f, noun, list, names, matches, text)
	}
}

func printList[T any](
	command *cobra.Command, f *stateFlags, noun string, list api.List[T], names []string, matches func(T, string) bool, text func(*cli.Printer, []T, time.Time),
) error {
	if err := unknowable(list, noun+"s"); err != nil {
		return err
	}
	warnIfStale(command, list.View)
	for _, name := range names {
		if !slices.ContainsFunc(list.Items, func(item T) bool { return matches(item, name) }) {
			return fmt.Errorf("there is no %s %.200q", noun, name)
		}
	}
	list.Items = slices.DeleteFunc(list.Items, func(item T) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return matches(item, name) })
	})
	list.Total = len(list.Items)
	return f.output.Print(command.OutOrStdout(), list, func(p *cli.Printer) { text(p, list.Items, time.Now()) })
}

// completeFrom completes the names in one of the API's lists.
func completeFrom[T any](finder *cli.API, path string, nameOf func(T) string) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		// A shell has nowhere to show an error.
		list, _ := get[api.List[T]](ctx, finder, path)
		for _, item := range list.Items {
			if name := wording.Escape(nameOf(item)); strings.HasPrefix(name, prefix) && !slices.Contains(given, name) {
				names = append(names, name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
