// Package lab runs Tidemark against real programs on loopback: etcd, kube-apiserver, NATS and Redis.
// Only the kubelets and the cloud are simulated.
//
// A ControlPlane is slow to start and quick to reset. A Cluster is one use of it, with kubelets
// and a record of what happened to each pod. Package labtest wraps both for tests.
package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// Patience bounds every wait. It is generous because it is reached only when something is wrong.
const Patience = 90 * time.Second

const pollInterval = 20 * time.Millisecond

// Until waits for check to return nil. If it never does, the error carries its last complaint.
func Until(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		err := check()
		if err == nil || errors.Is(err, errExited) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting (%w): %w", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}
