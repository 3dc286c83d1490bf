package accountant

import (
	"reflect"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/fairqueue"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/headroom-accountant/budgeting"
)

// statusInterval keeps the ledger's status out of most steps of a burst. It is shorter than a heartbeat.
const statusInterval = state.HeartbeatInterval / 4

// keepUsage passes the timekeeper's cuts to the ledger and the budgets. The watcher's heartbeats see to it that it is called.
func (w *worker) keepUsage(now time.Time) {
	w.timekeeper.Lead()
	policy := w.accountant.Policy()
	if policy.Config == nil {
		return
	}
	settings := &policy.Config.Settings
	cuts := w.timekeeper.Take(false)
	for _, cut := range cuts {
		w.bursar.Add(settings, cut.Period, cut.Table)
	}
	w.poster.take(cuts, now)
	if len(cuts) > 0 {
		effects := w.bursar.Step()
		w.term.Publish(effects.Records...)
		for _, record := range effects.Records {
			_ = w.accountant.Apply(record) // Only a configuration can fail it.
		}
		w.tell(effects.Reached, settings.Ledger.Zone(), now)
		w.spending.store(effects.Spending, now)
		w.metrics.setBudgets(w.bursar.Ratios())
	}
	w.poster.post(settings.Ledger.Zone(), w.bursar)
	w.gpus.step(settings.GPUUse, w.timekeeper, now)
	w.publishLedgerStatus(now)
}

func (w *worker) tell(reached []schemas.BudgetReached, zone *time.Location, now time.Time) {
	if len(reached) == 0 {
		return
	}
	for _, event := range reached {
		w.term.Announce(budgeting.Announcement(event, now))
	}
	for notice, key := range budgeting.Notices(reached, zone, w.timekeeper.Running()) {
		w.events.Record(kube.Event{
			Object: kube.PodReference(notice.Pod), Warning: notice.Warning, Reason: notice.Reason, Message: notice.Message,
			Tenant: fairqueue.Tenant{Queue: key.Queue, User: key.User},
		})
	}
}

// publishLedgerStatus lets a predecessor's stand until the ledger has been tried.
func (w *worker) publishLedgerStatus(now time.Time) {
	if now.Before(w.statusDue) {
		return
	}
	w.statusDue = now.Add(statusInterval)
	w.metrics.ledgerLag.Set(w.poster.lag(now).Seconds())
	status := &state.LedgerStatus{
		Since: w.poster.head.Since, IdleGPUs: w.gpus.idle, Problems: slices.Concat(w.poster.problems(now), w.spending.problems(now), w.gpus.problems),
	}
	if (w.poster.head.Begun() || len(status.Problems) > 0) && !reflect.DeepEqual(status, w.ledgerStatus) {
		w.ledgerStatus = status
		w.term.Publish(state.Record{Kind: state.KindLedger, Key: state.Only, Value: status})
	}
}
