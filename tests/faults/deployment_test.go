package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-dev/tidemark/tests/lab"
	"github.com/tidemark-dev/tidemark/tests/lab/labtest"
)

var serviceNames = []string{"watcher", "scheduler-core", "headroom-accountant", "autoscale-signaler", "idle-culler"}

// deployment is two replicas of each service, with their stores, reaching the API server through a proxy.
type deployment struct {
	*labtest.Case
	replicas map[string][2]*lab.Service
	proxy    *lab.Proxy
	// nats holds one server or three. Redis is a lone server, or else behind a Sentinel.
	nats     []*lab.Store
	redis    *lab.Store
	sentinel *lab.Sentinel
}

func deploy(t *testing.T, c *labtest.Case, replicated bool) *deployment {
	d, dir := &deployment{Case: c, replicas: map[string][2]*lab.Service{}}, t.TempDir()
	if *logs != "" {
		dir = filepath.Join(*logs, strings.ReplaceAll(t.Name(), "/", "-"))
		require.NoError(t, os.MkdirAll(dir, 0o700))
	}
	wiring := d.startStores(t, dir, replicated)
	var err error
	d.proxy, err = c.NewProxy()
	require.NoError(t, err)
	require.NoError(t, d.proxy.Listen())
	t.Cleanup(d.proxy.Close)
	wiring.Kubeconfig, wiring.Flags = d.proxy.Kubeconfig, []string{"--profiling", "--nats-replicas", fmt.Sprint(len(d.nats))}

	for _, name := range serviceNames {
		var pair [2]*lab.Service
		for i := range pair {
			replica, err := lab.NewService(t.Context(), dir, name, wiring)
			require.NoError(t, err)
			replica.Name = fmt.Sprint(name, "-", i)
			require.NoError(t, replica.Start())
			t.Cleanup(func() {
				assert.NoError(t, replica.Crashed())
				replica.Kill()
				assert.NotRegexp(t, "DATA RACE|panic|fatal error", replica.Log(), replica.Name)
				if t.Failed() {
					t.Logf("the log of %s:\n%s", replica.Name, replica.Tail(15))
				}
			})
			pair[i] = replica
		}
		d.replicas[name] = pair
	}
	require.NoError(t, d.awaitLeaders(t.Context()))
	return d
}

func (d *deployment) startStores(t *testing.T, dir string, replicated bool) (wiring lab.Wiring) {
	var err error
	if ctx := t.Context(); replicated {
		d.sentinel, err = lab.StartSentinel(ctx, dir)
		t.Cleanup(d.sentinel.Kill)
		labtest.Need(t, err)
		wiring.Redis = d.sentinel.URL
		d.nats, wiring.NATS, err = lab.NewNATSCluster(ctx, dir, 3)
		require.NoError(t, err)
	} else {
		d.redis, err = lab.NewRedis(ctx, dir)
		labtest.Need(t, err)
		t.Cleanup(d.redis.Kill)
		require.NoError(t, d.redis.Serve(ctx))
		server, err := lab.NewNATS(ctx, dir)
		require.NoError(t, err)
		d.nats, wiring.NATS, wiring.Redis = []*lab.Store{server}, server.URL, d.redis.URL
	}
	for _, server := range d.nats {
		t.Cleanup(server.Kill)
		require.NoError(t, server.Serve(t.Context()))
	}
	return wiring
}

func (d *deployment) redisURL() string {
	if d.sentinel != nil {
		return d.sentinel.Master.URL
	}
	return d.redis.URL
}

// roles returns the replica of a service that is at work, and the other.
func (d *deployment) roles(ctx context.Context, name string) (leader, standby *lab.Service, err error) {
	pair := d.replicas[name]
	first := pair[0].Ready(ctx)
	if first == nil {
		return pair[0], pair[1], nil
	}
	if second := pair[1].Ready(ctx); second != nil {
		err = errors.Join(first, second)
	}
	return pair[1], pair[0], err
}

func (d *deployment) awaitLeaders(ctx context.Context) error {
	return poll(ctx, func() error {
		for _, name := range slices.Sorted(maps.Keys(d.replicas)) {
			if _, _, err := d.roles(ctx, name); err != nil {
				return err
			}
		}
		return nil
	})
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
