package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

const core, accountant, signaler, culler = "scheduler-core", "headroom-accountant", "autoscale-signaler", "idle-culler"

var serviceNames = []string{"watcher", core, accountant, signaler, culler}

// deployment is two replicas of each service, with their stores, reaching the API server through a proxy.
type deployment struct {
	*labtest.Case
	replicas map[string][2]*replica
	proxy    *lab.Proxy
	// nats holds one server or three. Redis is a lone server, or else behind a Sentinel.
	nats     []*lab.Store
	redis    *lab.Store
	sentinel *lab.Sentinel
}

func deploy(t *testing.T, c *labtest.Case, replicated bool) *deployment {
	d, dir := &deployment{Case: c, replicas: map[string][2]*replica{}}, t.TempDir()
	if *logs != "" {
		dir = filepath.Join(*logs, strings.ReplaceAll(t.Name(), "/", "-"))
		require.NoError(t, os.MkdirAll(dir, 0o700))
	}
	d.startStores(t, dir, replicated)
	var err error
	d.proxy, err = c.NewProxy()
	require.NoError(t, err)
	require.NoError(t, d.proxy.Listen())
	t.Cleanup(d.proxy.Close)
	for _, name := range serviceNames {
		d.replicas[name] = [2]*replica{d.startReplica(t, dir, name, 0), d.startReplica(t, dir, name, 1)}
	}
	require.NoError(t, d.awaitLeaders(t.Context()))
	return d
}

func (d *deployment) startReplica(t *testing.T, dir, name string, number int) *replica {
	r := &replica{links: map[peer]*lab.Link{}}
	for _, to := range []peer{theAPIServer, theBus, theStore} {
		r.links[to] = lab.NewLink()
		t.Cleanup(r.links[to].Close)
	}
	wiring := lab.Wiring{Flags: []string{"--profiling", "--nats-replicas", fmt.Sprint(len(d.nats))}}
	var errs [5]error
	wiring.Kubeconfig, errs[0] = r.links[theAPIServer].ToProxy(d.ControlPlane, d.proxy)
	wiring.NATS, errs[1] = r.links[theBus].ToStores(d.nats...)
	if d.sentinel != nil {
		wiring.Redis = d.sentinel.URL // It would name the master's own address, so no link can come between.
	} else {
		wiring.Redis, errs[2] = r.links[theStore].ToStores(d.redis)
	}
	if isLong() {
		r.current, errs[3] = lab.SkewableBinary(t.Context(), name)
		r.released, errs[4] = lab.ReleasedBinary(t.Context(), name)
		wiring.Program = r.current
	}
	require.NoError(t, errors.Join(errs[:]...))
	var err error
	r.Service, err = lab.NewService(t.Context(), dir, name, wiring)
	require.NoError(t, err)
	r.Name = fmt.Sprint(name, "-", number)
	r.clock = lab.NewClock(r.Process)
	require.NoError(t, r.Start())
	t.Cleanup(func() {
		assert.NoError(t, r.Crashed())
		r.Kill()
		assert.NotRegexp(t, "DATA RACE|panic|fatal error", r.Log(), r.Name)
		if t.Failed() {
			t.Logf("the log of %s:\n%s", r.Name, r.Tail(15))
		}
	})
	return r
}

func (d *deployment) startStores(t *testing.T, dir string, replicated bool) {
	var err error
	if ctx := t.Context(); replicated {
		d.sentinel, err = lab.StartSentinel(ctx, dir)
		t.Cleanup(d.sentinel.Kill)
		labtest.Need(t, err)
		d.nats, _, err = lab.NewNATSCluster(ctx, dir, 3)
		require.NoError(t, err)
	} else {
		d.redis, err = lab.NewRedis(ctx, dir)
		labtest.Need(t, err)
		t.Cleanup(d.redis.Kill)
		require.NoError(t, d.redis.Serve(ctx))
		server, err := lab.NewNATS(ctx, dir)
		require.NoError(t, err)
		d.nats = []*lab.Store{server}
	}
	for _, server := range d.nats {
		t.Cleanup(server.Kill)
		require.NoError(t, server.Serve(t.Context()))
	}
}

func (d *deployment) redisURL() string {
	if d.sentinel != nil {
		return d.sentinel.Master.URL
	}
	return d.redis.URL
}

// roles is a service's replica that is at work, and its other one.
type roles struct{ leader, standby *replica }

func (d *deployment) rolesOf(ctx context.Context, name string) (roles, error) {
	pair := d.replicas[name]
	first := pair[0].Ready(ctx)
	if first == nil {
		return roles{pair[0], pair[1]}, nil
	}
	if second := pair[1].Ready(ctx); second != nil {
		return roles{}, errors.Join(first, second)
	}
	return roles{pair[1], pair[0]}, nil
}

// awaitRoles waits until every service is at work. A restart would hide a crash, so it also looks for those.
func (d *deployment) awaitRoles(ctx context.Context) (map[string]roles, error) {
	found := map[string]roles{}
	return found, poll(ctx, func() (err error) {
		for _, name := range serviceNames {
			found[name], err = d.rolesOf(ctx, name)
			if err := errors.Join(err, d.replicas[name][0].Crashed(), d.replicas[name][1].Crashed()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *deployment) awaitLeaders(ctx context.Context) error {
	_, err := d.awaitRoles(ctx)
	return err
}

// upgrade replaces the replicas that run the last release.
func (d *deployment) upgrade(ctx context.Context) error {
	for _, name := range serviceNames {
		for _, r := range d.replicas[name] {
			if r.old {
				if err := r.replace(ctx, false); err != nil {
					return err
				}
			}
		}
	}
	return d.awaitLeaders(ctx)
}

// upheaval counts the times that a Lease has changed hands, and the terms that have begun.
func (d *deployment) upheaval(t *testing.T) (leaderChanges, terms int) {
	leases, err := d.Client.CoordinationV1().Leases(lab.Namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, lease := range leases.Items {
		if changes := lease.Spec.LeaseTransitions; changes != nil {
			leaderChanges += int(*changes)
		}
	}
	for _, pair := range d.replicas {
		terms += pair[0].terms(t.Context()) + pair[1].terms(t.Context())
	}
	return leaderChanges, terms
}

// poll is lab.Until for checks that cost too much to repeat at its pace.
func poll(ctx context.Context, check func() error) error {
	return lab.Until(ctx, func() error {
		err := check()
		if err != nil {
			pause(ctx, tick)
		}
		return err
	})
}
