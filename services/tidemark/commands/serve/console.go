package serve

import (
	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/console"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Console returns `tidemark console`.
func Console() *cobra.Command {
	command := service.Command("console", "Serve the web console and the API, for services that run elsewhere", service.LocalDefaults(cli.DefaultListen), console.Serve)
	// It reads only NATS and Redis.
	for _, unused := range []string{"kubeconfig", "context", "kube-qps", "namespace", "nats-replicas", "nats-copy-url", "otlp-endpoint", "profiling"} {
		command.Flags().Lookup(unused).Hidden = true
	}
	command.Flags().Lookup("listen").Usage = "`HOST:PORT` to serve on: loopback only, unless " + api.TokenVariable + " is set"
	return command
}
