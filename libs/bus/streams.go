package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidemark-dev/tidemark/schemas"
)

// StateStream is the stream that holds the last record of every subject.
const StateStream = "STATE"

const (
	formatKey     = "tidemark.dev/format"
	formatVersion = "1"
	// tombstoneTTL is how long a reader may lag and still see every deletion. NATS holds up to
	// four for each pod that ended in that time.
	tombstoneTTL = 5 * time.Minute
)

func stateConfig(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              StateStream,
		Description:       "What Tidemark's services tell one another. Safe to delete.",
		Subjects:          []string{statePrefix + ">"},
		Storage:           jetstream.MemoryStorage,
		Replicas:          replicas,
		MaxMsgsPerSubject: 1,
		// Sequences never repeat after a wipe, so an old fence cannot match again.
		FirstSeq:           uint64(time.Now().UnixMicro()),
		AllowMsgTTL:        true,
		AllowAtomicPublish: true,
		Metadata:           map[string]string{formatKey: formatVersion},
	}
}

func capacityConfig(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        schemas.Stream,
		Description: "Tidemark's public capacity events.",
		Subjects:    []string{schemas.SubjectPrefix + ">"},
		Storage:     jetstream.FileStorage,
		Replicas:    replicas,
		MaxAge:      7 * 24 * time.Hour,
		MaxBytes:    256 << 20,
		Discard:     jetstream.DiscardOld,
		Metadata:    map[string]string{formatKey: formatVersion},
	}
}

// ensureStream creates a stream if there is none. One that exists keeps its operator's settings.
func (c *Conn) ensureStream(ctx context.Context, want jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := c.js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if stream, err = c.js.CreateStream(ctx, want); err != nil {
			// Another service may have been quicker.
			if theirs, lookupErr := c.js.Stream(ctx, want.Name); lookupErr == nil {
				stream, err = theirs, nil
			}
		}
	}
	if err == nil {
		err = checkStream(stream.CachedInfo().Config, want)
	}
	if err != nil {
		return nil, fmt.Errorf("NATS stream %s: %w", want.Name, c.explain(err))
	}
	return stream, nil
}

func checkStream(have, want jetstream.StreamConfig) error {
	switch format := have.Metadata[formatKey]; {
	case format == "":
		return fmt.Errorf("it has no %s in its metadata, so it is not Tidemark's: use another NATS account", formatKey)
	case format != formatVersion:
		return fmt.Errorf("it has format %.20q and this Tidemark knows format %s: upgrade Tidemark, or delete the stream", format, formatVersion)
	case want.Name != StateStream:
		return nil
	case !have.AllowMsgTTL || !have.AllowAtomicPublish:
		return errors.New("it lacks message TTLs or atomic publishing: run NATS 2.12 or later, and delete the stream")
	case have.MaxMsgsPerSubject != 1 || have.MaxAge > 0 || have.Discard == jetstream.DiscardOld && (have.MaxMsgs > 0 || have.MaxBytes > 0):
		return errors.New("its limits do not keep exactly the last record of every subject: delete the stream")
	}
	return nil
}
