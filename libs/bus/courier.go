package bus

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/libs/outage"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// maxRoundParcels leaves room in a batch for their tombstones, and maxRoundEvents bounds what a successor repeats.
	maxRoundParcels, maxRoundEvents = 256, 2000
	firstPause                      = 50 * time.Millisecond
)

// courier takes parked events to CAPACITY, oldest first, and announces the gaps. It works away from
// the sender, and leaves every write on STATE to it.
type courier struct {
	session *Session
	public  *announcer
	codec   encoder

	outage, gapOutage *outage.Log
	// found is from the last look that succeeded.
	found            survey
	lookDue, gapsDue time.Time
	// opened is the oldest parcel, if it has been read.
	opened *openParcel
}

type openParcel struct {
	whole parcel
	// rest is yet to be delivered.
	rest []letter
	lost []schemas.EventsLost
}

// round is what the courier has done since it last told the sender.
type round struct {
	parcels       uint64
	events, bytes int
	lost, told    []schemas.EventsLost
}

func newCourier(public *announcer) *courier {
	log := public.session.options.Log
	return &courier{
		session: public.session, public: public, codec: *public.codec,
		outage:    outage.NewLog(log, "public events are parked; scheduling goes on", "public events flow again"),
		gapOutage: outage.NewLog(log, "cannot announce that public events were lost", "can announce that public events were lost"),
	}
}

func (c *courier) run() {
	for pause := firstPause; c.session.ctx.Err() == nil; {
		// The first look also creates the stream, so that consumers find it before the first event.
		err := c.look()
		if err == nil {
			err = c.deliver()
		}
		if c.session.ctx.Err() != nil {
			return
		}
		c.outage.Report(err)
		wake, sleep := c.public.wake, time.Until(c.lookDue)
		if err != nil {
			wake, sleep, c.lookDue = nil, pause, time.Time{}
			pause = min(2*pause, c.public.limits.maxPause)
		} else {
			pause = firstPause
		}
		select {
		case <-c.session.ctx.Done():
		case <-wake:
		case <-time.After(sleep):
		}
	}
}

// tell runs an amendment in the sender's goroutine, and waits until its effect is stored.
func (c *courier) tell(amendment func()) {
	select {
	case c.public.amendments <- amendment:
	case <-c.session.ctx.Done():
		return
	}
	notify(c.session.outbox.wake)
	select {
	case <-c.public.amended:
	case <-c.session.ctx.Done():
	}
}

func (c *courier) look() error {
	began := time.Now()
	if began.Before(c.lookDue) {
		return nil
	}
	c.lookDue = began.Add(c.public.limits.lookEvery)
	found, err := c.session.conn.survey(c.session.ctx, c.session.options.Replicas)
	if err == nil {
		c.found = found
	}
	a := c.public
	c.tell(func() {
		a.looked = true
		if errors.Is(err, errCopy) {
			a.backlog.Seen.CopyTerm = ""
		}
		if err != nil {
			a.failing = true
			return
		}
		a.sighted(found, began)
		a.failing = a.failing && !a.backlog.empty()
	})
	return err
}

// deliver makes one round. What it stores changes the backlog, which calls for the next.
func (c *courier) deliver() (err error) {
	owed := c.public.stored.Load()
	var done round
	for err == nil && done.parcels < min(owed.Next-owed.First, maxRoundParcels) && done.events < maxRoundEvents {
		err = c.deliverParcel(owed, &done)
	}
	if err == nil {
		done.told = c.announceGaps(owed)
	}
	if owed.empty() && len(done.told) == 0 {
		return nil
	}
	a := c.public
	c.tell(func() {
		a.failing = err != nil
		if done.events > 0 {
			a.backlog.sent(owed.Since)
		}
		a.backlog.remove(done.parcels, done.events, done.bytes)
		for _, gap := range done.told {
			a.backlog.announced(gap)
		}
		for _, gap := range done.lost {
			a.lose(gap)
		}
	})
	return err
}

func (c *courier) deliverParcel(owed *backlog, done *round) error {
	if c.opened == nil {
		whole, err := readPrivate[parcel](c.session.ctx, c.session, parcelSubject(c.codec.publisher, owed.First+done.parcels), parcelType)
		var lost []schemas.EventsLost
		if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, errUnreadable) {
			lost = []schemas.EventsLost{{Cause: schemas.LostWithState, From: owed.Since, To: time.Now()}}
		} else if err != nil {
			return err
		}
		c.opened = &openParcel{whole: whole, rest: whole, lost: lost}
	}
	p := c.opened
	// One event goes ahead alone. A stream that came back in the middle of many would get them out of order.
	for alone := done.events == 0; len(p.rest) > 0; alone = false {
		count := len(p.rest)
		if alone {
			count = 1
		}
		var failed []letter
		var err error
		for _, failure := range c.session.publishEvents(p.rest[:count]) {
			if !c.found.rulesOut(failure) {
				failed, err = append(failed, failure.letter), failure.err
				continue
			}
			c.session.skip("announcement", failure.ID, failure.err)
			at := failure.time()
			p.lost = append(p.lost, schemas.EventsLost{Cause: schemas.LostRefused, Count: 1, From: at, To: at})
		}
		progress := len(failed) < count
		p.rest = slices.Concat(failed, p.rest[count:])
		if !progress {
			return fmt.Errorf("publishing to NATS stream %s: %w", schemas.Stream, err)
		}
	}
	done.parcels, done.events, done.bytes = done.parcels+1, done.events+len(p.whole), done.bytes+p.whole.size()
	done.lost, c.opened = append(done.lost, p.lost...), nil
	return nil
}

// announceGaps returns the gaps that CAPACITY took. The others hold up nothing, and are tried again later.
func (c *courier) announceGaps(owed *backlog) (told []schemas.EventsLost) {
	if len(owed.Gaps) == 0 || time.Now().Before(c.gapsDue) {
		return nil
	}
	// What is lost meanwhile gathers in one event.
	c.gapsDue = c.lookDue
	for _, gap := range owed.Gaps {
		err := c.announceGap(gap, owed.Told+len(told))
		if c.session.ctx.Err() == nil {
			c.gapOutage.Report(err)
		}
		if err != nil {
			break
		}
		told = append(told, gap)
	}
	return told
}

func (c *courier) announceGap(gap schemas.EventsLost, number int) error {
	gap.Service = string(c.codec.publisher)
	id := fmt.Sprintf("%s/%s/%d/%s/%d/%d", schemas.NameEventsLost, gap.Service, number, gap.Cause, gap.To.UnixNano(), gap.Count)
	msg, err := c.codec.announcement(state.Announcement{ID: id, Time: gap.To, Data: gap})
	if err != nil {
		return err
	}
	if failures := c.session.publishEvents([]letter{letterOf(msg)}); len(failures) > 0 {
		return failures[0].err
	}
	c.session.options.Metrics.gaps.Inc()
	c.session.options.Log.Warn("announced a gap in the public events", "cause", gap.Cause, "count", gap.Count, "from", gap.From, "to", gap.To)
	return nil
}
