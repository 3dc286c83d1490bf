package watcher

import (
	"context"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// shadow is a standby's sink for one kind. It holds what the standby would publish.
type shadow struct {
	kind kind
	feed *feed
	// stop returns once the feed has ended.
	stop func()

	mu      sync.Mutex
	objects map[string]shadowed
}

type shadowed struct {
	data      bus.Encoded
	digest    bus.Digest
	resources []string
}

func newShadow(env environment, kind kind, beat *heartbeat) *shadow {
	s := &shadow{kind: kind}
	s.feed = newFeed(env, kind.resource, kind.sources[0], s, beat)
	return s
}

// runOnceReadable is the feed's run for a kind that the cluster may lack.
func (s *shadow) runOnceReadable(ctx context.Context) {
	for looks := lookAgainBackoff; ctx.Err() == nil && s.feed.source.try(ctx) != nil; {
		sleep(ctx, looks.Step(), nil)
	}
	s.feed.run(ctx)
}

func (s *shadow) replace(ctx context.Context, from source) (string, error) {
	s.mu.Lock()
	s.objects = map[string]shadowed{}
	s.mu.Unlock()
	return from.list(ctx, func(page []object) error {
		for _, o := range page {
			s.put(o, false)
		}
		return nil
	})
}

func (s *shadow) put(o object, _ bool) {
	value := s.kind.trim(o)
	data, err := bus.Encode(value)
	if value == nil || err != nil {
		s.remove(o)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[s.kind.key(o)] = shadowed{data: data, digest: data.Digest(), resources: specialResources(value)}
}

func (s *shadow) remove(o object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, s.kind.key(o))
}

// handOver stops the shadow and publishes how it differs from the stream. If it
// reports false, the kind must be listed after all.
//
// The shadow may be behind what the last leader published, and a bound pod must never turn pending
// again. So unless the two agree, it has to pass the barrier first.
func (s *shadow) handOver(ctx context.Context, to *store) bool {
	usable := s.feed.heartbeat.isUp(s.kind.resource) && (s.agreesWith(to) || s.feed.barrier.pass(ctx, s.feed.source))
	s.stop()
	objects := s.objects
	s.objects = nil
	if !usable || !s.feed.whole {
		return false
	}
	var decoder state.Decoder
	err := to.rewrite(ctx, func() error {
		for key, object := range objects {
			if to.holds(key, object.digest) {
				to.keep(key, object.resources)
				continue
			}
			value := s.kind.record.NewValue()
			if err := jsonv2.Unmarshal(object.data, value, decoder.Options()); err != nil {
				return err
			}
			to.putValue(key, key, value, false)
			if err := to.stream.Drain(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return err == nil
}

func (s *shadow) agreesWith(stream *store) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.objects) != len(stream.entries) {
		return false
	}
	for key, object := range s.objects {
		if !stream.holds(key, object.digest) {
			return false
		}
	}
	return true
}
