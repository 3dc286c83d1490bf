// Package serve has the commands that run until they are stopped: up, which joins the services, and console.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/libs/service"
	signaler "github.com/tidemark-dev/tidemark/services/autoscale-signaler"
	"github.com/tidemark-dev/tidemark/services/console"
	accountant "github.com/tidemark-dev/tidemark/services/headroom-accountant"
	culler "github.com/tidemark-dev/tidemark/services/idle-culler"
	core "github.com/tidemark-dev/tidemark/services/scheduler-core"
	"github.com/tidemark-dev/tidemark/services/tidemark/cli"
	"github.com/tidemark-dev/tidemark/services/tidemark/embedded"
	"github.com/tidemark-dev/tidemark/services/watcher"
)

// namespaceInterval bounds a try at creating the namespace, and is the time from one to the next.
const namespaceInterval = 2 * time.Second

// Services describes the five that `tidemark up` joins.
func Services() []service.Definition {
	return []service.Definition{watcher.Service(), core.Service(), accountant.Service(), signaler.Service(), culler.Service()}
}

// Up returns `tidemark up`.
func Up() *cobra.Command {
	var natsListen, dataDir string
	services := Services()
	command := service.Command("up", "Run every service in one process, by default with NATS embedded, ask state in memory and the ledger on disk",
		service.Options{Listen: cli.DefaultListen},
		func(ctx context.Context, options service.Options) error {
			return up(ctx, options, natsListen, dataDir, services)
		})
	for _, definition := range services {
		definition.AddFlags(command.Flags())
	}
	command.Flags().Lookup("redis-url").Usage = "`URL` of Redis; without it, ask state is kept in the memory of this process, and the ledger in --data-dir"
	command.Flags().StringVar(&dataDir, "data-dir", "", "`DIRECTORY` of the ledger, without --redis-url (default: one for each cluster under "+cli.DefaultDataDirs+")")
	command.Flags().StringVar(&natsListen, "nats-listen", "", "`HOST:PORT` at which consumers can read CAPACITY from the embedded NATS: loopback only, unless "+
		embedded.ConsumerPasswordVariable+" is set, which admits only the user \""+embedded.ConsumerUser+"\"")
	service.MarkRivals(command.Flags(), "nats-listen", "nats-url", "nats-replicas", "nats-copy-url", "nats-cert", "nats-key")
	service.MarkRivals(command.Flags(), "data-dir", "redis-url")
	return command
}

func up(ctx context.Context, options service.Options, natsListen, dataDir string, services []service.Definition) error {
	if options.NATS.URL != "" && natsListen != "" {
		return errors.New("--nats-listen opens the embedded NATS, which --nats-url replaces: give only one, as a flag or as a TIDEMARK_ variable")
	}
	if options.NATS.URL == "" && options.NATSReplicas > 1 {
		return errors.New("--nats-replicas above 1 needs a NATS cluster: give --nats-url")
	}
	client, err := options.Connect("tidemark")
	if err != nil {
		return err
	}
	fingerprint := cli.Fingerprint(client)
	if options.NATS.URL == "" {
		nats, err := embedded.StartNATS(fingerprint, natsListen, os.Getenv(embedded.ConsumerPasswordVariable), options.Log)
		if err != nil {
			return err
		}
		defer nats.Stop()
		options.NATS = nats.ForServices()
		// The API's reader of public events wants a URL, though nothing is dialled in process.
		options.NATS.URL = cmp.Or(options.NATS.URL, "nats://embedded")
	}
	var asks askstore.Store = new(askstore.Memory)
	if options.RedisURL != "" {
		if asks, err = options.OpenRedis(); err != nil {
			return err
		}
	} else {
		options.Ledger = ledger.OpenDir(cmp.Or(dataDir, cli.DataDir(fingerprint)))
		options.Log.Info("the ledger is kept in " + options.Ledger.String())
	}
	defer asks.Close()
	defer options.Ledger.Close()
	mux, reader := console.Start(options, asks)
	defer reader.Close()
	options.Mux, options.Collector = mux, reader.Metrics()
	options.Mux.HandleFunc("GET "+cli.FingerprintPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, fingerprint) })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ensureNamespace(ctx, client, options)
	return service.Run(ctx, options, asks, services...)
}

// ensureNamespace tries once, which spares the services a failed campaign on a fresh cluster, and
// then goes on in the background. It is quiet: if the namespace stays missing, the services say so.
func ensureNamespace(ctx context.Context, client *kube.Client, options service.Options) {
	exists := func(ctx context.Context) bool {
		ctx, cancel := context.WithTimeout(ctx, namespaceInterval)
		defer cancel()
		err := kube.EnsureNamespace(ctx, client, options.Namespace)
		if err != nil {
			options.Log.Debug("cannot create the namespace", "namespace", options.Namespace, "error", err)
		}
		return err == nil
	}
	if !exists(ctx) {
		go func() {
			_ = wait.PollUntilContextCancel(ctx, namespaceInterval, true, func(ctx context.Context) (bool, error) { return exists(ctx), nil })
		}()
	}
}
