package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/tidemark-dev/tidemark/internal/testbed/loopback"
)

// NewNATSCluster describes JetStream servers that form one cluster, and returns the URL of them all. It starts nothing.
// They do not tell clients of one another, which would lead a client around its Link.
func NewNATSCluster(ctx context.Context, dir string, size int) (servers []*Store, url string, err error) {
	program, err := NATSProgram(ctx)
	if err != nil {
		return nil, "", err
	}
	var routes, urls []string
	for range size {
		address, err := loopback.FreeAddress()
		if err != nil {
			return nil, "", err
		}
		routes = append(routes, "nats://"+address)
	}
	for i, route := range routes {
		name := fmt.Sprint("nats-", i)
		server, err := newStore(dir, name, "nats", program, "--jetstream", "--addr", "127.0.0.1", "--server_name", name,
			"--no_advertise", "--cluster_name", "lab", "--cluster", route, "--routes", strings.Join(routes, ","), "--store_dir")
		if err != nil {
			return nil, "", err
		}
		servers, urls = append(servers, server), append(urls, server.URL)
	}
	return servers, strings.Join(urls, ","), nil
}

const sentinelMaster = "lab"

// Sentinel is a Redis master and its replica, watched by one Sentinel.
type Sentinel struct {
	// URL is what Tidemark's flag takes.
	URL             string
	Master, Replica *Store
	watcher         *Store
}

// StartSentinel starts all three. They end with Kill, also after an error.
func StartSentinel(ctx context.Context, dir string) (s *Sentinel, err error) {
	s = &Sentinel{}
	program, err := Program(ctx, "redis-server")
	if err != nil {
		return s, err
	}
	flags := []string{"--save", "", "--repl-diskless-sync-delay", "0", "--bind", "127.0.0.1", "--dir"}
	settings := filepath.Join(dir, "sentinel.conf")
	var errs [3]error
	s.Master, errs[0] = newStore(dir, "redis-0", "redis", program, flags...)
	s.Replica, errs[1] = newStore(dir, "redis-1", "redis", program, flags...)
	s.watcher, errs[2] = newStore(dir, "sentinel", "redis", program, settings, "--sentinel", "--bind", "127.0.0.1", "--dir")
	if err := errors.Join(errs[:]...); err != nil {
		return s, err
	}
	s.URL = "redis+sentinel://" + s.watcher.address + "/" + sentinelMaster
	text := fmt.Sprintf("sentinel monitor %[1]s 127.0.0.1 %[2]s 1\nsentinel down-after-milliseconds %[1]s 1000\nsentinel failover-timeout %[1]s 2000\n",
		sentinelMaster, portOf(s.Master.address))
	if err := errors.Join(os.WriteFile(settings, []byte(text), 0o600), s.Master.Serve(ctx), s.attachReplica(ctx)); err != nil {
		return s, err
	}
	return s, s.watcher.Serve(ctx)
}

// attachReplica starts the replica, and waits until it has the master's data.
func (s *Sentinel) attachReplica(ctx context.Context) error {
	if err := s.Replica.Wipe(ctx); err != nil {
		return err
	}
	client := redis.NewClient(&redis.Options{Addr: s.Replica.address})
	defer client.Close()
	return Until(ctx, func() error {
		if strings.Contains(client.Info(ctx, "replication").Val(), "master_link_status:up") {
			return nil
		}
		return errors.Join(errors.New("the replica is not in sync"), client.Do(ctx, "replicaof", "127.0.0.1", portOf(s.Master.address)).Err())
	})
}

// FailOver kills the master, waits until the Sentinel has promoted the replica, and brings the old master back as its replica.
func (s *Sentinel) FailOver(ctx context.Context) error {
	client := redis.NewSentinelClient(&redis.Options{Addr: s.watcher.address})
	defer client.Close()
	err := Until(ctx, func() error {
		replicas, err := client.Replicas(ctx, sentinelMaster).Result()
		if len(replicas) != 1 || replicas[0]["flags"] != "slave" || replicas[0]["master-link-status"] != "ok" {
			return errors.Join(fmt.Errorf("the Sentinel knows no replica to promote: %v", replicas), err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.Master.Kill()
	s.Master, s.Replica = s.Replica, s.Master
	err = Until(ctx, func() error {
		master, err := client.GetMasterAddrByName(ctx, sentinelMaster).Result()
		if strings.Join(master, ":") != s.Master.address {
			return errors.Join(errors.New("the replica has not been promoted"), err)
		}
		return nil
	})
	return errors.Join(err, s.attachReplica(ctx))
}

// Kill ends all three.
func (s *Sentinel) Kill() {
	for _, store := range []*Store{s.watcher, s.Master, s.Replica} {
		if store != nil {
			store.Kill()
		}
	}
}
