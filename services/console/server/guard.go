package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidemark-dev/tidemark/services/console/api"
)

const maxConcurrent = 32

// AdmitsNobody reports whether every request would be refused, for want of a token off loopback.
func (o Options) AdmitsNobody() bool { return !isLoopback(o.Listen) && o.Token == "" }

// guard admits a request. The answers name users and their pods, so they are not for everyone.
func guard(options Options, routes http.Handler) http.Handler {
	local, token := isLoopback(options.Listen), sha256.Sum256([]byte(options.Token))
	running := make(chan struct{}, maxConcurrent)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		scheme, given, _ := strings.Cut(request.Header.Get("Authorization"), " ")
		if proxied := request.Header.Get(api.TokenHeader); proxied != "" {
			scheme, given = "Bearer", proxied
		}
		digest := sha256.Sum256([]byte(given))
		switch {
		case options.AdmitsNobody():
			refuse(w, http.StatusForbidden, "the API is off, since --listen is not a loopback address and "+api.TokenVariable+" is not set")
		// A web page can point its own name at loopback, but cannot hide that name.
		case local && !isLoopback(request.Host):
			refuse(w, http.StatusForbidden, "on loopback the API answers only to localhost and loopback addresses")
		case options.Token != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(digest[:], token[:]) == 0):
			w.Header().Set("WWW-Authenticate", "Bearer")
			refuse(w, http.StatusUnauthorized, "the bearer token is missing or wrong: commands read it from "+api.TokenVariable)
		case request.Method != http.MethodGet && request.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			refuse(w, http.StatusMethodNotAllowed, "the API is read-only")
		default:
			select {
			case running <- struct{}{}:
				defer func() { <-running }()
				routes.ServeHTTP(w, request)
			default:
				w.Header().Set("Retry-After", "1")
				w.Header().Set("Connection", "close")
				refuse(w, http.StatusTooManyRequests, "too many requests at once")
			}
		}
	})
}

// isLoopback takes a host with or without a port.
func isLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
