// Package embedded runs NATS inside the process of `tidemark up`.
package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is a server that the services reach without a socket.
type NATS struct {
	*server.Server
	storeDir string
	users    []*server.User
}

const namePrefix = "tidemark-up-"

// ClusterOf returns the fingerprint that StartNATS put in a server's name.
func ClusterOf(serverName string) (fingerprint string, found bool) {
	return strings.CutPrefix(serverName, namePrefix)
}

// StartNATS starts a server for the cluster of a fingerprint. With an address to listen on, it also admits consumers.
func StartNATS(fingerprint, listen, consumerPassword string, log *slog.Logger) (*NATS, error) {
	options := &server.Options{ServerName: namePrefix + fingerprint, JetStream: true, NoSigs: true, DontListen: true}
	if err := addAccounts(options, consumerPassword); err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	if listen != "" {
		if err := listenOn(options, listen, consumerPassword); err != nil {
			return nil, fmt.Errorf("--nats-listen: %w", err)
		}
	}
	own := &NATS{users: options.Users}
	var err error
	if own.storeDir, err = os.MkdirTemp("", "tidemark-nats-"); err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	options.StoreDir = own.storeDir
	if own.Server, err = server.NewServer(options); err != nil {
		_ = os.RemoveAll(own.storeDir)
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	logger := &natsLogger{log: log.With("library", "nats-server"), fatal: make(chan error, 1)}
	own.SetLogger(logger, false, false)
	own.Start()
	select {
	case err = <-logger.fatal:
	default:
		if !own.ReadyForConnections(30 * time.Second) {
			err = errors.New("it did not start in time")
		}
	}
	if err == nil && listen != "" {
		err = own.copyCapacity()
	}
	if err != nil {
		own.Stop()
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	if listen != "" {
		log.Info("NATS is open to consumers", "address", own.Addr().String(), "credentials", consumerPassword != "")
	}
	return own, nil
}

// Stop ends the server and removes what it stored.
func (e *NATS) Stop() {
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
