package lab

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// Proxy stands between the scheduler and the lab's API server, and misbehaves on request.
type Proxy struct {
	// Kubeconfig reaches the API server through the proxy, as Scheduler.
	Kubeconfig string
	// Address is where the proxy listens.
	Address string

	certificate tls.Certificate
	upstream    *httputil.ReverseProxy
	server      *http.Server

	mutex  sync.Mutex
	faults []*Fault
	// watches holds the open ones, each with what cuts it.
	watches sync.Map
}

// NewProxy describes a proxy. Until Listen, the API server is unreachable through it.
func (c *ControlPlane) NewProxy() (*Proxy, error) {
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, err
	}
	p := &Proxy{upstream: &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: c.address}) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
	}}
	if p.certificate, err = tls.LoadX509KeyPair(filepath.Join(c.Dir, certificateFile), filepath.Join(c.Dir, keyFile)); err != nil {
		return nil, err
	}
	if p.Address, err = loopback.FreeAddress(); err != nil {
		return nil, err
	}
	p.Kubeconfig, err = c.kubeconfigFor(Scheduler, p.Address)
	return p, err
}

// Listen starts to accept connections, also after Close.
func (p *Proxy) Listen() error {
	listener, err := net.Listen("tcp", p.Address)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: http.HandlerFunc(p.serve), ErrorLog: p.upstream.ErrorLog,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{p.certificate}},
	}
	p.server = server
	go func() { _ = server.ServeTLS(listener, "", "") }() // ends with Close
	return nil
}

// Close cuts every connection and refuses new ones. Held requests are never forwarded.
func (p *Proxy) Close() {
	if p.server != nil {
		_ = p.server.Close()
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, fault := range p.faults {
		fault.abandon()
	}
	p.faults = nil
}

// Hold keeps requests back until the fault is lifted. They then reach the API server even if
// their client has given up, as a request delayed in the network would.
func (p *Proxy) Hold(match Match) *Fault {
	return p.inject(match, func(f *Fault, w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !f.wait() {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), Patience)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = io.NopCloser(bytes.NewReader(body))
		p.upstream.ServeHTTP(w, r)
	})
}

// DropReply lets requests take effect and then cuts them off unanswered.
func (p *Proxy) DropReply(match Match) *Fault {
	return p.inject(match, func(_ *Fault, _ http.ResponseWriter, r *http.Request) {
		p.upstream.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
}

// Fail answers requests with an HTTP status, without forwarding them.
func (p *Proxy) Fail(match Match, status int) *Fault {
	return p.inject(match, func(_ *Fault, w http.ResponseWriter, _ *http.Request) {
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", fmt.Sprint(RetryAfter.Seconds()))
		}
		http.Error(w, "failed by the lab's proxy", status)
	})
}

// ExpireWatches cuts the open watches, and tells each new one that its version is too old.
func (p *Proxy) ExpireWatches() *Fault {
	fault := p.inject(isWatch, func(_ *Fault, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}}`)
	})
	for _, cut := range p.watches.Range {
		cut.(context.CancelFunc)()
	}
	return fault
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

// Stall keeps back what the API server sends, also on watches that are already open.
func (p *Proxy) Stall(match Match) *Fault { return p.inject(match, nil) }

func (p *Proxy) inject(match Match, intercept func(*Fault, http.ResponseWriter, *http.Request)) *Fault {
	fault := newFault(match, intercept)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.faults = append(p.faults, fault)
	return fault
}

// find returns a fault in force for a request: one that stalls, or one that intercepts.
func (p *Proxy) find(r *http.Request, stalls bool) *Fault {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	at := slices.IndexFunc(p.faults, func(f *Fault) bool { return f.active() && (f.intercept == nil) == stalls && f.match(r) })
	if at < 0 {
		return nil
	}
	p.faults[at].hits.Add(1)
	return p.faults[at]
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	if fault := p.find(r, false); fault != nil {
		fault.intercept(fault, w, r)
		return
	}
	if isWatch(r) {
		ctx, cut := context.WithCancel(r.Context())
		defer cut()
		r = r.WithContext(ctx)
		p.watches.Store(r, cut)
		defer p.watches.Delete(r)
	}
	p.upstream.ServeHTTP(stallingWriter{w, p, r}, r)
}

type stallingWriter struct {
	http.ResponseWriter
	proxy   *Proxy
	request *http.Request
}

func (w stallingWriter) Write(data []byte) (int, error) {
	if fault := w.proxy.find(w.request, true); fault != nil && !fault.wait() {
		return 0, net.ErrClosed
	}
	return w.ResponseWriter.Write(data)
}

// Unwrap lets the reverse proxy flush.
func (w stallingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// RetryAfter is the pause that the proxy asks for when it answers 429.
const RetryAfter = time.Second
