package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/nats-io/nats-server/v2/server"
)

// embeddedNATS is a server that the services reach without a socket.
type embeddedNATS struct {
	*server.Server
	storeDir string
	// users is empty if the server asks for no credentials.
	users []*server.User
}

func startNATS(listen, consumerPassword string, log *slog.Logger) (*embeddedNATS, error) {
	options := &server.Options{ServerName: "tidemark", JetStream: true, NoSigs: true, DontListen: true}
	embedded := &embeddedNATS{}
	if listen != "" {
		if err := listenOn(options, listen, consumerPassword); err != nil {
			return nil, fmt.Errorf("--nats-listen: %w", err)
		}
	}
	embedded.users = options.Users
	var err error
	if embedded.storeDir, err = os.MkdirTemp("", "tidemark-nats-"); err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	options.StoreDir = embedded.storeDir
	if embedded.Server, err = server.NewServer(options); err != nil {
		_ = os.RemoveAll(embedded.storeDir)
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	logger := &natsLogger{log: log.With("library", "nats-server"), fatal: make(chan error, 1)}
	embedded.SetLogger(logger, false, false)
	embedded.Start()
	select {
	case err = <-logger.fatal:
	default:
		if !embedded.ReadyForConnections(30 * time.Second) {
			err = errors.New("it did not start in time")
		}
	}
	if err == nil && len(embedded.users) > 0 {
		err = embedded.copyCapacity()
	}
	if err != nil {
		embedded.stop()
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	if listen != "" {
		log.Info("NATS is open to consumers", "address", embedded.Addr().String(), "credentials", len(embedded.users) > 0)
	}
	return embedded, nil
}

func (e *embeddedNATS) stop() {
	e.Shutdown()
	e.WaitForShutdown()
	_ = os.RemoveAll(e.storeDir)
}

// natsLogger also keeps a fatal error from ending the process before it has cleaned up.
type natsLogger struct {
	log   *slog.Logger
	fatal chan error
}

func (n *natsLogger) Fatalf(format string, args ...any) {
	select {
	case n.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (n *natsLogger) Errorf(format string, args ...any) { n.log.Warn(fmt.Sprintf(format, args...)) }

func (n *natsLogger) Warnf(format string, args ...any) { n.log.Debug(fmt.Sprintf(format, args...)) }

func (*natsLogger) Noticef(string, ...any) {}

func (*natsLogger) Debugf(string, ...any) {}

func (*natsLogger) Tracef(string, ...any) {}

// startRedis has a password because other users of the machine can reach loopback too.
func startRedis() (*miniredis.Miniredis, string, error) {
	password := rand.Text()
	redis := miniredis.NewMiniRedis()
	redis.RequireAuth(password)
	if err := redis.StartAddr("127.0.0.1:0"); err != nil {
		return nil, "", fmt.Errorf("embedded Redis: %w", err)
	}
	return redis, "redis://:" + password + "@" + redis.Addr(), nil
}
