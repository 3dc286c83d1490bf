// Package kube connects to the API server, campaigns for Leases and records Events.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	callTimeout = 5 * time.Second
	// unthrottled is the QPS with which client-go builds no rate limiter.
	unthrottled = -1
)

// Options says how to reach the API server.
type Options struct {
	// Kubeconfig is a file. If empty, $KUBECONFIG, ~/.kube/config and the pod's service account
	// are tried in that order.
	Kubeconfig string
	// Context overrides the kubeconfig's current context.
	Context string
	// QPS limits calls other than those for Leases and Events. Zero means no limit until the server answers 429.
	QPS       float64
	UserAgent string
}

// Client is a protobuf client. One built around a fake Interface uses it for Leases and Events too.
type Client struct {
	kubernetes.Interface
	Dynamic dynamic.Interface
	// Config is what Interface was built from.
	Config *rest.Config

	leases coordinationclient.LeasesGetter
	events coreclient.EventsGetter
	// throttle and clock are nil around a fake.
	throttle *throttle
	clock    *serverClock
	// identity stays the same from one Lead to the next, so that a replica need not outwait its own Lease.
	identity string
	identify sync.Once
	// leaderSeen is when Lead last saw another holder renew the Lease.
	leaderSeen atomic.Pointer[time.Time]
	// eventsDropped outlives each term's Events.
	eventsDropped atomic.Uint64
}

// Connect builds a client without using the network, so it succeeds while the server is away.
func Connect(options Options) (*Client, error) {
	if options.QPS < 0 || math.IsNaN(options.QPS) {
		return nil, fmt.Errorf("the limit on Kubernetes calls per second is %v: it must be 0 (none) or more", options.QPS)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = options.Kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: options.Context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster is configured: pass --kubeconfig, set KUBECONFIG, or run in a pod")
	}
	if err != nil {
		return nil, fmt.Errorf("loading the kubeconfig: %w", err)
	}
	config.UserAgent = options.UserAgent
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.QPS = unthrottled

	detectSilence(config)

	client := &Client{Config: config, throttle: newThrottle(options.QPS), clock: newServerClock()}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateWatch{next, client.clock} })
	var leaseErr, eventErr, mainErr, dynamicErr error
	client.leases, leaseErr = coordinationclient.NewForConfig(forLeases(config))
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return overloadWatch{next, client.throttle.noteOverload}
	})
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("building the Kubernetes client: %w", err)
	}
	client.events, eventErr = coreclient.NewForConfigAndClient(config, connection)
	config.RateLimiter = client.throttle
	client.Dynamic, dynamicErr = dynamic.NewForConfigAndClient(config, connection)
	client.Interface, mainErr = kubernetes.NewForConfigAndClient(config, connection)
	if err := cmp.Or(mainErr, leaseErr, eventErr, dynamicErr); err != nil {
		return nil, fmt.Errorf("building the Kubernetes client: %w", err)
	}
	return client, nil
}

func (c *Client) leaseClient() coordinationclient.LeasesGetter {
	if c.leases == nil {
		return c.CoordinationV1()
	}
	return c.leases
}

func (c *Client) eventClient() coreclient.EventsGetter {
	if c.events == nil {
		return c.CoreV1()
	}
	return c.events
}

// EnsureNamespace creates a namespace if it is missing. An account that may not look is
// taken to run in one that exists; if it does not, Lead says so.
func EnsureNamespace(ctx context.Context, client *Client, name string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	namespaces := client.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return nil
	}
	if !apierrors.IsNotFound(err) {
		return err
	}
	_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("namespace %q does not exist and cannot be created: %w", name, err)
	}
	return nil
}
