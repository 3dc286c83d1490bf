package forward

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

const (
	maxRedirects = 3
	// maxAnswerBytes of an answer are read, so that its connection can be used again.
	maxAnswerBytes = 64 << 10
)

// receiver is where the events go. Its URL's path and query may be secret, and an answer may
// repeat them, so an error has only the host and the status.
type receiver struct {
	url         *url.URL
	credentials credentials
	structured  bool
	timeout     time.Duration
	// transport is used without an http.Client, which follows any redirect and quotes the URL in its errors.
	transport *http.Transport
}

func (f *flags) receiver() (*receiver, error) {
	to, err := url.Parse(f.to)
	switch {
	case f.to == "":
		return nil, errors.New("--to is missing: give the URL to post to")
	case err != nil || to.Hostname() == "" || to.Scheme != "http" && to.Scheme != "https":
		return nil, errors.New("--to: want http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH], with USER and PASSWORD percent-encoded")
	case f.timeout <= 0:
		return nil, fmt.Errorf("--timeout is %s: want more than 0", f.timeout)
	}
	r := &receiver{url: to, credentials: f.credentials, structured: f.structured, timeout: f.timeout, transport: http.DefaultTransport.(*http.Transport).Clone()}
	r.credentials.user, to.User, to.Fragment = to.User, nil, ""
	if to.Path == "" {
		to.Path = "/"
	}
	if _, err := r.credentials.headers(); err != nil {
		return nil, err
	}
	r.transport.MaxResponseHeaderBytes = maxAnswerBytes
	if f.caFile != "" {
		roots, err := trust(f.caFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file: %w", err)
		}
		r.transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return r, nil
}

func trust(path string) (*x509.CertPool, error) {
	certificates, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("%s has no certificate in PEM form", path)
	}
	return roots, nil
}

func (r *receiver) String() string { return r.url.Scheme + "://" + r.url.Host }

// answer is one that is not 2xx.
type answer struct {
	status     int
	retryAfter string
}

func (a *answer) Error() string {
	said := strings.TrimSpace(fmt.Sprintf("it answered %d %s", a.status, http.StatusText(a.status)))
	if a.status/100 == 3 {
		said += ": only 307 and 308 to the same scheme, host and port are followed, so give the final URL"
	}
	return said
}

// lasting is true if waiting alone is unlikely to help.
func (a *answer) lasting() bool {
	return a.status < 500 && a.status != http.StatusRequestTimeout && a.status != http.StatusTooEarly && a.status != http.StatusTooManyRequests
}

// wait is what Retry-After asks for, within maxRetryAfter.
func (a *answer) wait(now time.Time) time.Duration {
	// A number that is too large is read as the largest.
	if seconds, err := strconv.ParseUint(a.retryAfter, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(a.retryAfter); err == nil {
		return min(max(at.Sub(now), 0), maxRetryAfter)
	}
	return 0
}

// post makes one attempt, and returns nil if the event was taken.
func (r *receiver) post(ctx context.Context, event consumer.Event) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	for to, redirects := r.url, 0; ; redirects++ {
		var answered atomic.Bool
		trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { answered.Store(true) }}
		request, err := r.request(httptrace.WithClientTrace(ctx, trace), to, event)
		if err != nil {
			return err
		}
		response, err := r.transport.RoundTrip(request)
		switch {
		case err == nil:
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			// HTTP/2 would go on using a connection that has fallen silent.
			r.transport.CloseIdleConnections()
			return fmt.Errorf("it did not answer within %s", wording.Duration(r.timeout))
		case answered.Load():
			// The transport's error quotes what it could not read.
			return errors.New("its answer was cut off, or is not HTTP")
		default:
			return err
		}
		_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // The status alone decides.
		_ = response.Body.Close()
		if response.StatusCode/100 == 2 {
			return nil
		}
		if to = r.redirect(response); to == nil || redirects == maxRedirects {
			return &answer{response.StatusCode, response.Header.Get("Retry-After")}
		}
	}
}

// redirect returns where to post again, if that keeps the method and takes the credentials nowhere else.
func (r *receiver) redirect(response *http.Response) *url.URL {
	if response.StatusCode != http.StatusTemporaryRedirect && response.StatusCode != http.StatusPermanentRedirect {
		return nil
	}
	if to, err := response.Location(); err == nil && to.Scheme == r.url.Scheme && to.Host == r.url.Host {
		return to
	}
	return nil
}

func (r *receiver) request(ctx context.Context, to *url.URL, event consumer.Event) (*http.Request, error) {
	own, err := r.credentials.headers()
	if err != nil {
		return nil, err
	}
	request := (&http.Request{Method: http.MethodPost, URL: to, Host: own.Get("Host"), Header: http.Header{}}).WithContext(ctx)
	encoding := binding.WithForceBinary(ctx)
	if r.structured {
		encoding = binding.WithForceStructured(ctx)
	}
	if err := cehttp.WriteRequest(encoding, binding.ToMessage(new(event.CloudEvent())), request); err != nil {
		return nil, fmt.Errorf("encoding the event: %w", err)
	}
	for name, values := range request.Header {
		if strings.HasPrefix(name, "Ce-") {
			values[0] = percentEncode(values[0])
		}
	}
	// Tracing libraries read this header, and not the event's attribute.
	if event.TraceParent != "" {
		request.Header.Set("Traceparent", percentEncode(event.TraceParent))
	}
	request.Header.Set("User-Agent", "tidemark/"+service.Version())
	maps.Copy(request.Header, own)
	return request, nil
}

// percentEncode does what the HTTP binding asks for and the SDK leaves out. A line break in a name could otherwise never be sent.
func percentEncode(value string) string {
	var encoded strings.Builder
	for _, b := range []byte(value) {
		if b <= ' ' || b > '~' || b == '"' || b == '%' {
			fmt.Fprintf(&encoded, "%%%02X", b)
		} else {
			encoded.WriteByte(b)
		}
	}
	return encoded.String()
}
