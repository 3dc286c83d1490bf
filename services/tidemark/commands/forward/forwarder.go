package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/consumer"
	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/tidemark/embedded"
)

const (
	firstDelay, maxDelay = 250 * time.Millisecond, 30 * time.Second
	maxRetryAfter        = 15 * time.Minute
	// remindEvery paces what is logged of a trouble that lasts.
	remindEvery = time.Minute
	redialDelay = 500 * time.Millisecond
	saveTimeout = 2 * time.Second

	// A replica that is cut off from NATS has ended its call after these three together, which is before
	// NATS hands the event to another. The grace lets a call end at a shutdown, so that it need not be repeated.
	lookEvery, lookTimeout, callGrace = time.Second, 4 * time.Second, 2 * time.Second
)

var (
	errPassed   = errors.New("another replica has gone on")
	errReplaced = errors.New("the position was deleted")
)

// forwarder posts the events that package consumer hands it. Beside that it looks at its position
// in NATS, which shows what was lost, and whether the event in hand is still its to post.
type forwarder struct {
	server  bus.Server
	reading consumer.Options
	to      *receiver
	skip    []string
	log     *slog.Logger
	metrics *metrics

	// mu makes one look at a time, so that seen never goes back.
	mu   sync.Mutex
	seen position
	// warned is when the log last spoke of events that expired.
	warned time.Time
}

// session lasts as long as one connection to NATS, and one position.
type session struct {
	*forwarder
	js  jetstream.JetStream
	end context.CancelCauseFunc
}

func (f *forwarder) run(ctx context.Context) {
	defer f.to.transport.CloseIdleConnections()
	f.log.Info("forwarding", "nats", f.server.String(), "position", f.reading.Durable)
	outages := outage.NewLog(f.log, "cannot read the events, and will try again", "reading the events again")
	for {
		err := f.runSession(ctx, outages)
		f.metrics.reading.Store(false)
		if ctx.Err() == nil && !errors.Is(err, errPassed) && !errors.Is(err, errReplaced) {
			outages.Report(err)
		}
		if !pause(ctx, redialDelay) {
			return
		}
	}
}

func (f *forwarder) runSession(ctx context.Context, outages *outage.Log) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	conn, err := nats.Connect(f.server.URL, append(slices.Clone(f.reading.NATS), nats.NoReconnect(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { end(err) }),
		nats.ClosedHandler(func(*nats.Conn) { end(errors.New("lost the connection to NATS")) }))...)
	if errors.Is(err, nats.ErrAuthorization) {
		return fmt.Errorf("NATS refuses these credentials: set %s, or put them in TIDEMARK_NATS_URL", embedded.ConsumerPasswordVariable)
	} else if err != nil {
		return fmt.Errorf("cannot connect to NATS: %w", err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	s := session{f, js, end}
	// Reading would move the position past what has expired, so the first look comes before it.
	if _, err := s.look(ctx); err != nil {
		return err
	}
	var looking sync.WaitGroup
	looking.Go(func() {
		for pause(ctx, lookEvery) {
			if now, err := s.look(ctx); err != nil {
				end(err)
			} else if !now.created.IsZero() {
				f.metrics.reading.Store(true)
				outages.Report(nil)
				if err := now.saveClear(ctx, js); err != nil {
					f.log.Debug("cannot note that nothing is pending", "error", err)
				}
			}
		}
	})
	options := f.reading
	options.OnError = s.note
	end(consumer.Subscribe(ctx, f.server.URL, options, s.deliver))
	looking.Wait()
	return context.Cause(ctx)
}

// look reads the position, and reports what was lost since the last look.
func (s session) look(ctx context.Context) (position, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, err := readPosition(ctx, s.js, s.reading.Durable)
	if err != nil {
		return now, err
	}
	before := s.seen
	s.seen = now
	s.metrics.pending.Set(float64(now.pending))
	switch {
	case !before.streamCreated.IsZero() && !now.streamCreated.Equal(before.streamCreated):
		s.metrics.gaps.WithLabelValues(gapRecreated).Inc()
		s.log.Warn("the stream was recreated: any events that were yet to be posted are lost", "lastKnownPending", before.pending)
		return now, errReplaced
	case now.replaces(before):
		s.log.Warn("the position was deleted, so reading starts again from --since")
		return now, errReplaced
	case now.expired() > 0 && now.first != before.first:
		s.reportExpired(now.expired())
	}
	return now, nil
}

// reportExpired needs mu.
func (f *forwarder) reportExpired(count uint64) {
	f.metrics.gaps.WithLabelValues(gapExpired).Inc()
	if time.Since(f.warned) >= remindEvery {
		f.warned = time.Now()
		f.log.Error("events were lost to the stream's limits before their turn came", "eventsOfAnyName", count)
	}
}

// note takes what package consumer says. Where that would open the position again by itself, a new session looks first.
func (s session) note(err error) {
	if gap, is := errors.AsType[*consumer.GapError](err); is {
		s.noteGap(gap.Gap)
	} else if _, is := errors.AsType[*consumer.SkipError](err); is {
		s.metrics.events.WithLabelValues(resultUndecodable).Inc()
		s.log.Error("an event cannot be read, and is not posted", "error", err)
	} else {
		s.end(cmp.Or(errors.Unwrap(err), err))
	}
}

func (f *forwarder) noteGap(gap schemas.EventsLost) {
	f.metrics.gaps.WithLabelValues(gapAnnounced).Inc()
	f.log.Warn("Tidemark announces a gap", "gap", (&consumer.GapError{Gap: gap}).Error())
}

// deliver returns an error only once the session has ended.
func (s session) deliver(ctx context.Context, event consumer.Event) error {
	log := s.log.With("event", event.ID, "type", event.Type)
	if gap, is := event.Data.(schemas.EventsLost); is {
		s.noteGap(gap)
	}
	if slices.Contains(s.skip, event.ID) {
		s.metrics.events.WithLabelValues(resultSkipped).Inc()
		log.Warn("passed over an event, as --skip says")
		return nil
	}
	s.metrics.inHandSince.Store(new(time.Now()))
	defer s.metrics.inHandSince.Store(nil)
	var said string
	var saidAt time.Time
	for attempt, delay := 1, firstDelay; ; attempt, delay = attempt+1, min(2*delay, maxDelay) {
		err := s.post(ctx, event)
		switch {
		case err == nil:
			s.metrics.events.WithLabelValues(resultTaken).Inc()
			log.Log(ctx, levelOfSuccess(attempt), "an event was taken", "attempts", attempt)
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		}
		cause, level, message, wait := failureUnanswered, slog.LevelWarn, "an event was not taken, and will be posted again", delay
		if answered, is := errors.AsType[*answer](err); is {
			cause, wait = failureBusy, max(delay, answered.wait(time.Now()))
			if answered.lasting() {
				cause, level = failureRefused, slog.LevelError
				message = "an event is refused, and all later ones wait: mend the receiver or the credentials, or restart with --skip " + event.ID
			}
		}
		s.metrics.failures.WithLabelValues(cause).Inc()
		if cause != said || time.Since(saidAt) >= remindEvery {
			said, saidAt = cause, time.Now()
			log.Log(ctx, level, message, "error", err, "attempts", attempt, "retryIn", wait.String())
		}
		if !pause(ctx, wait) {
			return ctx.Err()
		}
		if err := s.confirm(ctx, event); err != nil {
			s.end(err)
			return err
		}
	}
}

func levelOfSuccess(attempt int) slog.Level {
	if attempt > 1 {
		return slog.LevelInfo
	}
	return slog.LevelDebug
}

// confirm fails unless an event is still the next in order. This process may have stood still for any time.
func (s session) confirm(ctx context.Context, event consumer.Event) error {
	now, err := s.look(ctx)
	if err != nil || !now.passed(event.Sequence) {
		return err
	}
	if event.Sequence < now.first {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reportExpired(1)
	}
	return errPassed
}

func (f *forwarder) post(ctx context.Context, event consumer.Event) error {
	call, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(callGrace, cancel) })()
	return f.to.post(call, event)
}

// pause waits, and reports whether the context is still alive.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
