package forward

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/schemas"
)

// clearKey, in the metadata of a position, has a sequence up to which nothing was pending. NATS does not move a
// position over the events that its filter leaves out, so their expiry would otherwise look like a loss.
const clearKey = "tidemark.dev/clear"

// position is how far the forwarders of one name have come, as NATS has it.
type position struct {
	// streamCreated tells a stream from its successor, and first and last bound the events that it holds.
	streamCreated time.Time
	first, last   uint64
	// created is zero until a forwarder has subscribed.
	created time.Time
	// delivered is the last event that was handed out, and finished the last that needs no more posting.
	delivered, finished, clear uint64
	pending                    uint64
	config                     jetstream.ConsumerConfig
}

func readPosition(ctx context.Context, js jetstream.JetStream, durable string) (position, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	// The stream is read first, so that a position which moves meanwhile does not seem overtaken.
	stream, err := js.Stream(ctx, schemas.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return position{}, fmt.Errorf("NATS has no stream %s: Tidemark creates it when it starts", schemas.Stream)
	} else if err != nil {
		return position{}, fmt.Errorf("NATS stream %s: %w", schemas.Stream, err)
	}
	p := position{streamCreated: stream.CachedInfo().Created, first: stream.CachedInfo().State.FirstSeq, last: stream.CachedInfo().State.LastSeq}
	found, err := stream.Consumer(ctx, durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return p, nil
	} else if err != nil {
		return position{}, fmt.Errorf("the position %s in NATS: %w", durable, err)
	}
	info := found.CachedInfo()
	p.created, p.delivered, p.finished, p.pending = info.Created, info.Delivered.Stream, info.AckFloor.Stream, info.NumPending+uint64(info.NumAckPending)
	p.config = info.Config
	p.clear, _ = strconv.ParseUint(p.config.Metadata[clearKey], 10, 64) // Zero claims nothing.
	return p, nil
}

// saveClear notes that nothing is pending, each time that an eighth of the stream has gone by.
func (p position) saveClear(ctx context.Context, js jetstream.JetStream) error {
	if p.created.IsZero() || p.pending > 0 || p.last <= p.reached()+(p.last+1-p.first)/8 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	p.config.Metadata = map[string]string{clearKey: strconv.FormatUint(p.last, 10)}
	_, err := js.UpdateConsumer(ctx, schemas.Stream, p.config)
	return err
}

func (p position) reached() uint64 { return max(p.delivered, p.clear) }

// expired is how many events, of any name, the stream has dropped before they were handed out.
func (p position) expired() uint64 {
	if p.created.IsZero() || p.first <= p.reached()+1 {
		return 0
	}
	return p.first - p.reached() - 1
}

// passed is true if another replica has gone beyond an event, so that posting it now would break the order.
func (p position) passed(sequence uint64) bool {
	if sequence < p.first {
		// NATS takes an event that it has dropped for finished.
		return p.delivered > sequence
	}
	return p.finished >= sequence
}

// replaces is true if an earlier position was deleted, alone or with its stream.
func (p position) replaces(earlier position) bool {
	return !earlier.created.IsZero() && !earlier.created.Equal(p.created)
}
