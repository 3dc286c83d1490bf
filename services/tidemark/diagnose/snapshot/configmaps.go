package snapshot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/calendarfeed"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/pools"
)

const maxHubConfigMaps = 8

// configMap returns nil for one that does not exist.
func (r *reader) configMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	if r.Unread[Namespaces] == "" && !slices.ContainsFunc(r.Namespaces, func(n *cluster.Namespace) bool { return n.Name == namespace }) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	object, err := r.client.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return object, nil
}

func (r *reader) readConfig(ctx context.Context) error {
	current, err := r.configMap(ctx, r.Home, config.ConfigMapName)
	if err != nil {
		return err
	}
	saved, err := r.configMap(ctx, r.Home, config.LastGoodName)
	verdict := config.Judge(current, saved)
	if err != nil && !verdict.Refused() && !verdict.Config.Complete() {
		// Only the copy could say whether a file has gone missing.
		return err
	}
	r.ConfigProblems, r.LastGood = verdict.Problems, verdict.Refused() && verdict.Config != nil
	if err == nil {
		r.NoLastGood = verdict.NoLastGood
	}
	r.Config = cmp.Or(verdict.Config, r.Config)
	return nil
}

func (r *reader) readFeeds(ctx context.Context) error {
	if !slices.ContainsFunc(r.Config.Settings.Calendars(), func(use config.CalendarUse) bool { return use.Source.URL() != nil }) {
		return nil
	}
	object, err := r.configMap(ctx, r.Home, calendarfeed.CopiesName)
	if err == nil {
		r.Feeds, err = calendarfeed.ReadCopies(object)
	}
	return err
}

func (r *reader) readBoots(ctx context.Context) error {
	object, err := r.configMap(ctx, r.Home, pools.HistoryName)
	if object != nil {
		r.Boots, err = pools.ReadHistory(object)
	}
	// Without the lessons, less is known of a pool that has no node, which leads to no finding.
	if object, _ := r.configMap(ctx, r.Home, cluster.LessonsName); object != nil {
		r.Lessons = trim.Lessons(object)
	}
	return err
}

func (r *reader) readAutoscalerStatus(ctx context.Context) error {
	object, err := r.configMap(ctx, cluster.AutoscalerStatusNamespace, cluster.AutoscalerStatusName)
	if object != nil {
		r.Autoscaler = trim.AutoscalerStatus(object)
	}
	return err
}

// readHubSettings looks in the Python files that a hub mounts. One that cannot be read only leaves
// a setting unknown, as do those in the hub's Secret.
func (r *reader) readHubSettings(ctx context.Context, w *Workload) {
	for _, name := range w.configMaps[:min(len(w.configMaps), maxHubConfigMaps)] {
		object, _ := r.configMap(ctx, w.Template.Namespace, name)
		if object == nil {
			continue
		}
		// The chart runs the files in order of name, so the last one wins.
		for _, file := range slices.Backward(slices.Sorted(maps.Keys(object.Data))) {
			if strings.HasSuffix(file, ".py") {
				w.scan(object.Data[file], file+" in the ConfigMap "+name)
			}
		}
	}
}
