package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/schemas"
)

const (
	errCodeMessageTooLarge = jetstream.ErrorCode(10054)
	// subjectFull is all that tells this refusal from that of a stream which is full as a whole.
	subjectFull = "maximum messages per subject exceeded"
)

var (
	errCopy      = errors.New("the consumers' copy")
	errForbidden = errors.New("NATS does not let this user publish to the event's subject")
)

// survey is what a look at CAPACITY found.
type survey struct {
	sighting
	held     jetstream.StreamState
	subjects []string
}

// EnsureCapacity creates the stream of public events if there is none.
func (c *Conn) EnsureCapacity(ctx context.Context, replicas int) error {
	_, err := c.survey(ctx, replicas)
	return err
}

func (c *Conn) survey(ctx context.Context, replicas int) (found survey, err error) {
	// The copy comes first, since it gets only the events that are published once it exists.
	if c.server.CopyURL != "" {
		if found.CopyCreated, found.CopyTerm, err = c.surveyCopy(ctx, replicas); err != nil {
			return found, fmt.Errorf("%w: %w", errCopy, err)
		}
	}
	stream, err := c.ensureStream(ctx, capacityConfig(replicas))
	if err != nil {
		return found, err
	}
	info := stream.CachedInfo()
	found.Created, found.held, found.subjects = info.Created.UTC(), info.State, info.Config.Subjects
	return found, nil
}

func (c *Conn) surveyCopy(ctx context.Context, replicas int) (created time.Time, term string, err error) {
	other := c.server
	other.URL, other.CopyURL = other.CopyURL, ""
	conn, err := dialContext(ctx, other, c.name)
	if err != nil {
		return created, "", err
	}
	defer conn.Close()
	stream, err := conn.ensureStream(ctx, capacityConfig(replicas))
	if err != nil {
		return created, "", err
	}
	info := stream.CachedInfo()
	if info.Cluster == nil {
		// The reply to a stream's creation may name no leader.
		if info, err = stream.Info(ctx); err != nil {
			return created, "", conn.explain(err)
		}
	}
	switch cluster := info.Cluster; {
	case cluster == nil || cluster.Leader == "":
		return created, "", errors.New("it has no leader")
	case cluster.LeaderSince == nil:
		term = cluster.Leader
	default:
		term = cluster.Leader + " " + cluster.LeaderSince.UTC().Format(time.RFC3339Nano)
	}
	return info.Created.UTC(), term, nil
}

// failure is an event that CAPACITY did not acknowledge.
type failure struct {
	letter
	err error
}

// publishEvents sends events in a pipeline, and waits announceTimeout at most.
func (s *Session) publishEvents(events []letter) (failures []failure) {
	earlier := s.conn.nats.LastError()
	acks, errs := make([]jetstream.PubAckFuture, len(events)), make([]error, len(events))
	for i, e := range events {
		acks[i], errs[i] = s.conn.js.PublishMsgAsync(e.message(), jetstream.WithRetryAttempts(0))
	}
	for i, err := range errs {
		if err == nil {
			select {
			case <-acks[i].Ok():
				continue
			case err = <-acks[i].Err():
			case <-s.ctx.Done():
				err = s.ctx.Err()
			}
		}
		// The connection keeps only its last complaint, and keeps it for good.
		if last := s.conn.nats.LastError(); last != earlier && forbids(last, events[i].Subject) { //nolint:errorlint // a new complaint may equal an old one
			err = errForbidden
		} else if errors.Is(err, jetstream.ErrNoStreamResponse) {
			err = errNoAnswer
		}
		failures = append(failures, failure{events[i], err})
	}
	s.options.Metrics.announced.Add(float64(len(events) - len(failures)))
	s.options.Metrics.announceFailures.Add(float64(len(failures)))
	return failures
}

func forbids(complaint error, subject string) bool {
	return errors.Is(complaint, nats.ErrPermissionViolation) && strings.Contains(complaint.Error(), `"`+subject+`"`)
}

// rulesOut is true if the fault lies with the one event, so that waiting would only hold up the rest.
func (s survey) rulesOut(f failure) bool {
	if refusal, answered := errors.AsType[*jetstream.APIError](f.err); answered {
		return refusal.ErrorCode == errCodeMessageTooLarge || refusal.Description == subjectFull
	}
	// A stream that would not even take the news of the loss is down, not choosy.
	choosy := s.takes(schemas.SubjectPrefix+string(schemas.NameEventsLost)) && !s.takes(f.Subject)
	return choosy || errors.Is(f.err, errForbidden) || errors.Is(f.err, nats.ErrBadSubject)
}

func (s survey) takes(subject string) bool {
	return slices.ContainsFunc(s.subjects, func(pattern string) bool { return matches(pattern, subject) })
}
