package kube

import (
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/rest"
)

// A connection that has carried nothing for three seconds is probed, and is closed if that goes
// unanswered for four more. client-go would take 45 s, and reads these only from the environment.
var pingSeconds = map[string]string{"HTTP2_READ_IDLE_TIMEOUT_SECONDS": "3", "HTTP2_PING_TIMEOUT_SECONDS": "4"}

// detectSilence has the config's connections closed soon after they fall silent.
func detectSilence(config *rest.Config) {
	for name, seconds := range pingSeconds {
		if os.Getenv(name) == "" {
			_ = os.Setenv(name, seconds) // It fails only for a malformed name.
		}
	}
	// This is for a proxy that does not speak HTTP/2.
	keepAlive := net.KeepAliveConfig{Enable: true, Idle: 3 * time.Second, Interval: time.Second, Count: 4}
	config.Dial = (&net.Dialer{Timeout: callTimeout, KeepAliveConfig: keepAlive}).DialContext
}

// forLeases gives Leases a connection of their own, which no large list can fill. In HTTP/1.1 a call
// that times out takes its connection with it, so a silent one costs one renewal and not the Lease.
func forLeases(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"}
	return config
}

// overloadWatch tells of each answer by which the API server sheds load.
type overloadWatch struct {
	next       http.RoundTripper
	overloaded func()
}

func (o overloadWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	// A webhook may also answer 429, but it speaks for its own pods alone, and sets no Retry-After.
	if err == nil && response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") != "" {
		o.overloaded()
	}
	return response, err
}

func (o overloadWatch) WrappedRoundTripper() http.RoundTripper { return o.next }
