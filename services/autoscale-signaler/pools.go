package signaler

import (
	"context"
	"time"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/pooling"
)

// poolShell carries out the effects of package pooling.
type poolShell struct {
	*pooling.Tracker
	term   *service.Term
	events *kube.Events
	gauges *gauges
	keeper keeper[pools.History]
}

func newPoolShell(ctx context.Context, term *service.Term, writes *service.Writes, events *kube.Events, gauges *gauges) *poolShell {
	s := &poolShell{Tracker: pooling.New(), term: term, events: events, gauges: gauges}
	s.keeper = keeper[pools.History]{
		name: pools.HistoryName, what: "boot times", read: pools.ReadHistory, current: s.History, remember: s.Remember,
	}
	s.keeper.load(ctx, term, writes)
	return s
}

func (s *poolShell) step(now time.Time) (next time.Time) {
	effects := s.Step(now)
	s.term.Announce(effects.Announcements...)
	s.term.Publish(effects.Records...)
	s.gauges.follow(effects.Records...)
	for _, notice := range effects.Notices {
		s.events.Record(kube.Event{Object: kube.PodReference(notice.Pod), Warning: notice.Warning, Reason: notice.Reason, Message: notice.Message})
	}
	return alarms.Earliest(effects.Next, s.keeper.step(now, effects.Measured))
}
