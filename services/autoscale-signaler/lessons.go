package signaler

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
)

func (w *worker) storeLessons(lessons *cluster.Lessons) {
	w.writes.Go(func(ctx context.Context) error {
		return writeLessons(ctx, w.term.Kube.CoreV1().ConfigMaps(w.term.Namespace), lessons)
	}, func(err error) {
		if !service.IsRace(err) && !apierrors.IsAlreadyExists(err) {
			w.storingLessons.Report(err)
		}
	})
}

// writeLessons replaces what is stored, unless that is in another format.
func writeLessons(ctx context.Context, configMaps coreclient.ConfigMapInterface, lessons *cluster.Lessons) error {
	data, err := json.Marshal(lessons)
	if err != nil {
		return err
	}
	return kube.ReplaceConfigMap(ctx, configMaps, cluster.LessonsName, cluster.LessonsFormat, func(configMap *corev1.ConfigMap) {
		configMap.Data = map[string]string{cluster.LessonsKey: string(data)}
	})
}
