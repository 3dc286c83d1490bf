package signaler

import (
	"context"
	"errors"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/pools"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/pooling"
)

const (
	// historyWait is how long the start of a term waits for the boot times. Marks matter more.
	historyWait = 2 * time.Second
	// saveEvery is the least time between two writes of the boot times.
	saveEvery = 30 * time.Second
)

// poolShell carries out the effects of package pooling, and keeps its history in a ConfigMap.
type poolShell struct {
	*pooling.Tracker
	term       *service.Term
	writes     *service.Writes
	events     *kube.Events
	gauges     *gauges
	configMaps coreclient.ConfigMapInterface
	trouble    *kube.Trouble

	// unsaved is true while the tracker's history and the stored one may differ.
	unsaved, saving bool
	nextSave        time.Time
}

func newPoolShell(ctx context.Context, term *service.Term, writes *service.Writes, events *kube.Events, gauges *gauges) *poolShell {
	s := &poolShell{
		Tracker: pooling.New(), term: term, writes: writes, events: events, gauges: gauges, configMaps: term.Kube.CoreV1().ConfigMaps(term.Namespace),
		trouble: kube.NewTrouble(term.Log, "keep boot times in the ConfigMap "+pools.HistoryName),
	}
	ctx, cancel := context.WithTimeout(ctx, historyWait)
	defer cancel()
	stored, err := syncHistory(ctx, s.configMaps, nil)
	s.synced(stored, err)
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
	if s.unsaved = s.unsaved || effects.Measured; !s.unsaved || s.saving {
		return effects.Next
	}
	if now.Before(s.nextSave) {
		return alarms.Earliest(effects.Next, s.nextSave)
	}
	s.unsaved, s.saving, s.nextSave = false, true, now.Add(saveEvery)
	history := s.History()
	s.writes.Go(func(ctx context.Context) (err error) {
		history, err = syncHistory(ctx, s.configMaps, history)
		return err
	}, func(err error) { s.synced(history, err) })
	return effects.Next
}

func (s *poolShell) synced(stored pools.History, err error) {
	s.Remember(stored)
	s.saving, s.unsaved = false, s.unsaved || err != nil && !errors.Is(err, pools.ErrHistoryFormat)
	if !service.IsRace(err) || apierrors.IsNotFound(err) {
		s.trouble.Report(err)
	}
}

// syncHistory adds boots to those that are stored, and returns them all. With none to add it only reads.
// A history that cannot be read is an error until there is something to replace it with; one in another format is never replaced.
func syncHistory(ctx context.Context, configMaps coreclient.ConfigMapInterface, boots pools.History) (pools.History, error) {
	configMap, err := configMaps.Get(ctx, pools.HistoryName, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		configMap = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: pools.HistoryName}}
	} else if err != nil {
		return nil, err
	}
	stored, err := pools.ReadHistory(configMap)
	merged := stored.Merge(boots)
	if len(boots) == 0 || errors.Is(err, pools.ErrHistoryFormat) || reflect.DeepEqual(merged, stored) {
		return stored, err
	}
	if err := merged.WriteTo(configMap); err != nil {
		return nil, err
	}
	if missing {
		_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	return merged, err
}
