package serve

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/console"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Console returns `tidemark console`.
func Console() *cobra.Command {
	command := service.Command("console", "Serve the web console and the API, for services that run elsewhere", service.LocalDefaults(cli.DefaultListen), serveConsole)
	// It reads only NATS and Redis.
	for _, unused := range []string{"kubeconfig", "context", "kube-qps", "namespace", "nats-replicas", "nats-copy-url", "otlp-endpoint", "profiling"} {
		command.Flags().Lookup(unused).Hidden = true
	}
	command.Flags().Lookup("listen").Usage = "`HOST:PORT` to serve on: loopback only, unless " + cli.TokenVariable + " is set"
	return command
}

// consoleRoutes serves the API, and the pages that read it.
func consoleRoutes(reader *api.Server) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/api/", reader)
	mux.Handle("/", console.Handler())
	return mux
}

func apiOptions(options service.Options, asks askstore.Store) api.Options {
	return api.Options{NATS: options.NATS, Asks: asks, Listen: options.Listen, Token: cli.Token(), TraceURL: cli.TraceURL(), Log: options.Log}
}

func serveConsole(ctx context.Context, options service.Options) error {
	asks, err := options.OpenRedis()
	if err != nil {
		return err
	}
	defer asks.Close()
	access := apiOptions(options, asks)
	if access.AdmitsNobody() {
		return fmt.Errorf("--listen is %q, which is not loopback: set %s, since the console names users and their pods", options.Listen, cli.TokenVariable)
	}
	reader := api.Start(access)
	defer reader.Close()
	mux := consoleRoutes(reader)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "[+] console: running") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// It stays ready through an outage, when its last view is wanted most.
		if reader.View().AsOf.IsZero() {
			http.Error(w, "[-] console: waiting for NATS and the watcher", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "[+] console: at work")
	})
	return options.Serve(ctx, mux, func(ctx context.Context) { <-ctx.Done() })
}
