package watcher

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// observer sees a kind's trimmed values on their way to the stream.
type observer interface {
	// observe may still change value. Known says whether the stream holds the key.
	observe(value any, known, arrived bool)
	forget(key string)
}

type entry struct {
	digest service.Digest
	// list is the number of the last list during or after which the object was seen.
	list uint32
}

// store is the sink of one kind. It holds no objects, only a digest of what the stream has for
// each key, and publishes the difference.
type store struct {
	kind   kind
	stream stream
	log    *slog.Logger
	// observer and problems may be nil.
	observer    observer
	problems    *problems
	objects     prometheus.Gauge
	oversizeLog rate.Sometimes

	entries map[string]entry
	list    uint32
}

func newStore(env environment, kind kind) *store {
	return &store{
		kind: kind, stream: env.stream, log: env.log,
		objects:     env.metrics.objects.WithLabelValues(kind.resource),
		entries:     map[string]entry{},
		oversizeLog: rate.Sometimes{First: 10, Interval: time.Minute},
	}
}

// inherit notes a record that an earlier term left on the stream.
func (s *store) inherit(key string, digest service.Digest) { s.entries[key] = entry{digest: digest} }

func (s *store) replace(ctx context.Context, from source) (string, error) {
	s.list++
	version, err := from.list(ctx, func(page []object) error {
		for _, o := range page {
			s.put(o, false)
		}
		return s.stream.Drain(ctx)
	})
	// Only a whole list shows what is gone.
	if err != nil {
		return "", err
	}
	buried := 0
	for key, entry := range s.entries {
		if entry.list == s.list {
			continue
		}
		s.bury(key)
		if buried++; buried%pageSize == 0 {
			if err := s.stream.Drain(ctx); err != nil {
				return "", err
			}
		}
	}
	s.objects.Set(float64(len(s.entries)))
	return version, nil
}

func (s *store) put(o object, arrived bool) {
	key, value := s.kind.key(o), s.kind.trim(o)
	if value == nil {
		s.bury(key)
		return
	}
	held, known := s.entries[key]
	if s.observer != nil {
		s.observer.observe(value, known, arrived)
	}
	if s.problems != nil {
		s.problems.see(s.kind.record, key, value)
	}
	data, err := service.Encode(value)
	if len(data) > service.MaxValueBytes {
		s.oversizeLog.Do(func() {
			s.log.Warn("an object is too large for a record: a pending pod is blocked, a node is not used, and others lose their labels",
				"resource", s.kind.resource, "name", byName(o), "bytes", len(data))
		})
		if value = shrink(value); value == nil {
			s.bury(key)
			return
		}
		data, err = service.Encode(value)
	}
	if err != nil {
		s.log.Error("cannot encode an object, so its change is not published", "resource", s.kind.resource, "name", byName(o), "error", err)
	} else if digest := data.Digest(); digest != held.digest {
		held.digest = digest
		s.stream.Publish(state.Record{Kind: s.kind.record, Key: key, Value: data})
	}
	s.entries[key] = entry{digest: held.digest, list: s.list}
	s.objects.Set(float64(len(s.entries)))
}

func (s *store) remove(o object) { s.bury(s.kind.key(o)) }

func (s *store) bury(key string) {
	if s.problems != nil {
		s.problems.see(s.kind.record, key, nil)
	}
	if _, known := s.entries[key]; !known {
		return
	}
	delete(s.entries, key)
	if s.observer != nil {
		s.observer.forget(key)
	}
	s.stream.Publish(state.Record{Kind: s.kind.record, Key: key})
	s.objects.Set(float64(len(s.entries)))
}
