// Package service is the shell that every Tidemark service runs in: flags, health, the Lease,
// the bus, and one loop that feeds a worker.
package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/pflag"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// Definition describes a service.
type Definition struct {
	Name state.Publisher
	// Summary is one line for --help.
	Summary string
	// Port is the default for --listen. Each service has its own, so that all can run on one machine.
	Port int
	// ReadsKubernetes is true for the service whose view is the API server itself. It does not wait for the watcher's heartbeat.
	ReadsKubernetes bool
	// AskField, if set, is the kind of record that is also kept in the store of asks, in the field of that name.
	AskField state.Kind
	// Reads lists the kinds that the worker is fed. Kinds that the service itself publishes are
	// fed only as they stood when the term began, so that it can adopt its predecessor's records.
	Reads []state.Kind
	// Inherit lists own kinds that are wanted undecoded. Their surviving subjects, with a digest
	// of each, are in Term.TakeInherited before the worker starts, so that it can republish only
	// what differs (see bus.Encoded) and delete what is gone.
	Inherit []state.Kind
	// Note, if set, picks out of an inherited value what the worker needs besides its digest.
	Note func(kind state.Kind, data bus.Encoded) any
	// Flags, if set, adds the settings that only this service has. They are read before New is called.
	Flags func(*pflag.FlagSet)
	// NewFollower, if set, makes the pure core that a standby keeps up to date, and that the next term finds in Term.Follower.
	// Without it, a standby keeps the records themselves, and they are fed to the worker.
	NewFollower func() Follower
	// Prepare, if set, starts what the service keeps ready while it stands by, besides its view of STATE.
	Prepare PrepareFunc
	// New is called once in a process, and returns what starts a worker for each term.
	New func(metrics prometheus.Registerer) StartFunc
}

// Inherited is a subject that an earlier term left alive on the stream: see Definition.Inherit.
type Inherited struct {
	Kind state.Kind
	Key  string
	// Digest is that of the encoded value, or zero if the record was unreadable.
	Digest bus.Digest
	// Note is what Definition.Note made of the value.
	Note any
}

// AddFlags adds the service's own flags to a command that runs it.
func (d Definition) AddFlags(flags *pflag.FlagSet) {
	if d.Flags != nil {
		d.Flags(flags)
	}
}

// Follower takes in the other services' records until a term begins. The worker is fed only what comes after them.
type Follower interface {
	Apply(record state.Record) error
	// Follow does what work it can without deciding anything. It is called only while the watcher is in sync.
	Follow(now time.Time)
}

// PrepareFunc starts work that ends with the context, or when it is closed.
type PrepareFunc func(ctx context.Context, client *kube.Client, namespace string, log *slog.Logger) Prepared

// Prepared is what a standby has made ready. Its first term finds it in Term.Prepared.
type Prepared interface {
	// Ready may be called from any goroutine.
	Ready() bool
	Close()
}

// StartFunc starts a worker. The context ends with the term.
type StartFunc func(ctx context.Context, term *Term) (Worker, error)

// Worker is a service's state for one term. Its methods are called from one goroutine.
type Worker interface {
	// Apply takes in one record. It must not block.
	Apply(record state.Record)
	// Step acts on what was applied, and returns when it next wants to run, or the zero time.
	// It is called only while the view is caught up and fresh.
	Step(now time.Time) (next time.Time)
	// Ready reports whether the worker is at work, for /readyz.
	Ready() bool
	// Close returns once the worker has stopped writing: see Writes.Close.
	Close()
}

// Chooser is a Worker that needs only some of the kinds that its service may read. To choose again,
// it ends its term with ErrStartOver.
type Chooser interface {
	// Reads is called once, and replaces the other services' kinds in Definition.Reads.
	Reads() []state.Kind
}

// ErrStartOver is given to Term.Fail to ask for a new term where nothing has gone wrong.
var ErrStartOver = errors.New("the configuration has changed")

// Awaiter is a Worker that can tell /readyz why it is not Ready.
type Awaiter interface {
	// Awaits reads well after "waiting for".
	Awaits() string
}
