package bus

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// announceTimeout is the longest that a failing CAPACITY holds up a batch of records.
	announceTimeout = time.Second
	maxBacklog      = 50_000
)

// announceBackoff gives one batch about half a minute.
var announceBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 10}

// announcer stores public events. While CAPACITY fails they wait in a backlog, away from the
// sender, because history must never stop scheduling.
type announcer struct {
	session *Session
	outage  *outage.Log
	wake    chan struct{}
	// started is closed after the first try at creating the stream.
	started chan struct{}

	mu      sync.Mutex
	backlog []*nats.Msg
}

func newAnnouncer(session *Session) *announcer {
	return &announcer{
		session: session, wake: make(chan struct{}, 1), started: make(chan struct{}),
		outage: outage.NewLog(session.options.Log, "public events are held back; scheduling goes on", "public events flow again"),
	}
}

// send returns once the events are stored or in the backlog.
func (a *announcer) send(events []*nats.Msg) {
	if len(events) == 0 {
		return
	}
	if len(a.oldest()) == 0 && a.awaitStart() {
		events, _ = a.publish(events)
		if len(events) == 0 {
			a.outage.Clear()
			return
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	kept := min(len(events), maxBacklog-len(a.backlog))
	a.backlog = append(a.backlog, events[:kept]...)
	a.session.outbox.adjust(0, kept)
	a.session.options.Metrics.announceDropped.Add(float64(len(events) - kept))
	notify(a.wake)
}

// awaitStart gives the stream's creation a moment, so that a term's first events keep their order.
func (a *announcer) awaitStart() bool {
	select {
	case <-a.started:
		return true
	case <-time.After(announceTimeout):
		return false
	}
}

// run makes sure of the stream, so that consumers find it before the first event, and then works
// off the backlog whenever there is one.
func (a *announcer) run() {
	a.report(a.ensure())
	close(a.started)
	for {
		select {
		case <-a.session.ctx.Done():
			a.session.options.Metrics.announceDropped.Add(float64(a.length()))
			return
		case <-a.wake:
		}
		for events := a.oldest(); len(events) > 0 && a.session.ctx.Err() == nil; events = a.oldest() {
			a.retry(events)
			a.mu.Lock()
			clear(a.backlog[:len(events)])
			a.backlog = a.backlog[len(events):]
			a.mu.Unlock()
			a.session.outbox.adjust(0, -len(events))
		}
	}
}

func (a *announcer) retry(events []*nats.Msg) {
	err := wait.ExponentialBackoffWithContext(a.session.ctx, announceBackoff, func(context.Context) (bool, error) {
		err := a.ensure()
		if err == nil {
			events, err = a.publish(events)
		}
		a.report(err)
		return err == nil, nil
	})
	if err != nil {
		a.session.options.Metrics.announceDropped.Add(float64(len(events)))
	}
}

func (a *announcer) report(err error) {
	if a.session.ctx.Err() == nil {
		a.outage.Report(err)
	}
}

func (a *announcer) length() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.backlog)
}

func (a *announcer) oldest() []*nats.Msg {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.backlog[:min(len(a.backlog), maxBatchRecords)]
}

func (a *announcer) ensure() error {
	return a.session.conn.EnsureCapacity(a.session.ctx, a.session.options.Replicas)
}

// publish sends events in a pipeline, and returns those that were not acknowledged.
func (a *announcer) publish(events []*nats.Msg) (failed []*nats.Msg, err error) {
	acks := make([]jetstream.PubAckFuture, 0, len(events))
	for _, event := range events {
		var ack jetstream.PubAckFuture
		if ack, err = a.session.conn.js.PublishMsgAsync(event, jetstream.WithRetryAttempts(0)); err != nil {
			break
		}
		acks = append(acks, ack)
	}
	for i, ack := range acks {
		select {
		case <-ack.Ok():
			continue
		case err = <-ack.Err():
		case <-a.session.ctx.Done():
			err = a.session.ctx.Err()
		}
		failed = append(failed, events[i])
	}
	failed = append(failed, events[len(acks):]...)
	a.session.options.Metrics.announced.Add(float64(len(events) - len(failed)))
	a.session.options.Metrics.announceFailures.Add(float64(len(failed)))
	if err != nil {
		err = fmt.Errorf("publishing to NATS stream %s: %w", schemas.Stream, a.session.conn.explain(err))
	}
	return failed, err
}
