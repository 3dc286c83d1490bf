package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	// The server's default limit on an atomic batch is 1,000 messages, and parking adds to the records.
	maxBatchRecords = 500
	maxBatchBytes   = 2 << 20
	// The server drops a client whose protocol line passes 4,096 bytes.
	maxSubjectBytes = 2048
	// headerRoom covers the headers that are added as a batch is sent.
	headerRoom = 512

	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"

	// errCodeFenceBusy is a replicated stream's answer while an earlier fenced write is being applied.
	errCodeFenceBusy = jetstream.ErrorCode(10164)
)

// fenceBusyBackoff spans four seconds.
var fenceBusyBackoff = wait.Backoff{Duration: time.Millisecond, Factor: 2, Steps: 13}

// sender empties the outbox. Whatever has gathered while one batch was in flight goes out as the
// next. Each batch is atomic and waits for the one before, since a pipeline
// of single writes would leave a hole where one fails, and since a replicated stream refuses a
// fenced write while another is in flight.
type sender struct {
	session *Session
	codec   *encoder
	public  *announcer
	batches uint64
}

func (s *sender) run() error {
	if err := s.public.inherit(); err != nil {
		return err
	}
	s.session.workers.Go(newCourier(s.public).run)
	var pace pace
	for {
		select {
		case <-s.session.ctx.Done():
			return nil
		case <-s.session.outbox.wake:
		}
		time.Sleep(pace.delay(time.Now()))
		// With no item there is still a batch, for the courier's news.
		for items, more := s.session.outbox.take(), true; more && s.session.ctx.Err() == nil; more = len(items) > 0 {
			records, events, used := s.encode(items)
			pace.sent(used, time.Now())
			// A record may say that an event was announced, so the events go first.
			err := s.public.send(events, func(ahead []*nats.Msg) error { return s.store(append(ahead, records...)) })
			if err != nil {
				return err
			}
			s.session.options.Metrics.published.Add(float64(len(records)))
			s.session.outbox.settle(used, s.public.aboutToDeliver())
			clear(items[:used])
			items = items[used:]
		}
	}
}

// encode turns as many leading items into messages as make a batch.
func (s *sender) encode(items []item) (records []*nats.Msg, events []letter, used int) {
	for size := 0; used < min(len(items), maxBatchRecords) && size < maxBatchBytes; used++ {
		next := items[used]
		if next.farewell {
			s.public.backlog.Open = false
			continue
		}
		msg, err := s.message(next)
		if err != nil && next.announcement != nil {
			s.session.skip("announcement", next.announcement.ID, err)
			s.public.loseOne(schemas.LostUnpublishable, cmp.Or(next.announcement.Time.UTC(), time.Now()))
		} else if err != nil {
			s.session.skip(string(next.record.Kind), next.record.Key, err)
			// Readers cope with a missing value, but would act on an outdated one.
			next.record.Value = nil
			msg, err = s.message(next)
		}
		switch {
		case err != nil:
			continue
		case next.announcement != nil:
			events = append(events, letterOf(msg))
		default:
			records = append(records, msg)
		}
		size += len(msg.Data)
	}
	return records, events, used
}

func (s *sender) message(next item) (msg *nats.Msg, err error) {
	idBytes := 0
	if next.announcement != nil {
		msg, err = s.codec.announcement(*next.announcement)
		idBytes = len(next.announcement.ID)
	} else {
		msg, err = s.codec.record(next.record)
	}
	if err != nil {
		return nil, err
	}
	if max(len(msg.Subject), idBytes) > maxSubjectBytes {
		return nil, fmt.Errorf("its subject or id is longer than %d bytes", maxSubjectBytes)
	}
	if limit := int(s.session.conn.nats.MaxPayload()) - headerRoom - idBytes; len(msg.Data) > limit {
		return nil, fmt.Errorf("it has %d bytes and the server's max_payload allows %d", len(msg.Data), limit)
	}
	return msg, nil
}

func (s *Session) skip(kind, key string, err error) {
	s.options.Metrics.skipped.Inc()
	s.skipLog.Do(func() {
		s.options.Log.Error("skipping what cannot be published", "kind", kind, "key", fmt.Sprintf("%.320s", key), "error", err)
	})
}

func (s *sender) store(records []*nats.Msg) error {
	if len(records) == 0 {
		return nil
	}
	// A refused batch stored nothing and nothing is behind it, so this cannot reorder.
	busy := func(err error) bool { return hasCode(err, errCodeFenceBusy) }
	err := retryIf(s.session.ctx, fenceBusyBackoff, busy, func() error { return s.commit(records) })
	switch {
	case hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence):
		return ErrFenced
	case err != nil:
		return fmt.Errorf("publishing to NATS stream %s: %w", StateStream, s.session.conn.explain(err))
	}
	return nil
}

// commit stores all of the records or none, and only while the fence stands.
func (s *sender) commit(records []*nats.Msg) error {
	conn, first, last := s.session.conn.nats, records[0], records[len(records)-1]
	first.Header.Set(jetstream.ExpectedLastSubjSeqHeader, s.codec.epoch)
	first.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, leaderSubject(s.codec.publisher))
	if len(records) > 1 {
		s.batches++
		id := []string{s.codec.epoch + "-" + strconv.FormatUint(s.batches, 10)}
		last.Header.Set(batchCommitHeader, "1")
		for i, msg := range records {
			msg.Header[batchIDHeader] = id
			msg.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
		}
	}
	for _, msg := range records[:len(records)-1] {
		if err := conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(s.session.ctx, requestTimeout)
	defer cancel()
	reply, err := conn.RequestMsgWithContext(ctx, last)
	if err != nil {
		return err
	}
	var ack struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &ack); err != nil || ack.Error == nil && ack.Sequence == 0 {
		return jetstream.ErrInvalidJSAck
	}
	if ack.Error != nil {
		return ack.Error
	}
	return nil
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}
