package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidemark-dev/tidemark/libs/redisclient"
)

const (
	// keyPrefix stays the same whatever the Format, so that an older release finds a newer head and leaves it alone.
	keyPrefix = "tidemark:v1:ledger:"

	readTimeout, writeTimeout = 3 * time.Second, 15 * time.Second
	// batchSize is how many fields are scanned in one call.
	batchSize = 1000
)

type inRedis struct {
	client  *redis.Client
	address string
}

// OpenRedis returns the ledger in a Redis. It fails only if the URL is bad, and does not use the network.
func OpenRedis(url string) (*Store, error) {
	client, address, err := redisclient.New(url)
	if err != nil {
		return nil, fmt.Errorf("the Redis URL is not valid: %w", err)
	}
	return &Store{&inRedis{client, address}}, nil
}

func (s section) key() string { return keyPrefix + string(s) }

func (r *inRedis) String() string { return "Redis at " + r.address }

func (r *inRedis) close() { _ = r.client.Close() } // Its only use here is to interrupt calls that hang.

func (r *inRedis) get(ctx context.Context, in section, field string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return orNil(r.client.HGet(ctx, in.key(), field).Bytes())
}

func orNil(value []byte, err error) ([]byte, error) {
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return value, err
}

func (r *inRedis) fields(ctx context.Context, in section) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return r.client.HKeys(ctx, in.key()).Result()
}

// each may visit a field twice.
func (r *inRedis) each(ctx context.Context, in section, visit func(string, []byte)) error {
	for cursor := uint64(0); ; {
		scanning, cancel := context.WithTimeout(ctx, readTimeout)
		pairs, next, err := r.client.HScan(scanning, in.key(), cursor, "", batchSize).Result()
		cancel()
		for at := 0; at+1 < len(pairs); at += 2 {
			visit(pairs[at], []byte(pairs[at+1]))
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

func (r *inRedis) swap(ctx context.Context, head []byte, changes []change) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err := r.client.Watch(ctx, func(tx *redis.Tx) error {
		found, err := orNil(tx.HGet(ctx, heads.key(), headField).Bytes())
		if err != nil {
			return err
		}
		if !bytes.Equal(found, head) {
			return ErrChanged
		}
		_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, c := range changes {
				switch {
				case c.field == "":
					pipe.Unlink(ctx, c.section.key())
				case c.value == nil:
					pipe.HDel(ctx, c.section.key(), c.field)
				default:
					pipe.HSet(ctx, c.section.key(), c.field, c.value)
				}
			}
			return nil
		})
		return err
	}, heads.key())
	if errors.Is(err, redis.TxFailedErr) {
		return ErrChanged
	}
	return err
}
