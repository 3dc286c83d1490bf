package service

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark-dev/tidemark/libs/askstore"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/ledger"
)

// Options are the settings of a process.
type Options struct {
	Kubeconfig, Context string
	// KubeQPS limits each service's calls to the API server. Zero means no limit.
	KubeQPS      float64
	Namespace    string
	NATS         bus.Server
	NATSReplicas int
	RedisURL     string
	OTLPEndpoint string
	// Listen is the address of /healthz, /readyz and /metrics.
	Listen string

	Log *slog.Logger
	// Ledger is opened by the command, since only that knows where it is kept.
	Ledger *ledger.Store
	// Profiling adds /debug/pprof to Listen.
	Profiling bool
	// Mux, if set, holds further routes to serve on Listen.
	Mux *http.ServeMux
	// Collector, if set, holds further metrics to serve there.
	Collector prometheus.Collector
}

// LocalDefaults is for a process that listens on an address, and finds NATS and Redis on the same machine.
func LocalDefaults(listen string) Options {
	return Options{Listen: listen, NATS: bus.Server{URL: "nats://127.0.0.1:4222"}, RedisURL: "redis://127.0.0.1:6379"}
}

// Connect builds a client for the cluster that the options name.
func (o *Options) Connect(name string) (*kube.Client, error) {
	return kube.Connect(kube.Options{Kubeconfig: o.Kubeconfig, Context: o.Context, QPS: o.KubeQPS, UserAgent: name + "/" + Version()})
}

// OpenRedis returns the store of asks in the Redis that the options name, and sets Ledger to the one there. The caller closes both.
func (o *Options) OpenRedis() (askstore.Store, error) {
	store, err := askstore.OpenRedis(o.RedisURL, o.Log)
	if err == nil {
		o.Ledger, err = ledger.OpenRedis(o.RedisURL)
	}
	if err != nil {
		return nil, fmt.Errorf("--redis-url: %w", err)
	}
	return store, nil
}

// addFlags binds the options to flags. The addresses keep the values they have as defaults.
func (o *Options) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default $KUBECONFIG, ~/.kube/config, then the pod's service account)")
	flags.StringVar(&o.Context, "context", "", "`NAME` of the kubeconfig context to use")
	flags.Float64Var(&o.KubeQPS, "kube-qps", 0, "most `CALLS` a second to the API server, per service; with 0, the server sets the pace")
	flags.StringVar(&o.Namespace, "namespace", "tidemark-system", "`NAMESPACE` of the configuration and the Leases")
	flags.StringVar(&o.NATS.URL, "nats-url", o.NATS.URL, "`URL` of NATS 2.12 or later with JetStream; separate several with commas")
	flags.StringVar(&o.NATS.CopyURL, "nats-copy-url", "", "`URL` of a NATS account that imports the public events, in which to create CAPACITY too")
	flags.StringVar(&o.NATS.CertFile, "nats-cert", "", "`FILE` with a client certificate for NATS")
	flags.StringVar(&o.NATS.KeyFile, "nats-key", "", "`FILE` with the key of --nats-cert")
	flags.IntVar(&o.NATSReplicas, "nats-replicas", 1, "`NUMBER` of replicas for streams that have to be created")
	flags.StringVar(&o.RedisURL, "redis-url", o.RedisURL, "`URL` of Redis")
	flags.StringVar(&o.OTLPEndpoint, "otlp-endpoint", "", "OTLP/HTTP base `URL` to send traces to")
	flags.BoolVar(&o.Profiling, "profiling", false, "serve Go's profiles under /debug/pprof on --listen")
	flags.StringVar(&o.Listen, "listen", o.Listen, "`HOST:PORT` for /healthz, /readyz and /metrics, and in tidemark up for the console and the API")
}

// validate refuses what no retry could mend. Only a command with no default for NATS, or for Listen, runs without it.
func (o *Options) validate(defaults Options) error {
	if o.KubeQPS < 0 || math.IsNaN(o.KubeQPS) || math.IsInf(o.KubeQPS, 0) {
		return fmt.Errorf("--kube-qps is %v: want 0 or more", o.KubeQPS)
	}
	if o.NATSReplicas < 1 || o.NATSReplicas > 5 {
		return fmt.Errorf("--nats-replicas is %d: want 1 to 5", o.NATSReplicas)
	}
	if (o.NATS.CertFile == "") != (o.NATS.KeyFile == "") {
		return errors.New("--nats-cert and --nats-key go together: give both")
	}
	if o.NATS.URL != "" || defaults.NATS.URL != "" {
		if err := o.NATS.Validate(); err != nil {
			return fmt.Errorf("--nats-url: %w", err)
		}
	}
	if o.NATS.CopyURL != "" {
		if err := (bus.Server{URL: o.NATS.CopyURL}).Validate(); err != nil {
			return fmt.Errorf("--nats-copy-url: %w", err)
		}
	}
	if problems := validation.IsDNS1123Label(o.Namespace); len(problems) > 0 {
		return fmt.Errorf("--namespace is %q: %s", o.Namespace, problems[0])
	}
	if _, _, err := net.SplitHostPort(o.Listen); err != nil && (o.Listen != "" || defaults.Listen != "") {
		return fmt.Errorf("--listen is %q: want HOST:PORT", o.Listen)
	}
	return nil
}

// applyEnvironment fills each flag that was not given from its TIDEMARK_ variable. Doing so after
// parsing keeps a URL's password out of --help.
func applyEnvironment(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "TIDEMARK_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// A value from a Secret often ends in a newline.
		value := strings.TrimSpace(os.Getenv(name))
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	})
	return errors.Join(problems...)
}
