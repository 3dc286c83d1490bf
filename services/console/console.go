// Package console is the service that only reads: the JSON API, and the web pages that show it.
package console

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/server"
)

func apiOptions(options service.Options, asks askstore.Store) server.Options {
	return server.Options{
		NATS: options.NATS, Asks: asks, Ledger: options.Ledger, Listen: options.Listen, Log: options.Log,
		Token: api.Token(), TraceURL: strings.TrimSpace(os.Getenv(server.TraceVariable)),
	}
}

// Start returns the routes of the API and the pages. The caller serves them, and closes the API.
func Start(options service.Options, asks askstore.Store) (*http.ServeMux, *server.API) {
	reader := server.Start(apiOptions(options, asks))
	mux := http.NewServeMux()
	mux.Handle("/api/", reader)
	mux.HandleFunc("/", servePage)
	return mux, reader
}

// Serve runs the console in a process of its own, until the context ends.
func Serve(ctx context.Context, options service.Options) error {
	asks, err := options.OpenRedis()
	if err != nil {
		return err
	}
	defer asks.Close()
	defer options.Ledger.Close()
	if apiOptions(options, asks).AdmitsNobody() {
		return fmt.Errorf("--listen is %q, which is not loopback: set %s, since the console names users and their pods", options.Listen, api.TokenVariable)
	}
	mux, reader := Start(options, asks)
	defer reader.Close()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "[+] console: running") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		// It stays ready through an outage, when its last view is wanted most.
		if !reader.Ready() {
			http.Error(w, "[-] console: waiting for NATS and the watcher", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "[+] console: at work")
	})
	options.Collector = reader.Metrics()
	mux.Handle("GET /metrics", service.MetricsHandler(options.NewRegistry()))
	return options.Serve(ctx, mux, func(ctx context.Context) { <-ctx.Done() })
}
