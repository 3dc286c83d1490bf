package kube

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/leaderelection"
)

const (
	leaseDuration = 5 * time.Second
	// leadershipValidity ends a holder's writes before any standby can think the Lease expired.
	leadershipValidity = 4 * time.Second
	renewInterval      = time.Second
	// renewDeadline is how long renewals may fail before the leadership is given up. Until then, or until
	// another holder is seen, it only pauses. So a slow API server is not also asked for new lists.
	renewDeadline = 30 * time.Second
	// pollInterval is jittered up to 2.2 times.
	pollInterval = 250 * time.Millisecond
	// leaseCallTimeout leaves time for a second try before the leadership lapses.
	leaseCallTimeout = 2500 * time.Millisecond
)

// SeesLeader reports whether Lead, run with this client, sees another replica renew the Lease.
// That tells a standby from a replica that cannot reach the Lease.
func (c *Client) SeesLeader() bool {
	seen := c.leaderSeen.Load()
	return seen != nil && time.Since(*seen) < leaseDuration
}

// Lead campaigns for a Lease until ctx ends, and calls work each time that it wins. Work's context ends
// with ctx or when the Lease is lost. The Lease is renewed until work returns, and then released
// unless it was lost. Lead returns after work has.
func Lead(ctx context.Context, client *Client, namespace, leaseName string, log *slog.Logger, work func(ctx context.Context, leadership *Leadership)) {
	client.identify.Do(func() {
		host, _ := os.Hostname()
		client.identity = host + "_" + rand.Text()
	})
	log = log.With("lease", namespace+"/"+leaseName)
	trouble := NewTrouble(log, "take or renew the Lease")
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		campaign(ctx, newLeaseLock(client, namespace, leaseName, client.identity, trouble), log, work)
	}, pollInterval)
}

// campaign waits for the Lease and works while it has it.
func campaign(ctx context.Context, lock *leaseLock, log *slog.Logger, work func(context.Context, *Leadership)) {
	// The elector outlives ctx, to renew while work winds down. It would log every retry.
	electing, stopElecting := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	defer stopElecting()
	working, stopWorking := context.WithCancel(ctx)
	defer stopWorking()
	lock.leadership.abandon = stopElecting

	won, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		leaderelection.RunOrDie(electing, leaderelection.LeaderElectionConfig{
			Lock:          lock,
			LeaseDuration: 2 * renewDeadline, // The elector insists on more, but the lock writes leaseDuration.
			RenewDeadline: renewDeadline,
			RetryPeriod:   pollInterval,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(context.Context) { close(won) },
				OnStoppedLeading: func() {
					lock.leadership.renewed.Store(nil)
					stopWorking()
				},
			},
		})
	}()

	worked := false
	select {
	case <-ctx.Done():
	case <-won:
		log.Info("took the Lease", "unreleased", lock.unreleased)
		work(working, lock.leadership)
		worked = true
	}
	valid := lock.leadership.Valid()
	stopElecting()
	<-stopped
	switch {
	case valid:
		if err := lock.release(context.WithoutCancel(ctx)); err != nil {
			log.Warn("cannot release the Lease, so it will expire: " + Explain(err))
		}
	case worked:
		log.Warn("lost the Lease")
	}
}
