package gpuuse

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"

	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

var errPartial = errors.New("the answer of Prometheus has warnings, so a part of it may be missing")

// explain repeats nothing that the server or the network said, which may hold the token, and ports that change with each try.
func explain(err error, status int, selector string) error {
	var (
		tooLarge    *http.MaxBytesError
		certificate *tls.CertificateVerificationError
		lookup      *net.DNSError
		refusal     *prometheus.Error
	)
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no answer came from Prometheus in time")
	case errors.As(err, &tooLarge):
		return fmt.Errorf("the answer of Prometheus is larger than %d MiB: narrow gpuUse.series", maxReply>>20)
	case errors.As(err, &certificate):
		return errors.New("the certificate of Prometheus is not trusted: check gpuUse.caFile, and the host in gpuUse.prometheus")
	case errors.As(err, &lookup):
		return errors.New("the host in gpuUse.prometheus is not found")
	case status == 0:
		return errors.New("no connection to Prometheus can be made: check gpuUse.prometheus, and the network policies on the way")
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the answer of Prometheus is %d %s: check gpuUse.tokenFile, and what its token may read", status, http.StatusText(status))
	case errors.As(err, &refusal) && refusal.Type == prometheus.ErrBadData:
		return fmt.Errorf("the selector %s is refused by Prometheus: check gpuUse.series", wording.Quote(selector))
	case status >= http.StatusInternalServerError || status == http.StatusUnprocessableEntity || status == http.StatusTooManyRequests:
		return fmt.Errorf("the answer of Prometheus is %d %s", status, http.StatusText(status))
	}
	return fmt.Errorf("the answer, %d %s, is not that of Prometheus' API: check the scheme and the path of gpuUse.prometheus", status, http.StatusText(status))
}
