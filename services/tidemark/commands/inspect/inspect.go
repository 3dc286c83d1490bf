// Package inspect has the commands that show what a running Tidemark sees.
package inspect

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// stateFlags is what the commands that show the API's answers share.
type stateFlags struct {
	server cli.API
	output cli.Output
}

func (f *stateFlags) add(command *cobra.Command) {
	f.server.AddFlags(command)
	f.output.AddFlags(command)
}

func (f *stateFlags) print(command *cobra.Command, view api.View, value any, text func(*cli.Printer)) error {
	warnIfStale(command, view)
	return f.output.Print(command.OutOrStdout(), value, text)
}

// get reads a path of the API that the flags lead to.
func get[T any](ctx context.Context, server *cli.API, path string) (answer T, err error) {
	client, err := server.Client(ctx)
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

// keepNamed narrows a list to what the names match, if there are any.
func keepNamed[T any](list *api.List[T], names []string, noun string, matches func(T, string) bool) error {
	for _, name := range names {
		if !slices.ContainsFunc(list.Items, func(item T) bool { return matches(item, name) }) {
			return fmt.Errorf("there is no %s %.200q", noun, name)
		}
	}
	list.Items = slices.DeleteFunc(list.Items, func(item T) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return matches(item, name) })
	})
	list.Total = len(list.Items)
	return nil
}
