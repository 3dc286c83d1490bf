package kube

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

var errDeposed = errors.New("the Lease has passed to someone else")

// leaseLock is the lock for one campaign. client-go has one period for polling and renewing;
// the lock skips most renewals, so that a standby can poll often while the holder writes seldom.
// Only the elector's goroutine uses it while the elector runs.
type leaseLock struct {
	resourcelock.Interface
	client     *Client
	leadership *Leadership
	trouble    *Trouble
	// deposed stops the elector, which would otherwise take the Lease back within the same leadership.
	deposed func()
	// othersRenewal is the renewal time that another holder last showed.
	othersRenewal time.Time
}

func newLeaseLock(client *Client, namespace, name, identity string, trouble *Trouble) *leaseLock {
	return &leaseLock{
		Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name},
			Client:     client.leaseClient(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		client:     client,
		leadership: &Leadership{},
		trouble:    trouble,
	}
}

func (l *leaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		l.trouble.Report(err)
	case err == nil && record.HolderIdentity == l.Identity():
	case l.leadership.renewed.Load() != nil:
		l.deposed()
		return nil, nil, errDeposed
	// A deleted Lease releases nothing, so the last holder seen still counts.
	case err == nil:
		l.leadership.Unreleased = record.HolderIdentity != ""
		l.noteLeader(record)
		if l.leadership.Unreleased && time.Since(record.RenewTime.Time) < leaseDuration {
			l.trouble.Report(nil) // Standing by needs no write.
		}
	}
	return record, raw, err
}

// noteLeader goes by a change of the renewal time, since the holder's clock may be off.
func (l *leaseLock) noteLeader(record *resourcelock.LeaderElectionRecord) {
	if record.HolderIdentity != "" && !l.othersRenewal.IsZero() && !record.RenewTime.Time.Equal(l.othersRenewal) {
		l.client.leaderSeen.Store(new(time.Now()))
	}
	l.othersRenewal = record.RenewTime.Time
}

func (l *leaseLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *leaseLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if renewed := l.leadership.renewed.Load(); renewed != nil && time.Since(*renewed) < renewInterval {
		return nil
	}
	return l.write(ctx, record, l.Interface.Update)
}

func (l *leaseLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, call func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	sent := time.Now()
	err := call(ctx, record)
	if err == nil {
		l.leadership.renewed.Store(&sent)
	}
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		l.trouble.Report(err)
	}
	return err
}

// release empties the Lease. A cancelled renewal may land meanwhile, hence the retry.
func (l *leaseLock) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := l.Interface.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity = ""
		return l.Interface.Update(ctx, *record)
	})
}
