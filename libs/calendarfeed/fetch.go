// Package calendarfeed fetches a calendar from its URL. Whoever knows the URL can read the calendar, so no error holds more of it than the host.
package calendarfeed

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"syscall"
	"time"

	"github.com/tidemark-dev/tidemark/libs/calendar"
)

const (
	timeout      = 30 * time.Second
	maxRedirects = 5
)

var (
	errRedirects = fmt.Errorf("it redirects more than %d times", maxRedirects)
	errDowngrade = errors.New("it redirects from https to http")
)

// Fetch returns the calendar, packed. A nil transport is the default one, which heeds HTTPS_PROXY and SSL_CERT_FILE.
func Fetch(ctx context.Context, transport http.RoundTripper, address *url.URL) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header.Set("Accept", "text/calendar, */*;q=0.1")
	request.Header.Set("User-Agent", "Mozilla/5.0 (compatible; Tidemark)")
	response, err := (&http.Client{Transport: transport, CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers with status %d (%s)", response.StatusCode, http.StatusText(response.StatusCode))
	}
	file, err := io.ReadAll(io.LimitReader(response.Body, calendar.MaxBytes+1))
	if err != nil {
		return nil, withoutURL(err)
	}
	packed, err := calendar.Pack(file)
	if err != nil {
		return nil, err
	}
	events, err := calendar.Open(packed)
	if err == nil && len(events.Skipped) > 0 && events.Census().Events == 0 {
		err = fmt.Errorf("none of its events can be read; on line %d, %s", events.Skipped[0].Line, events.Skipped[0])
	}
	if err != nil {
		return nil, err
	}
	return packed, nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer")
	switch {
	case len(earlier) > maxRedirects:
		return errRedirects
	case earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errDowngrade
	}
	return nil
}

// withoutURL names the kind of a failure. The text of an error may quote the URL, or a redirect that repeats it.
func withoutURL(err error) error {
	for _, plain := range []error{errRedirects, errDowngrade, context.Canceled} {
		if errors.Is(err, plain) {
			return plain
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("it does not answer in full within %s", timeout)
	}
	if lookup, is := errors.AsType[*net.DNSError](err); is {
		return fmt.Errorf("the name %.253s cannot be looked up", lookup.Name)
	}
	if certificate, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return fmt.Errorf("its certificate is refused (%.200s)", certificate.Err.Error())
	}
	if number, is := errors.AsType[syscall.Errno](err); is {
		return fmt.Errorf("it cannot be reached (%w)", number)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return errors.New("it speaks only http, so its URL must start with http://")
	}
	return errors.New("its answer breaks off, or is not valid HTTP")
}
