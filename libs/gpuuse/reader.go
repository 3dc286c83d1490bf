// Package gpuuse reads from Prometheus how busy the GPUs of pods are.
package gpuuse

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/credentials"
)

const (
	timeout  = 20 * time.Second
	maxReply = 64 << 20
	// leastScrapes lets a scrape or two fail without a gap.
	leastScrapes = 4
)

// Reader asks one Prometheus. It may be used from any goroutine.
type Reader struct{ settings config.GPUUse }

// New does no I/O. The token and the certificate authorities are read for each sample, so that rotated files take effect at once.
func New(settings config.GPUUse) *Reader { return &Reader{settings} }

// Window is how far back a sample looks: one scrape further than asked, so that samples in a row miss no scrape between them.
func (r *Reader) Window(over time.Duration) time.Duration {
	return max(over+r.settings.ScrapeInterval, leastScrapes*r.settings.ScrapeInterval, time.Millisecond)
}

// Sample returns what GPUs did in the Window that ends now by Prometheus' clock, by their pod's "namespace/name".
// A pod without samples is absent. Look up only pods that hold a GPU: a free one may be listed under the exporter's own pod.
// An error is the same sentence for as long as its cause lasts, and holds no token.
func (r *Reader) Sample(ctx context.Context, over time.Duration) (map[string]Use, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	link, err := r.connect()
	if err != nil {
		return nil, err
	}
	defer link.CloseIdleConnections()
	// A redirect would take the token to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := api.NewClient(api.Config{Address: r.settings.Prometheus, Client: &http.Client{Transport: link, CheckRedirect: stay}})
	if err != nil {
		return nil, errors.New("gpuUse.prometheus is no URL")
	}
	found := peaks{}
	for _, gauge := range r.settings.Gauges() {
		query := fmt.Sprintf("max_over_time(%s[%dms])", gauge.Selector, r.Window(over).Milliseconds())
		answer, warnings, _, err := prometheus.NewAPI(client).Query(ctx, query, time.Time{})
		series, isVector := answer.(model.Vector)
		switch {
		case err != nil || !isVector || slices.Contains(series, nil):
			return nil, explain(err, link.status, gauge.Selector)
		case len(warnings) > 0:
			// The part that is missing may hold the peak.
			return nil, errPartial
		}
		found.add(series, gauge.FullScale)
	}
	return found.byPod(r.settings.IdleBelow), nil
}

// link carries the requests of one sample, one at a time.
type link struct {
	*http.Transport
	token string
	// status is that of the last reply, or 0 if there was none.
	status int
}

func (r *Reader) connect() (*link, error) {
	authorities, err := credentials.Authorities(r.settings.CAFile)
	if err != nil {
		return nil, err
	}
	l := &link{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}}}
	if r.settings.TokenFile != "" {
		l.token, err = credentials.Token(r.settings.TokenFile)
	}
	return l, err
}

func (l *link) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+l.token)
	}
	l.status = 0
	reply, err := l.Transport.RoundTrip(request)
	if err == nil {
		l.status, reply.Body = reply.StatusCode, http.MaxBytesReader(nil, reply.Body, maxReply)
	}
	return reply, err
}
