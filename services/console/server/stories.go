package server

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
	"github.com/tidemark-dev/tidemark/services/console/explain"
)

type podName struct{ namespace, name string }

type livePod struct {
	podName
	node string
	ask  bool
}

// livePods knows which pod has each name now, under any scheduler, so that it is not told a namesake's story.
type livePods struct {
	byUID map[string]livePod
	uids  map[podName]string
}

func newLivePods() livePods { return livePods{map[string]livePod{}, map[podName]string{}} }

func (l livePods) apply(record state.Record) {
	if pod := state.ValueOf[cluster.Pod](record); pod != nil {
		name := podName{pod.Namespace, pod.Name}
		l.byUID[record.Key], l.uids[name] = livePod{name, pod.Node, pod.IsAsk()}, record.Key
		return
	}
	if name := l.byUID[record.Key].podName; l.uids[name] == record.Key {
		delete(l.uids, name)
	}
	delete(l.byUID, record.Key)
}

func (l livePods) asks() (uids []string) {
	for uid, pod := range l.byUID {
		if pod.ask {
			uids = append(uids, uid)
		}
	}
	return uids
}

// storiesAway is no worse an answer than notWaiting, since that much is known without Redis.
func storiesAway(view api.View, by string) error {
	if view.Stale {
		return notWaiting(view, by)
	}
	return refusal{http.StatusNotFound, "no waiting pod has that " + by + ", and " + api.StoriesAway}
}

// untold tells a pod that has a node from one that is gone, though there is no story of either.
func untold(pod livePod, storeErr error) error {
	lack := "no story of its wait is kept"
	if storeErr != nil {
		lack = api.StoriesAway
	}
	return refusal{http.StatusNotFound, "that pod has been placed on node " + pod.node + ", and " + lack}
}

func checkedUID(request *http.Request) (string, error) {
	uid := request.PathValue("uid")
	if len(uid) > maxUIDLength {
		return "", errors.New("that is too long for a pod's UID")
	}
	return uid, nil
}

func (s *API) explainByUID(request *http.Request) (any, error) {
	uid, err := checkedUID(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(request.Context(), redisPatience)
	defer cancel()
	var f explain.Facts
	view := s.mirror.read(time.Now(), func(r *records) { f = r.factsOf(r.signals[uid]) })
	if f.Signal != nil {
		return s.explainWaiting(ctx, f, view), nil
	}
	return s.explainPast(ctx, uid, view, "UID")
}

// explainPast is for a pod that has no signal.
func (s *API) explainPast(ctx context.Context, uid string, view api.View, by string) (any, error) {
	var live livePod
	var exists bool
	s.mirror.read(time.Now(), func(r *records) { live, exists = r.pods.byUID[uid] })
	if uid == "" || exists && live.node == "" {
		return nil, notWaiting(view, by)
	}
	story, err := s.asks.Story(ctx, uid)
	switch {
	// The chapter on a bind may be a moment behind it.
	case exists && !view.Stale && (story == nil || story.Node == ""):
		return nil, untold(live, err)
	case err != nil:
		return nil, storiesAway(view, by)
	case story == nil || exists && story.Node == "":
		return nil, notWaiting(view, by)
	}
	past := explain.Past{Story: story, Gone: !exists && !view.Stale}
	if story.Preemption != nil && story.Preemption.By != "" {
		past.By = s.identify(ctx, story.Preemption.By)
	}
	explanation := past.Explain(time.Now())
	explanation.View = view
	explanation.SetTrace(s.traceURL)
	return explanation, nil
}

// identify returns the zero pod if it has neither a record nor a story.
func (s *API) identify(ctx context.Context, uid string) schemas.Pod {
	var live livePod
	s.mirror.read(time.Now(), func(r *records) { live = r.pods.byUID[uid] })
	if live.name != "" {
		return schemas.Pod{Namespace: live.namespace, Name: live.name, UID: uid}
	}
	if story, _ := s.asks.Story(ctx, uid); story != nil {
		return story.Ask.Pod
	}
	return schemas.Pod{}
}
