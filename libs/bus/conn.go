// Package bus carries Tidemark's events over NATS JetStream: the last value of every subject on
// STATE, and the public history on CAPACITY.
//
// Nothing here mends itself. A lost connection, write or delivery ends the Session, and the caller
// starts again from an empty view, so a recovery takes the same path as a start.
package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/internal/natswatch"
)

// requestTimeout bounds every exchange with the server.
const requestTimeout = 10 * time.Second

var errNoAnswer = errors.New("JetStream does not answer: the stream is gone, or JetStream is not enabled")

// Server says where NATS is.
type Server struct {
	// URL is one URL or several separated by commas. It may hold credentials.
	URL string
	// InProcess, if set, is used instead of the URL's hosts.
	InProcess nats.InProcessConnProvider
	// CopyURL, if set, leads to another account that imports the public events. CAPACITY is created there too.
	CopyURL string
	// CertFile and KeyFile hold a client certificate. They are read at each connection, so they may be rotated.
	CertFile, KeyFile string

	// pingInterval is shortened by tests.
	pingInterval time.Duration
}

// Options are what a connection needs besides the URL. Its replies come under _INBOX.<name>, so
// that permissions can keep one client from reading another's.
func (s Server) Options(name string) []nats.Option {
	options := []nats.Option{nats.Name(name), nats.CustomInboxPrefix(nats.InboxPrefix + escapeToken(name))}
	if s.InProcess != nil {
		options = append(options, nats.InProcessServer(s.InProcess))
	}
	if s.CertFile != "" {
		options = append(options, nats.ClientCert(s.CertFile, s.KeyFile))
	}
	return options
}

// Validate checks the URLs. Its error never quotes them.
func (s Server) Validate() error {
	_, err := s.hosts()
	return err
}

// String names the server without its credentials.
func (s Server) String() string {
	hosts, _ := s.hosts()
	return strings.Join(hosts, ",")
}

func (s Server) hosts() ([]string, error) {
	if s.InProcess != nil {
		return []string{"embedded"}, nil
	}
	var hosts []string
	for part := range strings.SplitSeq(s.URL, ",") {
		part = strings.TrimSpace(part)
		if !strings.Contains(part, "://") {
			part = "nats://" + part
		}
		parsed, err := url.Parse(part)
		// An unescaped delimiter in a password leaves part of it where the host should be.
		if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
			return nil, errors.New("want nats://[USER:PASSWORD@]HOST[:PORT], with USER and PASSWORD percent-encoded")
		}
		hosts = append(hosts, parsed.Host)
	}
	return hosts, nil
}

// Conn is one connection. It never reconnects, so no message is sent late or out of order.
type Conn struct {
	nats *nats.Conn
	js   jetstream.JetStream
	// server and name are what it was dialled with.
	server Server
	name   string
	// alive ends, with the cause, when the connection does.
	alive context.Context
}

// Dial connects once. The name is shown in the server's monitoring.
func Dial(server Server, name string) (*Conn, error) {
	if err := server.Validate(); err != nil {
		return nil, err
	}
	alive, lose := context.WithCancelCause(context.Background())
	options := append(server.Options(name),
		nats.NoReconnect(), nats.Timeout(5*time.Second), nats.FlusherTimeout(requestTimeout),
		// This timeout is for each address of each server.
		nats.SetCustomDialer(&net.Dialer{Timeout: 2 * time.Second}),
		nats.ClosedHandler(func(closed *nats.Conn) {
			cause := fmt.Errorf("lost the connection to NATS (%s)", server)
			if errors.Is(closed.LastError(), natswatch.ErrSilent) {
				cause = fmt.Errorf("%w: %w", cause, natswatch.ErrSilent)
			}
			lose(cause)
		}),
		// The default prints to stderr. Whatever matters also fails a request: see explain.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	)
	if server.pingInterval > 0 {
		options = append(options, nats.PingInterval(server.pingInterval))
	}
	conn, err := nats.Connect(server.URL, natswatch.Options(options...)...)
	if err != nil {
		lose(err)
		return nil, fmt.Errorf("cannot connect to NATS (%s): %w", server, err)
	}
	if limit := conn.MaxPayload(); limit < minPayload {
		conn.Close()
		return nil, fmt.Errorf("NATS (%s) has a max_payload of %d bytes: raise it to its default of 1MB", server, limit)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout), jetstream.WithPublishAsyncTimeout(announceTimeout))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Conn{nats: conn, js: js, server: server, name: name, alive: alive}, nil
}

// dialContext is Dial for a caller that must not wait past its context.
func dialContext(ctx context.Context, server Server, name string) (*Conn, error) {
	dialled, failed := make(chan *Conn), make(chan error, 1)
	go func() {
		conn, err := Dial(server, name)
		if err != nil {
			failed <- err
			return
		}
		select {
		case dialled <- conn:
		case <-ctx.Done():
			conn.Close()
		}
	}()
	select {
	case conn := <-dialled:
		return conn, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Bind returns a context that also ends when the connection is lost, with that as its cause.
func (c *Conn) Bind(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(c.alive, func() { cancel(context.Cause(c.alive)) })
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}

// Close ends the connection.
func (c *Conn) Close() { c.nats.Close() }

// explain names the missing permission behind a timeout: NATS leaves a forbidden request
// unanswered, and reports it on the side.
func (c *Conn) explain(err error) error {
	if last := c.nats.LastError(); errors.Is(err, context.DeadlineExceeded) && errors.Is(last, nats.ErrPermissionViolation) {
		return last
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) {
		return errNoAnswer
	}
	return err
}
