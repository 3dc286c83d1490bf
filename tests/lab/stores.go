package lab

import (
	"context"
	"net"
	"os"
	"path/filepath"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// Store is a real NATS or Redis server.
type Store struct {
	*Process
	// URL is what Tidemark's flag takes.
	URL     string
	address string
	// data is the directory that Wipe removes.
	data string
}

// NATSProgram returns the path of nats-server, built from the version in go.mod.
func NATSProgram(ctx context.Context) (string, error) {
	programs, err := build(ctx, "lab", "github.com/nats-io/nats-server/v2")
	return filepath.Join(programs, "nats-server"), err
}

// NewNATS describes a JetStream server. It starts nothing.
func NewNATS(ctx context.Context, dir string) (*Store, error) {
	program, err := NATSProgram(ctx)
	if err != nil {
		return nil, err
	}
	return newStore(dir, "nats", "nats", program, "--jetstream", "--addr", "127.0.0.1", "--store_dir")
}

// NewRedis describes a Redis server. It starts nothing.
func NewRedis(ctx context.Context, dir string) (*Store, error) {
	program, err := Program(ctx, "redis-server")
	if err != nil {
		return nil, err
	}
	return newStore(dir, "redis", "redis", program, "--save", "", "--bind", "127.0.0.1", "--dir")
}

// newStore takes flags of which the last introduces the data directory.
func newStore(dir, name, scheme, program string, flags ...string) (*Store, error) {
	address, err := loopback.FreeAddress()
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, name+"-data")
	process := NewProcess(dir, name, program, append(flags, data, "--port", portOf(address))...)
	return &Store{Process: process, URL: scheme + "://" + address, address: address, data: data}, nil
}

// Serve starts the server and waits until it listens.
func (s *Store) Serve(ctx context.Context) error {
	if err := os.MkdirAll(s.data, 0o700); err != nil {
		return err
	}
	if err := s.Start(); err != nil {
		return err
	}
	return s.await(ctx, func() error {
		connection, err := net.DialTimeout("tcp", s.address, requestTimeout)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// Wipe kills the server and brings it back, empty, at the same address.
func (s *Store) Wipe(ctx context.Context) error {
	s.Kill()
	if err := os.RemoveAll(s.data); err != nil {
		return err
	}
	return s.Serve(ctx)
}
