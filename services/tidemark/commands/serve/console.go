package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/console"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
)

// Console returns `tidemark console`.
func Console() *cobra.Command {
	defaults := service.Options{Listen: cli.DefaultListen, NATS: bus.Server{URL: "nats://127.0.0.1:4222"}, RedisURL: "redis://127.0.0.1:6379"}
	command := service.Command("console", "Serve the web console and the API, for services that run elsewhere", defaults, serveConsole)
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

func serveConsole(ctx context.Context, options service.Options) error {
	if err := options.NATS.Validate(); err != nil {
		return fmt.Errorf("--nats-url: %w", err)
	}
	access := api.Options{NATS: options.NATS, RedisURL: options.RedisURL, Listen: options.Listen, Token: cli.Token(), TraceURL: cli.TraceURL(), Log: options.Log}
	if access.AdmitsNobody() {
		return fmt.Errorf("--listen is %q, which is not loopback: set %s, since the console names users and their pods", options.Listen, cli.TokenVariable)
	}
	reader, err := api.Start(access)
	if err != nil {
		return fmt.Errorf("--redis-url: %w", err)
	}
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

	listener, err := net.Listen("tcp", options.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	options.Log.Info("started", "version", service.Version(), "listen", listener.Addr().String())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving %s: %w", options.Listen, err)
	}
	options.Log.Info("stopped")
	return nil
}
