package kube

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// outwaitAnnotation says how long writes may still land after the Lease changes hands. It is on the
// Lease because that outlives a loss of NATS.
const outwaitAnnotation = "tidemark.dev/outwait"

var errDeposed = errors.New("the Lease has passed to someone else")

// leaseLock is the lock for one campaign. client-go has one period for polling and renewing;
// the lock skips most renewals, so that a standby can poll often while the holder writes seldom.
// Only the elector's goroutine uses it while the elector runs.
type leaseLock struct {
	leases     coordinationclient.LeaseInterface
	identity   string
	client     *Client
	leadership *Leadership
	trouble    *Trouble
	// lease is as last read or written.
	lease *coordinationv1.Lease
	// unreleased is true if the last holder seen had not released it.
	unreleased bool
	// othersRenewal is the renewal time that another holder last showed.
	othersRenewal time.Time
}

func newLeaseLock(client *Client, namespace, name, identity string, trouble *Trouble) *leaseLock {
	return &leaseLock{
		leases: client.leaseClient().Leases(namespace), identity: identity, client: client, leadership: &Leadership{}, trouble: trouble,
		lease: &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}},
	}
}

func (l *leaseLock) Identity() string   { return l.identity }
func (l *leaseLock) Describe() string   { return l.lease.Name }
func (l *leaseLock) RecordEvent(string) {}

func (l *leaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, err := l.read(ctx)
	switch leading := l.leadership.renewed.Load() != nil; {
	case err != nil && !apierrors.IsNotFound(err):
		l.trouble.Report(err)
	case leading && (err != nil || record.HolderIdentity != l.identity):
		// The elector would otherwise take the Lease back within the same leadership.
		l.leadership.Abandon()
		return nil, nil, errDeposed
	// A deleted Lease releases nothing, so the last holder seen still counts.
	case !leading && err == nil:
		l.noteHolder(record)
	}
	if err != nil {
		return nil, nil, err
	}
	// The elector tells a renewal by these bytes, and the record's own times have whole seconds.
	raw, err := json.Marshal(l.lease.Spec)
	return record, raw, err
}

func (l *leaseLock) read(ctx context.Context) (*resourcelock.LeaderElectionRecord, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	lease, err := l.leases.Get(ctx, l.lease.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	l.lease = lease
	return resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec), nil
}

// noteHolder goes by a change of the renewal time, since the holder's clock may be off.
func (l *leaseLock) noteHolder(record *resourcelock.LeaderElectionRecord) {
	l.unreleased = record.HolderIdentity != ""
	if l.unreleased && !l.othersRenewal.IsZero() && !record.RenewTime.Time.Equal(l.othersRenewal) {
		l.client.leaderSeen.Store(new(time.Now()))
		l.trouble.Report(nil) // Standing by needs no write.
	}
	l.othersRenewal = record.RenewTime.Time
}

func (l *leaseLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.lease.ResourceVersion, l.lease.UID = "", ""
	return l.write(ctx, record)
}

func (l *leaseLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if renewed := l.leadership.renewed.Load(); renewed != nil && time.Since(*renewed) < renewInterval {
		return nil
	}
	return l.write(ctx, record)
}

func (l *leaseLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.leadership.renewed.Load() == nil {
		outwait, _ := time.ParseDuration(l.lease.Annotations[outwaitAnnotation])
		if l.unreleased {
			outwait = max(outwait, state.PromptTimeout)
		}
		l.leadership.inherit(min(outwait, state.PatientTimeout))
	}
	sent, outwait := time.Now(), l.leadership.outwaitFor(true)
	err := l.store(ctx, record, outwait)
	if err == nil {
		l.leadership.noteRenewal(sent, outwait)
	}
	if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
		l.trouble.Report(err)
	}
	return err
}

func (l *leaseLock) store(ctx context.Context, record resourcelock.LeaderElectionRecord, outwait time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	lease := l.lease.DeepCopy()
	record.LeaseDurationSeconds = int(leaseDuration.Seconds())
	lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
	delete(lease.Annotations, outwaitAnnotation)
	if outwait > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, outwaitAnnotation, outwait.String())
	}
	if lease.ResourceVersion == "" {
		lease, err = l.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		l.lease = lease
	}
	return err
}

// release empties the Lease. A cancelled renewal may land meanwhile, hence the retry.
func (l *leaseLock) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, err := l.read(ctx)
		if err != nil || record.HolderIdentity != l.identity {
			return err
		}
		record.HolderIdentity = ""
		return l.store(ctx, *record, l.leadership.outwaitFor(false))
	})
}
