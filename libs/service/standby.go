package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/bus"
)

const leaderPoll = 100 * time.Millisecond

var errStandbyPanicked = errors.New("the standby panicked")

// standby is what a replica does while another leads.
type standby struct {
	stop    context.CancelFunc
	running sync.WaitGroup
	// behind counts the views that have not yet been at the head.
	behind atomic.Int32
	// prepares is true if the service has a Definition.Prepare, and prepared is set once that has begun.
	prepares bool
	prepared atomic.Pointer[Prepared]
	// views may be read once it has stopped.
	views *views
}

func (r *runner) standBy(ctx context.Context, conn *bus.Conn) *standby {
	s := &standby{views: newViews(r.definition)}
	s.behind.Store(1)
	following, stop := context.WithCancel(ctx)
	s.stop = stop
	s.prepares = r.prepare != nil
	if s.prepares {
		s.running.Go(func() {
			// A replica that is about to win the Lease, or cannot reach it, has nothing to prepare for.
			seen := func(context.Context) (bool, error) { return r.seesLeader(), nil }
			if wait.PollUntilContextCancel(following, leaderPoll, true, seen) == nil {
				s.prepared.Store(new(r.prepare(ctx, r.kube, r.options.Namespace, r.log)))
			}
		})
	}
	s.running.Go(func() {
		Retry(following, restartBackoff, restartReset, func() {
			s.views = newViews(r.definition)
			if err := s.follow(following, conn, r.busOptions()); following.Err() == nil || errors.Is(err, errStandbyPanicked) {
				s.views = newViews(r.definition)
				s.behind.Store(1)
				r.log.Debug("the standby reads STATE again", "cause", err)
			}
		})
	})
	return s
}

// follow fills the views until it cannot, and says why.
func (s *standby) follow(ctx context.Context, conn *bus.Conn, options bus.Options) error {
	follower, err := conn.OpenFollower(ctx, options)
	if err != nil {
		return err
	}
	defer follower.Close()
	s.views.origin = &follower.Origin
	s.behind.Store(int32(len(s.views.all())))
	reading, stop := context.WithCancelCause(ctx)
	defer context.AfterFunc(follower.Context(), func() { stop(context.Cause(follower.Context())) })()
	var readers sync.WaitGroup
	errs := make([]error, len(s.views.all()))
	for i, v := range s.views.all() {
		readers.Go(func() {
			errs[i] = s.fill(reading, follower, v)
			stop(errs[i])
		})
	}
	readers.Wait()
	stop(nil)
	return cmp.Or(errors.Join(errs...), context.Cause(reading))
}

func (s *standby) fill(ctx context.Context, follower *bus.Follower, v *view) (err error) {
	defer v.pause()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errStandbyPanicked, cause)
		}
	}()
	deliveries, err := follower.Follow(ctx, v.rest)
	for caughtUp := false; err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case delivery := <-deliveries:
			v.deliver(delivery)
			if delivery.AtHead && !caughtUp {
				caughtUp = true
				s.behind.Add(-1)
			}
		}
	}
	return err
}

// ready reports whether it could take over at once.
func (s *standby) ready() bool {
	prepared := s.prepared.Load()
	return s.behind.Load() == 0 && (!s.prepares || prepared != nil && (*prepared).Ready())
}

// promote stops reading, and hands over what was gathered, once. The caller closes the Prepared, if there is one.
func (s *standby) promote() (read *views, prepared Prepared) {
	s.stop()
	s.running.Wait()
	read, s.views = s.views, nil
	if begun := s.prepared.Swap(nil); begun != nil {
		prepared = *begun
	}
	return read, prepared
}

func (s *standby) close() {
	if _, prepared := s.promote(); prepared != nil {
		prepared.Close()
	}
}
