package watcher

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// completionsKept is how many outlast their pods.
const completionsKept = 1024

// observer sees a kind's trimmed values on their way to the stream.
type observer interface {
	// observe may still change value. Known says whether the stream holds the key.
	observe(key string, value any, known, arrived bool)
	forget(key string)
}

type entry struct {
	digest bus.Digest
	// list is the number of the last list during or after which the object was seen.
	list uint32
}

// store is the sink of one kind. It holds no objects, only a digest of what the stream has for
// each key, and publishes the difference.
type store struct {
	kind     kind
	stream   stream
	log      *slog.Logger
	observer observer
	// problems may be nil.
	problems    *problems
	objects     prometheus.Gauge
	oversizeLog rate.Sometimes

	entries map[string]entry
	list    uint32
	// unrefined has the digests that inherited pods would have without their offsets.
	unrefined map[string]bus.Digest
	// retired has the keys whose deletion is put off, oldest first.
	retired []string
}

func newStore(env environment, kind kind) *store {
	return &store{
		kind: kind, stream: env.stream, log: env.log,
		observer:    &warnings{log: env.log, said: map[string][]string{}},
		objects:     env.metrics.objects.WithLabelValues(kind.resource),
		entries:     map[string]entry{},
		unrefined:   map[string]bus.Digest{},
		oversizeLog: rate.Sometimes{First: 10, Interval: time.Minute},
	}
}

// inherit notes a record that an earlier term left on the stream.
func (s *store) inherit(key string, digest bus.Digest) { s.entries[key] = entry{digest: digest} }

// holds reports whether the stream has a value with this digest for the key, or differs from it only by a pod's offset.
func (s *store) holds(key string, digest bus.Digest) bool {
	return s.entries[key].digest == digest || s.unrefined[key] == digest
}

// keep is putValue for what the stream holds already.
func (s *store) keep(key string, resources []string) {
	s.entries[key] = entry{digest: s.entries[key].digest, list: s.list}
	if len(resources) > 0 {
		s.problems.seeResources(s.kind.record, key, resources)
	}
}

func (s *store) replace(ctx context.Context, from source) (version string, err error) {
	err = s.rewrite(ctx, func() (err error) {
		version, err = from.list(ctx, func(page []object) error {
			for _, o := range page {
				s.put(o, false)
			}
			return s.stream.Drain(ctx)
		})
		return err
	})
	return version, err
}

// rewrite deletes whatever fill does not put or keep.
func (s *store) rewrite(ctx context.Context, fill func() error) error {
	s.list++
	err := fill()
	s.unrefined = nil
	// Only a whole list shows what is gone.
	if err != nil {
		return err
	}
	deleted := 0
	for key, entry := range s.entries {
		if entry.list == s.list {
			continue
		}
		s.delete(key)
		deleted++
		if deleted%pageSize == 0 {
			if err := s.stream.Drain(ctx); err != nil {
				return err
			}
		}
	}
	s.objects.Set(float64(len(s.entries)))
	return nil
}

func (s *store) put(o object, arrived bool) {
	s.putValue(s.kind.key(o), nameOf(o), s.kind.trim(o), arrived)
}

func (s *store) putValue(key, name string, value any, arrived bool) {
	if value == nil {
		s.retire(key)
		return
	}
	last, known := s.entries[key]
	s.observer.observe(key, value, known, arrived)
	if s.problems != nil {
		s.problems.see(s.kind.record, key, value)
	}
	data, err := bus.Encode(value)
	if len(data) > bus.MaxValueBytes {
		s.oversizeLog.Do(func() {
			s.log.Warn("an object is too large for a record: a pending pod is blocked, a node or a device is not used, and others lose their labels",
				"resource", s.kind.resource, "name", name, "bytes", len(data))
		})
		if s.problems != nil {
			s.problems.seeOversize(s.kind.record, key)
		}
		value = shrink(value)
		if value == nil {
			s.delete(key)
			return
		}
		data, err = bus.Encode(value)
	}
	if err != nil {
		s.log.Error("cannot encode an object, so its change is not published", "resource", s.kind.resource, "name", name, "error", err)
	} else if digest := data.Digest(); digest != last.digest {
		last.digest = digest
		s.stream.Publish(state.Record{Kind: s.kind.record, Key: key, Value: data})
	}
	s.entries[key] = entry{digest: last.digest, list: s.list}
	s.objects.Set(float64(len(s.entries)))
}

func (s *store) remove(o object) { s.retire(s.kind.key(o)) }

func (s *store) withdraw(context.Context, error) {
	for key := range s.entries {
		s.delete(key)
	}
}

// retire deletes a record whose object has gone. A completion stays until later ones push it out, or until the next list:
// STATE keeps only the last of a subject, so a reader could miss that a pod which was deleted at once had succeeded.
func (s *store) retire(key string) {
	if _, known := s.entries[key]; !known || s.kind.record != state.KindCompletion {
		s.delete(key)
		return
	}
	if !slices.Contains(s.retired, key) {
		s.retired = append(s.retired, key)
	}
	if len(s.retired) > completionsKept {
		s.delete(s.retired[0])
		s.retired = s.retired[1:]
	}
}

func (s *store) delete(key string) {
	if s.problems != nil {
		s.problems.see(s.kind.record, key, nil)
	}
	if _, known := s.entries[key]; !known {
		return
	}
	delete(s.entries, key)
	s.observer.forget(key)
	s.stream.Publish(state.Record{Kind: s.kind.record, Key: key})
	s.objects.Set(float64(len(s.entries)))
}
