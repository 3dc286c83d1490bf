package askstore

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/redisclient"
)

const (
	// The prefixes carry the format version.
	askPrefix  = "tidemark:v1:ask:"
	sealPrefix = "tidemark:v1:seal:"

	callTimeout = 2 * time.Second
)

// Redis is a Store with one hash for each ask. Nothing waits for Redis, and whatever it loses is written again.
type Redis struct {
	client   *redis.Client
	log      *slog.Logger
	outage   *outage.Log
	failures atomic.Uint64

	closed  context.Context
	close   context.CancelFunc
	writers sync.WaitGroup
}

// OpenRedis takes a redis://, rediss:// or redis+sentinel://[user:password@]host1,host2/master URL.
// It fails only if the URL is bad, and does not use the network.
func OpenRedis(url string, log *slog.Logger) (*Redis, error) {
	client, address, err := redisclient.New(url)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL is not valid: %w", err)
	}
	store := &Redis{client: client, log: log.With("redis", address)}
	store.outage = outage.NewLog(store.log, "cannot write to Redis; scheduling goes on, and ask state is written when it is back", "can write to Redis again")
	store.closed, store.close = context.WithCancel(context.Background())
	return store, nil
}

// Close stops the writers and closes the connections.
func (s *Redis) Close() {
	s.close()
	_ = s.client.Close() // Its only use here is to interrupt calls that hang.
	s.writers.Wait()
}

// Get implements Store.
func (s *Redis) Get(ctx context.Context, uid string) (map[string]json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	stored, err := s.client.HGetAll(ctx, askPrefix+uid).Result()
	if err != nil {
		return nil, fmt.Errorf("reading ask %s from Redis: %w", uid, err)
	}
	fields := make(map[string]json.RawMessage, len(stored))
	for field, value := range stored {
		fields[field] = json.RawMessage(value)
	}
	return fields, nil
}

// Failures implements Store. Each writer tries at least once a second.
func (s *Redis) Failures() uint64 { return s.failures.Load() }

// report logs the start and the end of an outage, once for all writers.
func (s *Redis) report(err error) {
	if err == nil {
		s.outage.Clear()
		return
	}
	s.failures.Add(1)
	s.outage.Fail("write", err.Error())
}
