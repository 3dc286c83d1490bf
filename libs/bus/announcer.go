package bus

import (
	"errors"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// announceTimeout is the longest that a failing CAPACITY holds up a batch of records.
	announceTimeout = time.Second
	// After CAPACITY has taken slowAnnounce to answer, no batch waits for it during waryFor.
	slowAnnounce, waryFor = announceTimeout / 2, 30 * time.Second

	maxParkedEvents, maxParkedBytes = 50_000, 32 << 20
)

// parking holds the limits and the pace of parking, which tests shorten.
type parking struct {
	maxEvents, maxBytes int
	// lookEvery is how soon a recreated stream or an interrupted copy is noticed.
	lookEvery time.Duration
	// maxPause is the longest between two tries at a stream that fails.
	maxPause time.Duration
}

var defaultParking = parking{maxEvents: maxParkedEvents, maxBytes: maxParkedBytes, lookEvery: 5 * time.Second, maxPause: 2 * time.Second}

// announcer is the sender's part in public events. It stores them on CAPACITY while that works,
// and otherwise parks them on STATE for the courier, because history must never stop scheduling.
// So no record is stored unless each earlier event is delivered, parked or counted in a gap.
type announcer struct {
	session *Session
	codec   *encoder
	limits  parking

	// stored is the backlog as STATE has it, and wake says that it has changed.
	stored atomic.Pointer[backlog]
	wake   chan struct{}
	// amendments brings the courier's news, one at a time. Each is answered on amended once it is stored.
	amendments chan func()
	amended    chan struct{}

	// The rest belongs to the sender's goroutine, which also runs the amendments.

	backlog backlog
	// onState is false until there has been a backlog worth storing.
	onState bool
	// looked is true after the courier's first look at CAPACITY, which events await until patientUntil.
	looked                            bool
	failing                           bool
	patientUntil, waryUntil, lastSent time.Time
	// dropped counts the events given up on since the last batch.
	dropped int
}

func newAnnouncer(session *Session, codec *encoder) *announcer {
	a := &announcer{
		session: session, codec: codec, limits: session.options.parking, patientUntil: time.Now().Add(announceTimeout),
		wake: make(chan struct{}, 1), amendments: make(chan func(), 1), amended: make(chan struct{}, 1),
	}
	if a.limits == (parking{}) {
		a.limits = defaultParking
	}
	return a
}

// inherit reads what earlier sessions left. They are fenced off, so it cannot change any more.
func (a *announcer) inherit() error {
	options := a.session.options
	found, err := readPrivate[backlog](a.session.ctx, a.session, backlogSubject(options.Publisher), backlogType)
	a.stored.Store(&backlog{})
	switch remembered, at := options.Memory.recall(); {
	case err == nil && found.sound():
		a.backlog, a.onState = found.clone(), true
		a.stored.Store(&found)
		if found.Open {
			a.lose(schemas.EventsLost{Cause: schemas.LostInterrupted, From: a.lastRecordTime(), To: time.Now()})
		}
	case err == nil || errors.Is(err, errUnreadable):
		a.lose(schemas.EventsLost{Cause: schemas.LostWithState, To: time.Now()})
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return err
	case !at.IsZero():
		a.backlog, a.dropped = remembered.orphaned(at, time.Now()), remembered.Events
	}
	a.backlog.Open = true
	return nil
}

// lastRecordTime is when an earlier session last stored a record, and so had no earlier event left
// to send. It is zero if that is not known.
func (a *announcer) lastRecordTime() time.Time {
	last, err := a.session.stream.GetLastMsgForSubject(a.session.ctx, statePrefix+string(a.codec.publisher)+".*.*")
	if err != nil {
		return time.Time{}
	}
	return last.Time
}

func (a *announcer) lose(gap schemas.EventsLost) {
	a.backlog.lose(gap)
	a.dropped += gap.Count
}

func (a *announcer) loseOne(cause schemas.LossCause, at time.Time) {
	a.lose(schemas.EventsLost{Cause: cause, Count: 1, From: at, To: at})
}

// send disposes of a batch's events, and calls store with the messages that must precede its records.
func (a *announcer) send(events []letter, store func([]*nats.Msg) error) error {
	amended := a.amend(len(events) > 0)
	a.backlog.Used = a.backlog.Used || len(events) > 0
	events = a.sendDirect(events)
	unparked, dropped := a.backlog.clone(), a.dropped
	parcels, err := a.park(events)
	if err == nil {
		err = a.commit(parcels, store)
	}
	if _, refused := errors.AsType[*jetstream.APIError](err); refused && len(parcels) > 0 {
		// STATE may have room for the records alone.
		a.backlog, a.dropped = unparked, dropped
		for _, e := range events {
			a.loseOne(schemas.LostOverflow, e.time())
		}
		err = a.commit(nil, store)
	}
	if amended && err == nil {
		notify(a.amended)
	}
	return err
}

// amend applies the courier's news, if there is any.
func (a *announcer) amend(haveEvents bool) bool {
	if len(a.amendments) == 0 && (a.looked || !haveEvents) {
		return false
	}
	var impatient <-chan time.Time
	if len(a.amendments) == 0 {
		impatient = time.After(time.Until(a.patientUntil))
	}
	select {
	case apply := <-a.amendments:
		apply()
		return true
	case <-impatient:
		return false
	}
}

// sendDirect returns the events that have to be parked. None overtakes one that is parked already.
func (a *announcer) sendDirect(events []letter) []letter {
	began := time.Now()
	if len(events) == 0 || !a.looked || a.failing || !a.backlog.empty() || began.Before(a.waryUntil) {
		return events
	}
	failures := a.session.publishEvents(events)
	a.backlog.sent(began.UTC())
	if a.lastSent = time.Now(); a.lastSent.Sub(began) >= slowAnnounce {
		a.waryUntil = a.lastSent.Add(waryFor)
	}
	a.failing = len(failures) > 0
	events = nil
	for _, failure := range failures {
		events = append(events, failure.letter)
	}
	return events
}

// park packs the events that there is room for, and counts the rest as lost.
func (a *announcer) park(events []letter) (msgs []*nats.Msg, err error) {
	var parcels []parcel
	count, bytes, room := a.backlog.Events, a.backlog.Bytes, 0
	for _, e := range events {
		switch size := e.size(); {
		case size > MaxValueBytes:
			a.loseOne(schemas.LostUnpublishable, e.time())
		case count >= a.limits.maxEvents || bytes+size > a.limits.maxBytes:
			a.loseOne(schemas.LostOverflow, e.time())
		default:
			if size > room {
				parcels, room = append(parcels, nil), MaxValueBytes
			}
			parcels[len(parcels)-1] = append(parcels[len(parcels)-1], e)
			count, bytes, room = count+1, bytes+size, room-size
		}
	}
	for _, p := range parcels {
		msg, err := a.codec.private(parcelSubject(a.codec.publisher, a.backlog.add(p)), parcelType, p)
		if err != nil {
			return nil, err
		}
		msgs = append(msgs, msg)
	}
	return msgs, nil
}

// commit stores new parcels, the backlog if it has changed, and the removal of what was delivered.
func (a *announcer) commit(msgs []*nats.Msg, store func([]*nats.Msg) error) error {
	was, is := a.stored.Load(), a.backlog.clone()
	changed := (a.onState || is.Used || len(is.Gaps) > 0) && !reflect.DeepEqual(*was, is)
	if changed {
		msg, err := a.codec.private(backlogSubject(a.codec.publisher), backlogType, is)
		if err != nil {
			return err
		}
		msgs = append(msgs, msg)
		for number := was.First; number < is.First; number++ {
			if msg, err = a.codec.private(parcelSubject(a.codec.publisher, number), parcelType, nil); err != nil {
				return err
			}
			msgs = append(msgs, msg)
		}
	}
	if err := store(msgs); err != nil {
		return err
	}
	options := a.session.options
	if changed {
		a.onState = true
		a.stored.Store(&is)
		notify(a.wake)
	}
	if a.onState {
		options.Memory.keep(is, time.Now())
	}
	options.Metrics.parked.Set(float64(is.Events))
	options.Metrics.announceDropped.Add(float64(a.dropped))
	a.dropped = 0
	return nil
}

// aboutToDeliver is true while a few events are parked although CAPACITY seems to work.
func (a *announcer) aboutToDeliver() bool {
	return !a.failing && !a.backlog.empty() && a.backlog.Events <= maxBatchRecords
}

// sighted takes the outcome of a look at CAPACITY that began at some time.
func (a *announcer) sighted(found survey, began time.Time) {
	// With no backlog on STATE, an event older than STATE is the only trace of an earlier STATE.
	// The watcher has no events to lose.
	born := a.session.stream.CachedInfo().Created
	if a.backlog.Seen.Created.IsZero() && a.codec.publisher != state.Watcher && found.held.Msgs > 0 && found.held.FirstTime.Before(born) {
		gap := schemas.EventsLost{Cause: schemas.LostWithState, To: born}
		if found.held.LastTime.Before(born) {
			gap.From = found.held.LastTime
		}
		a.lose(gap)
	}
	a.backlog.sight(found.sighting, time.Now())
	a.backlog.Unconfirmed = time.Time{}
	if a.lastSent.After(began) {
		a.backlog.sent(began.UTC())
	}
}
