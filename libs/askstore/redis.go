package askstore

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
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
	// startTimeout is for a call that a service waits for as it starts.
	startTimeout = time.Second
)

// Redis is a Store with one hash for each ask. No decision waits for Redis, and whatever it loses of a waiting ask is written again.
type Redis struct {
	client   *redis.Client
	log      *slog.Logger
	outage   *outage.Log
	failures atomic.Uint64
	backlog  backlog
	refusal  *outage.Log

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
	store.refusal = outage.NewLog(store.log, "Redis refuses the stories of pods; the latest are written when it takes them", "Redis takes stories again")
	store.closed, store.close = context.WithCancel(context.Background())
	return store, nil
}

// Close stops the writers and closes the connections.
func (s *Redis) Close() {
	s.sendLast()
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

// All implements Store.
func (s *Redis) All(ctx context.Context, field string) (map[string]json.RawMessage, error) {
	all := map[string]json.RawMessage{}
	for cursor := uint64(0); ; {
		var err error
		if cursor, err = s.readSome(ctx, cursor, field, all); err != nil {
			return all, fmt.Errorf("reading asks from Redis: %w", err)
		}
		if cursor == 0 {
			return all, nil
		}
	}
}

func (s *Redis) readSome(ctx context.Context, cursor uint64, field string, into map[string]json.RawMessage) (next uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	keys, next, err := s.client.ScanType(ctx, cursor, askPrefix+"*", batchSize, "hash").Result()
	if err != nil {
		return 0, err
	}
	pipeline := s.client.Pipeline()
	for _, key := range keys {
		pipeline.HMGet(ctx, key, field)
	}
	replies, err := pipeline.Exec(ctx)
	if err != nil {
		return 0, err
	}
	for i, reply := range replies {
		if value, has := reply.(*redis.SliceCmd).Val()[0].(string); has {
			into[strings.TrimPrefix(keys[i], askPrefix)] = json.RawMessage(value)
		}
	}
	return next, nil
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
