package askstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark-dev/tidemark/libs/state"
)

// storyPrefix carries the format version of stories.
const storyPrefix = "tidemark:v1:stories:"

// keys returns that of the shelf's head, which says which page is open, and then those of its pages.
func (s shelf) keys() []string {
	prefix := storyPrefix + [...]string{"routine", "eventful"}[s] + ":"
	keys := []string{prefix + "head"}
	for page := range pagesPerShelf {
		keys = append(keys, prefix+strconv.Itoa(page))
	}
	return keys
}

var allPages = slices.Concat(routine.keys()[1:], eventful.keys()[1:])

// shelve adds a batch to the open page. Running it twice only wastes some of the page.
var shelve = redis.NewScript(`
local size, now, pageBytes, openFor, lifetime = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local head = redis.call('HMGET', KEYS[1], 'page', 'bytes', 'opened')
local page, bytes, opened = tonumber(head[1] or -1), tonumber(head[2] or pageBytes), tonumber(head[3] or 0)
if bytes + size > pageBytes or math.abs(now - opened) >= openFor then
	page, bytes, opened = (page + 1) % (#KEYS - 1), 0, now
	redis.call('DEL', KEYS[page + 2])
end
local key = KEYS[page + 2]
redis.call('HSET', KEYS[1], 'page', page, 'bytes', bytes + size, 'opened', opened)
for i = 6, #ARGV, 4 do
	redis.call('HSETNX', key, ARGV[i], ARGV[i + 1])
	if ARGV[i + 3] > (redis.call('HGET', key, ARGV[i + 2]) or '') then
		redis.call('HSET', key, ARGV[i + 2], ARGV[i + 3])
	end
end
redis.call('EXPIRE', KEYS[1], lifetime)
return redis.call('EXPIRE', key, lifetime)
`)

func (s *Redis) shelve(ctx context.Context, on shelf, batch []entry, now time.Time) error {
	size, arguments := 0, []any{nil, now.Unix(), pageBytes, int(pageOpenFor.Seconds()), int(state.StoryLifetime.Seconds())}
	for _, e := range batch {
		size, arguments = size+e.size(), append(arguments, e.field, e.chapter, e.nameField, e.claim)
	}
	arguments[0] = size
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return shelve.Run(ctx, s.client, on.keys(), arguments...).Err()
}

// Story implements Store.
func (s *Redis) Story(ctx context.Context, uid string) (*state.Story, error) {
	return s.lookUp(ctx).story(uid)
}

// Latest implements Store.
func (s *Redis) Latest(ctx context.Context, namespace, name string) (string, error) {
	return s.lookUp(ctx).latest(namespace, name)
}

func (s *Redis) lookUp(ctx context.Context) lookUp {
	return func(fields ...string) ([][]string, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		pipeline := s.client.Pipeline()
		for _, key := range allPages {
			pipeline.HMGet(ctx, key, fields...)
		}
		replies, err := pipeline.Exec(ctx)
		if err != nil {
			return nil, fmt.Errorf("reading stories from Redis: %w", err)
		}
		found := make([][]string, len(fields))
		for _, reply := range replies {
			for i, value := range reply.(*redis.SliceCmd).Val() {
				if text, has := value.(string); has {
					found[i] = append(found[i], text)
				}
			}
		}
		return found, nil
	}
}

// EraseUser removes the stories of a user's pods, and counts the pods. One that still waits or runs has a story again later.
func (s *Redis) EraseUser(ctx context.Context, user string) (count int, err error) {
	uids := sets.New[string]()
	// A pod's user may have been edited between two chapters, so all its UIDs are found first.
	err = s.eachPage(ctx, func(_ context.Context, _ string, fields map[string]string) error {
		for field, value := range fields {
			var story state.Story
			if !strings.HasPrefix(field, namePrefix) && json.Unmarshal([]byte(value), &story) == nil && story.Ask.User == user {
				uids.Insert(story.Ask.Pod.UID)
			}
		}
		return nil
	})
	if err != nil || uids.Len() == 0 {
		return 0, err
	}
	err = s.eachPage(ctx, func(ctx context.Context, key string, fields map[string]string) error {
		var theirs []string
		for field, value := range fields {
			_, uid, _ := strings.Cut(field, ":")
			if strings.HasPrefix(field, namePrefix) {
				uid = claimant(value)
			}
			if uids.Has(uid) {
				theirs = append(theirs, field)
			}
		}
		if theirs == nil {
			return nil
		}
		return s.client.HDel(ctx, key, theirs...).Err()
	})
	if err != nil {
		return 0, err
	}
	return uids.Len(), nil
}

func (s *Redis) eachPage(ctx context.Context, visit func(ctx context.Context, key string, fields map[string]string) error) error {
	for _, key := range allPages {
		ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
		fields, err := s.client.HGetAll(ctx, key).Result()
		if err == nil {
			err = visit(ctx, key, fields)
		}
		cancel()
		if err != nil {
			return fmt.Errorf("erasing stories from Redis: %w", err)
		}
	}
	return nil
}
