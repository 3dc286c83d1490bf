package faults

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/ledger"
	"github.com/tidemark-dev/tidemark/tests/lab"
)

// The ledger may differ from the observer by this much. Pods here live for seconds, and Kubernetes dates them to whole ones.
// In the short run one late heartbeat is a few percent.
const longTolerance, shortTolerance = 0.015, 0.15

// run is when the observer saw a real pod hold its node. End is zero while it does.
type run struct {
	queue      string
	cores      float64
	start, end time.Time
}

func (o *observer) followRun(pod *corev1.Pod, gone bool) {
	known := o.runs[pod.UID]
	if known == nil && pod.Spec.NodeName != "" && !isPlaceholder(pod) {
		known = &run{queue: pod.Labels[lab.QueueLabel], cores: float64(coresWith(pod, nil, nil)), start: time.Now()}
		o.runs[pod.UID] = known
	}
	if known != nil && known.end.IsZero() && (gone || !holdsRoom(pod)) {
		known.end = time.Now()
	}
}

// coreSeconds is by queue, with the total under "". It leaves out the runs that ended after a time, unless that is zero.
func (o *observer) coreSeconds(period ledger.Period, endedBy time.Time) map[string]float64 {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	sums := map[string]float64{}
	for _, r := range o.runs {
		if end := cmp.Or(r.end, time.Now()); endedBy.IsZero() || end.Before(endedBy) {
			seconds := r.cores * period.Within(ledger.Period{Start: r.start, End: end}).Duration().Seconds()
			sums[r.queue], sums[""] = sums[r.queue]+seconds, sums[""]+seconds
		}
	}
	return sums
}

// wipeRedis puts back a backup from just before, as an operator would, while the services go on.
func (d *deployment) wipeRedis(ctx context.Context) error {
	store, err := ledger.OpenRedis(d.redis.URL)
	if err != nil {
		return err
	}
	defer store.Close()
	var backup bytes.Buffer
	_, err = store.Backup(ctx, &backup)
	if wiped := d.redis.Wipe(ctx); err != nil || wiped != nil {
		return errors.Join(err, wiped)
	}
	return poll(ctx, func() error {
		_, err := store.Restore(ctx, bytes.NewReader(backup.Bytes()))
		return err
	})
}

func (r *trial) checkLedger(t *testing.T) {
	store, err := ledger.OpenRedis(r.redisURL())
	require.NoError(t, err)
	defer store.Close()
	var head ledger.Head
	now := time.Now()
	require.NoError(t, poll(t.Context(), func() (err error) {
		if head, err = store.Head(t.Context()); err == nil && head.Through.Before(now) {
			err = fmt.Errorf("the ledger has only got to %v", head.Through)
		}
		return err
	}))
	counted := map[string]float64{}
	coverage, err := store.Read(t.Context(), ledger.Query{Period: ledger.Period{Start: head.Since, End: now.Add(time.Hour)}}, func(_ ledger.Period, table *ledger.Table) {
		for key, row := range table.All() {
			if seconds := row.Get(ledger.Column{Measure: ledger.Used, Name: "cpu"}); key.Kind == ledger.Pods {
				counted[key.Queue], counted[""] = counted[key.Queue]+seconds, counted[""]+seconds
			}
		}
	})
	require.NoError(t, err)
	// Only what the ledger itself calls missing may be.
	var excused float64
	for _, gap := range coverage.Gaps {
		excused += r.observer.coreSeconds(gap.Period, map[ledger.Cause]time.Time{ledger.Vanished: gap.End}[gap.Cause])[""]
		t.Logf("%s for %4.1f s: a gap, %s, of %d pods", gap.Start.Local().Format("15:04:05.000"), gap.Duration().Seconds(), gap.Cause, gap.Pods)
	}
	observed := r.observer.coreSeconds(ledger.Period{Start: head.Since, End: coverage.Through}, time.Time{})
	for queue, seconds := range observed {
		t.Logf("core-seconds in %q: the observer has %.0f and the ledger %.0f, %+.2f%%", queue, seconds, counted[queue], 100*(counted[queue]/seconds-1))
	}
	tolerance := shortTolerance
	if isLong() {
		tolerance = longTolerance
	}
	t.Logf("the gaps may hide %.0f core-seconds", excused)
	assert.LessOrEqual(t, counted[""], observed[""]*(1+tolerance))
	assert.GreaterOrEqual(t, counted[""], observed[""]*(1-tolerance)-excused)
}
