package kube

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// leaseServer holds one Lease and, unlike client-go's fake, refuses stale writes.
type leaseServer struct {
	mu     sync.Mutex
	lease  *coordinationv1.Lease
	writes int
}

func (s *leaseServer) state() (holder string, writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.lease.Spec.HolderIdentity, s.writes
}

func (s *leaseServer) setHolder(holder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease.Spec.HolderIdentity = &holder
	s.lease.ResourceVersion += "+"
}

// replica is one candidate, with its own connection to the server.
type replica struct {
	coordinationclient.LeaseInterface
	server *leaseServer
	client *Client
	cut    atomic.Bool
	// delay holds back the answers to writes.
	delay atomic.Int64
	stop  context.CancelFunc
	wins  chan tenure
}

type tenure struct {
	ctx context.Context
	*Leadership
}

var leasesResource = coordinationv1.Resource("leases")

func (r *replica) Leases(string) coordinationclient.LeaseInterface { return r }

func (r *replica) Get(_ context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	switch {
	case r.cut.Load():
		return nil, errors.New("cut off")
	case r.server.lease == nil:
		return nil, apierrors.NewNotFound(leasesResource, name)
	}
	return r.server.lease.DeepCopy(), nil
}

func (r *replica) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return r.Update(ctx, lease, metav1.UpdateOptions{})
}

func (r *replica) Update(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	defer time.Sleep(time.Duration(r.delay.Load()))
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	switch {
	case r.cut.Load():
		return nil, errors.New("cut off")
	case r.server.lease != nil && r.server.lease.ResourceVersion != lease.ResourceVersion:
		return nil, apierrors.NewConflict(leasesResource, lease.Name, errors.New("stale"))
	}
	r.server.writes++
	r.server.lease = lease.DeepCopy()
	r.server.lease.ResourceVersion = strconv.Itoa(r.server.writes)
	return r.server.lease.DeepCopy(), nil
}

func startReplica(t *testing.T, server *leaseServer, windDown time.Duration) *replica {
	ctx, stop := context.WithCancel(t.Context())
	r := &replica{server: server, stop: stop, wins: make(chan tenure, 10)}
	r.client = &Client{leases: r}
	var running sync.WaitGroup
	running.Go(func() {
		Lead(ctx, r.client, "system", "core", slog.New(slog.DiscardHandler), func(ctx context.Context, leadership *Leadership) {
			r.wins <- tenure{ctx, leadership}
			<-ctx.Done()
			time.Sleep(windDown)
		})
	})
	t.Cleanup(running.Wait)
	return r
}

func TestHolderWritesSeldomAndHandsOverQuickly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const windDown = 15 * time.Second
		server := &leaseServer{}
		first := startReplica(t, server, windDown)
		won := <-first.wins
		assert.Zero(t, won.Settles())
		second := startReplica(t, server, 0)

		time.Sleep(time.Minute)
		_, writes := server.state()
		assert.InDelta(t, 60, writes, 2)
		assert.Empty(t, second.wins)

		first.stop()
		stopped := time.Now()
		time.Sleep(windDown - time.Millisecond)
		require.Error(t, won.ctx.Err())
		assert.True(t, won.Valid(), "the Lease is renewed while work winds down")
		assert.Empty(t, second.wins)

		next := <-second.wins
		assert.Less(t, time.Since(stopped), windDown+time.Second)
		assert.Zero(t, next.Settles())
		assert.False(t, won.Valid())
	})
}

func TestCutOffHolderStopsBeforeTheStandbyStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		first := startReplica(t, server, 0)
		won := <-first.wins
		second := startReplica(t, server, 0)
		time.Sleep(5 * time.Second)

		first.cut.Store(true)
		cut := time.Now()
		for won.Valid() {
			time.Sleep(10 * time.Millisecond)
		}
		lost := time.Now()
		next := <-second.wins
		assert.Equal(t, state.PromptTimeout, time.Until(next.Settles()))
		assert.Greater(t, time.Since(lost), 900*time.Millisecond)
		assert.Less(t, time.Since(cut), 6200*time.Millisecond)
		first.cut.Store(false)
		time.Sleep(time.Second)
		assert.Error(t, won.ctx.Err())
		assert.False(t, won.Valid())
	})
}

func TestValidityRunsFromWhenTheRenewalWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		only := startReplica(t, &leaseServer{}, 0)
		won := <-only.wins
		only.delay.Store(int64(2 * time.Second))
		time.Sleep(2 * time.Second) // The renewal sent at 1 s is answered at 3 s.
		only.cut.Store(true)
		time.Sleep(3*time.Second - time.Millisecond)
		assert.True(t, won.Valid())
		time.Sleep(2 * time.Millisecond)
		assert.False(t, won.Valid())
	})
}

func TestLeadershipEndsIfAnotherCameAndWent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		only := startReplica(t, server, 0)
		won := <-only.wins
		server.setHolder("")
		changed := time.Now()
		<-won.ctx.Done()
		assert.LessOrEqual(t, time.Since(changed), renewInterval)
		assert.True(t, (<-only.wins).Valid())
		assert.False(t, won.Valid())
	})
}

func TestLostLeaseIsNotReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		only := startReplica(t, server, time.Second)
		won := <-only.wins
		only.cut.Store(true)
		<-won.ctx.Done()
		only.cut.Store(false)
		only.stop()
		time.Sleep(time.Minute)
		holder, _ := server.state()
		assert.NotEmpty(t, holder)
	})
}

func TestOnlyAStandbyThatReachesTheLeaseSeesALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		leader := startReplica(t, server, 0)
		<-leader.wins
		standby := startReplica(t, server, 0)
		synctest.Wait()
		assert.False(t, standby.client.SeesLeader(), "a holder that has not renewed may be dead")
		time.Sleep(3 * renewInterval)
		assert.True(t, standby.client.SeesLeader())
		assert.False(t, leader.client.SeesLeader())
		standby.cut.Store(true)
		time.Sleep(leaseDuration)
		assert.False(t, standby.client.SeesLeader())
	})
}

func TestSuccessorOutwaitsPatientWritesHoweverTheLeaseChangesHands(t *testing.T) {
	for name, test := range map[string]struct {
		later       time.Duration
		end         func(*replica, tenure)
		least, most time.Duration
	}{
		"crash":          {end: func(r *replica, _ tenure) { r.cut.Store(true) }, least: state.PatientTimeout, most: state.PatientTimeout},
		"abandoned":      {end: func(r *replica, won tenure) { won.Abandon(); r.stop() }, least: state.PatientTimeout, most: state.PatientTimeout},
		"release":        {later: 20 * time.Second, end: func(r *replica, _ tenure) { r.stop() }, least: 15 * time.Second, most: 16 * time.Second},
		"crash later on": {later: time.Minute, end: func(r *replica, _ tenure) { r.cut.Store(true) }, least: state.PromptTimeout, most: state.PromptTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &leaseServer{}
			first := startReplica(t, server, 0)
			won := <-first.wins
			second := startReplica(t, server, 0)
			require.False(t, won.MayBePatient(), "the Lease does not say so yet")
			time.Sleep(2 * renewInterval)
			require.True(t, won.MayBePatient())
			time.Sleep(test.later)
			test.end(first, won)
			left := time.Until((<-second.wins).Settles())
			assert.True(t, left >= test.least && left <= test.most, "%s: %v", name, left)
		})
	}
}

func TestDoubtIsPassedOnByAHolderThatStopsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{}
		first := startReplica(t, server, 0)
		<-first.wins
		first.cut.Store(true)
		second := startReplica(t, server, 0)
		settles := (<-second.wins).Settles()
		second.stop()
		assert.False(t, (<-startReplica(t, server, 0).wins).Settles().Before(settles))
	})
}

func TestLeadershipOnlyPausesWhileNobodyElseTakesTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		only := startReplica(t, &leaseServer{}, 0)
		won := <-only.wins
		only.cut.Store(true)
		time.Sleep(renewDeadline - time.Second)
		assert.False(t, won.Valid())
		only.cut.Store(false)
		time.Sleep(time.Second)
		assert.True(t, won.Valid())
		assert.NoError(t, won.ctx.Err())
	})
}
