package watcher

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/calendarfeed"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/config/review"
	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/timetable"
)

// firstRetry is how long a feed that fails waits at first. That doubles, up to its interval.
const firstRetry = 5 * time.Second

// calendars publishes those that the configuration names, and follows those that are feeds.
type calendars struct {
	stream    stream
	log       *slog.Logger
	transport http.RoundTripper
	problems  *problems
	copies    *lastGood
	wanted    latest[[]config.CalendarUse]

	mu sync.Mutex
	// inForce is nil until there is a configuration.
	inForce *config.Config
	// standing is what the stream has, and published the digest of each.
	standing  timetable.Calendars
	published map[string]bus.Digest
	// stored is the ConfigMap of the copies, or nil. saved is true once this term has had one written.
	stored *corev1.ConfigMap
	saved  bool
}

func newCalendars(env environment, problems *problems) *calendars {
	return &calendars{
		stream: env.stream, log: env.log, transport: env.feedTransport, problems: problems,
		copies: newLastGood(env, "the calendar feeds", calendarfeed.CopiesName, calendarfeed.CopiesFormat),
		wanted: newLatest[[]config.CalendarUse](), published: map[string]bus.Digest{},
	}
}

func noteCalendar(data bus.Encoded) any {
	var value state.Calendar
	if json.Unmarshal(data, &value) != nil {
		return nil
	}
	return &value
}

func (c *calendars) inherit(key string, digest bus.Digest, note any) {
	value, _ := note.(*state.Calendar)
	c.standing, c.published[key] = c.standing.With(key, value), digest
}

// addFilesTo completes an inherited configuration with the calendars that came with it.
func (c *calendars) addFilesTo(inherited *corev1.ConfigMap) {
	for key, file := range c.standing {
		if inherited != nil && !strings.HasPrefix(key, config.FeedPrefix) {
			inherited.BinaryData[key] = file.Packed
		}
	}
}

// seeStored takes in the ConfigMap of the copies, or nil, and puts it right if need be.
func (c *calendars) seeStored(stored *corev1.ConfigMap) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stored = stored
	if _, err := calendarfeed.ReadCopies(stored); err != nil {
		c.log.Warn("no copy of a calendar feed is kept: " + err.Error())
	}
	if c.inForce != nil {
		c.save()
	}
}

// configure has a configuration published after its calendars, and before the old ones go, so that no reader
// sees a buffer without its calendar. A feed starts from its last good copy, so that holds after a restart too.
func (c *calendars) configure(next *config.Config, publish func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inForce = next
	uses, unused := next.Settings.Calendars(), maps.Clone(c.published)
	copies, _ := calendarfeed.ReadCopies(c.stored) // seeStored has said why there are none.
	for _, use := range uses {
		key := use.Source.Key()
		delete(unused, key)
		value := c.standing[key].Calendar
		if use.Source.URL() == nil {
			value.Packed = next.Calendars[key].Packed
		} else if value.Packed == nil && value.Failure == "" {
			value = copies[key]
		}
		c.publish(key, &value)
	}
	publish()
	for _, key := range slices.Sorted(maps.Keys(unused)) {
		c.publish(key, nil)
	}
	c.save()
	c.review()
	c.wanted.offer(slices.DeleteFunc(uses, func(use config.CalendarUse) bool { return use.Source.URL() == nil }))
}

func (c *calendars) publish(key string, value *state.Calendar) {
	record := state.Record{Kind: state.KindCalendar, Key: key}
	if value == nil {
		delete(c.published, key)
	} else {
		data, _ := bus.Encode(value) // Text and bytes always encode.
		if data.Digest() == c.published[key] {
			return
		}
		record.Value, c.published[key] = data, data.Digest()
	}
	c.standing = c.standing.With(key, value)
	c.stream.Publish(record)
}

func (c *calendars) feedCopies() calendarfeed.Copies {
	copies := calendarfeed.Copies{}
	for key, value := range c.standing {
		if strings.HasPrefix(key, config.FeedPrefix) {
			copies[key] = value.Calendar
		}
	}
	return copies
}

// save makes no ConfigMap where there never was a feed, and leaves one of another format alone.
func (c *calendars) save() {
	copies := c.feedCopies()
	if _, err := calendarfeed.ReadCopies(c.stored); err == nil && (c.saved || c.stored != nil || len(copies) > 0) {
		c.saved = true
		c.copies.save(copies.ConfigMap())
	}
}

func (c *calendars) review() {
	c.problems.setCalendars(review.Calendars(&c.inForce.Settings, c.standing, time.Now()))
}

// run follows each feed for as long as the configuration names it. An edit of something else does not have it read again.
func (c *calendars) run(ctx context.Context) {
	type following struct {
		source config.CalendarSource
		every  time.Duration
	}
	stops := map[following]func(){}
	for ctx.Err() == nil {
		var uses []config.CalendarUse
		select {
		case uses = <-c.wanted:
		case <-ctx.Done():
		}
		before := stops
		stops = map[following]func(){}
		for _, use := range uses {
			f := following{use.Source, use.Refresh}
			if stops[f] = before[f]; stops[f] == nil {
				stops[f] = spawn(ctx, func(ctx context.Context) { c.follow(ctx, f.source, f.every) })
			}
			delete(before, f)
		}
		for _, stop := range before {
			stop()
		}
	}
	for _, stop := range stops {
		stop()
	}
}

func (c *calendars) follow(ctx context.Context, source config.CalendarSource, every time.Duration) {
	log := outage.NewLog(c.log, "cannot read the calendar "+source.String(), "can read the calendar "+source.String()+" again")
	for retry := firstRetry; ; {
		packed, err := calendarfeed.Fetch(ctx, c.transport, source.URL())
		if ctx.Err() != nil {
			return
		}
		err = c.take(source.Key(), packed, err)
		log.Report(err)
		wait := every
		if err == nil {
			retry = firstRetry
		} else {
			wait, retry = min(retry, every), min(2*retry, every)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// take publishes the outcome of one fetch, and returns why the feed is not up to date.
func (c *calendars) take(key string, packed []byte, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, inUse := c.standing[key]
	if !inUse {
		return nil
	}
	size := len(packed) - len(before.Packed)
	for _, other := range c.feedCopies() {
		size += len(other.Packed)
	}
	if err == nil && size > calendarfeed.MaxCopiesBytes {
		err = fmt.Errorf("with it, the events of all feeds take more than %d KiB when compressed", calendarfeed.MaxCopiesBytes>>10)
	}
	if err != nil {
		c.publish(key, &state.Calendar{Packed: before.Packed, Failure: err.Error(), FailingSince: cmp.Or(before.FailingSince, time.Now().UTC())})
	} else {
		c.publish(key, &state.Calendar{Packed: packed})
	}
	c.save()
	c.review()
	return err
}
