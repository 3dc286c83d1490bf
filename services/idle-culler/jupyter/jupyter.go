// Package jupyter asks a Jupyter server what it is doing. The server is its user's to control, so
// its replies are bounded, never followed elsewhere and never quoted.
package jupyter

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/services/idle-culler/culling"
)

const (
	// askTimeout covers all the requests of one reading.
	askTimeout  = 10 * time.Second
	dialTimeout = 3 * time.Second
	// maxIdle is short because connections fall silent together, and each would cost a request its timeout.
	maxIdle = 2 * time.Second
	// maxReply holds some thousands of kernels.
	maxReply = 1 << 20
)

var (
	errAbsent = errors.New("404 Not Found")
	errMoved  = errors.New("a redirect, which is not followed")
	// ErrWantsHTTPS is a redirect from http to https, which is another origin.
	ErrWantsHTTPS = errors.New("a redirect to https, which is not followed")
	errMalformed  = errors.New("the reply is not what Jupyter sends")
	errPage       = fmt.Errorf("%w, but a page", errMalformed)
	// ErrNoAPI is a server that answers for neither its status nor its kernels but with 404, or with a page that is no login.
	ErrNoAPI = errors.New("it has no Jupyter API")
)

// login errs toward taking a page for one, since Jupyter may be behind it.
var login = regexp.MustCompile(`(?i)type=.?password|\b(log|sign)[ -]?(in|on)\b`)

// NewClient returns a client that follows no redirect. It uses the environment's proxy for HTTPS
// only, so that none is shown a token.
func NewClient(config *tls.Config, idleConnections int) *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy: func(request *http.Request) (*url.URL, error) {
				if request.URL.Scheme != "https" {
					return nil, nil
				}
				return http.ProxyFromEnvironment(request)
			},
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSClientConfig: config, TLSHandshakeTimeout: askTimeout,
			MaxIdleConns: 2 * idleConnections, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: maxIdle,
			MaxResponseHeaderBytes: 64 << 10,
		},
	}
}

// Origin is where a pod's server listens, or empty if it has no address yet.
func Origin(pod *cluster.Pod) string {
	if pod == nil || pod.Jupyter == nil || pod.Jupyter.IP == "" {
		return ""
	}
	return "http://" + net.JoinHostPort(pod.Jupyter.IP, strconv.Itoa(int(pod.Jupyter.Port)))
}

// Endpoint is where and how a Jupyter server is asked.
type Endpoint struct {
	Client *http.Client
	// Base is its URL, ending in a slash.
	Base string
	// Host and Token are sent if set.
	Host, Token string
}

// session is a kernel or a terminal.
type session struct {
	ID           string
	LastActivity time.Time `json:"last_activity"`
	State        string    `json:"execution_state"`
	Connections  int
}

// busy is Jupyter's word on a kernel. One that nobody has connected to stays "starting" for good,
// and one that somebody has can say so in the middle of a cell.
func (k session) busy() bool {
	return k.State != "idle" && k.State != "dead" && (k.State != "starting" || k.Connections > 0)
}

// Ask reads the server and, if told to and none of its kernels is listed as busy, asks each of them.
func (e Endpoint) Ask(ctx context.Context, askShells bool) (answer culling.Answer) {
	answer.From = time.Now().UTC()
	var kernels []session
	answer.Reading, kernels, answer.Err = e.read(ctx)
	kernels = slices.DeleteFunc(kernels, func(k session) bool { return k.ID == "" || k.State == "dead" })
	if seemIdle := len(kernels) > 0 && !answer.Busy && !answer.Opaque; seemIdle && askShells {
		answer.ShellBusy, answer.Connected, answer.Err = e.askShells(ctx, kernels)
	} else {
		answer.Unverified = seemIdle
	}
	answer.Until = time.Now().UTC()
	return answer
}

// read asks for the server's status, terminals and kernels, telling it that this is no activity.
func (e Endpoint) read(ctx context.Context) (reading culling.Reading, kernels []session, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var status session
	var terminals []session
	// A server may lack the first two. Kernels come last, since that answer must be the freshest.
	statusErr := e.get(ctx, "api/status", &status)
	if !mayLack(statusErr) {
		return reading, nil, statusErr
	}
	terminalsErr := e.get(ctx, "api/terminals", &terminals)
	if !mayLack(terminalsErr) {
		return reading, nil, terminalsErr
	}
	switch err = e.get(ctx, "api/kernels", &kernels); {
	case isForeign(statusErr) && isForeign(terminalsErr) && isForeign(err):
		err = fmt.Errorf("%w (%w)", ErrNoAPI, err)
	case errors.Is(statusErr, errPage) || errors.Is(terminalsErr, errPage):
		err = fmt.Errorf("api/status or api/terminals: %w", errPage)
	case errors.Is(err, errMoved):
		reading.Opaque = true
		kernels, err = e.readImitation(ctx)
	}
	if err != nil {
		return reading, nil, err
	}
	if kernels == nil {
		return reading, nil, fmt.Errorf("api/kernels: %w", errMalformed)
	}
	reading.Busy, reading.Terminal = slices.ContainsFunc(kernels, session.busy), len(terminals) > 0
	for _, each := range slices.Concat(kernels, terminals) {
		if each.LastActivity.IsZero() {
			return reading, nil, fmt.Errorf("a kernel or terminal has no last_activity: %w", errMalformed)
		}
		if each.LastActivity.After(reading.Worked) {
			reading.Worked = each.LastActivity.UTC()
		}
	}
	reading.Sessions, reading.Touched = len(kernels)+len(terminals), status.LastActivity.UTC()
	return reading, kernels, nil
}

func isForeign(err error) bool { return errors.Is(err, errAbsent) || errors.Is(err, errPage) }

func mayLack(err error) bool { return err == nil || isForeign(err) || errors.Is(err, errMoved) }

func (e Endpoint) get(ctx context.Context, path string, into any) error {
	_, err := e.call(ctx, http.MethodGet, path, nil, into)
	return err
}

// call also returns the status of the reply, or 0 if there was none.
func (e Endpoint) call(ctx context.Context, method, path string, content []byte, into any) (int, error) {
	request, err := http.NewRequestWithContext(ctx, method, e.Base+path+"?no_track_activity=1", bytes.NewReader(content))
	if err != nil {
		return 0, errors.New("its address is not a valid URL")
	}
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if e.Host != "" {
		request.Host = e.Host
	}
	e.authorize(request.Header)
	response, err := e.Client.Do(request)
	if err != nil {
		return 0, unanswered(err)
	}
	defer response.Body.Close()
	return response.StatusCode, decode(response, path, into)
}

func decode(response *http.Response, path string, into any) error {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return fmt.Errorf("%s: %w", path, errAbsent)
	case code/100 == 3:
		return fmt.Errorf("%s: %d, %w", path, code, redirectOf(response))
	case code != http.StatusOK:
		return fmt.Errorf("%s: %d %s", path, code, http.StatusText(code))
	case err != nil:
		return unanswered(err)
	case len(body) > maxReply:
		return fmt.Errorf("%s: the reply is larger than %d MiB", path, maxReply>>20)
	case json.Unmarshal(body, into) == nil:
		return nil
	case isPage(body):
		return fmt.Errorf("%s: %w", path, errPage)
	default:
		return fmt.Errorf("%s: %w", path, errMalformed)
	}
}

// isPage is false for JSON, whole or cut short.
func isPage(body []byte) bool {
	body = bytes.TrimSpace(body)
	return len(body) > 0 && body[0] != '[' && body[0] != '{' && !login.Match(body)
}

func redirectOf(response *http.Response) error {
	if target, err := response.Location(); err == nil && target.Scheme == "https" && response.Request.URL.Scheme == "http" {
		return ErrWantsHTTPS
	}
	return errMoved
}

func (e Endpoint) authorize(header http.Header) {
	if e.Token != "" {
		header.Set("Authorization", "token "+e.Token)
	}
}

// unanswered names the kind of fault only: the client's own errors quote what the server sent.
func unanswered(err error) error {
	var network net.Error
	var operation *net.OpError
	var certificate *tls.CertificateVerificationError
	switch {
	case errors.As(err, &network) && network.Timeout():
		return errors.New("no answer in time")
	case errors.As(err, &certificate):
		return errors.New("the certificate is not trusted")
	case errors.As(err, &operation) && operation.Op == "dial":
		return errors.New("cannot connect")
	default:
		return errors.New("the connection failed")
	}
}
