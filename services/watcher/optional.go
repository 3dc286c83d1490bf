package watcher

import (
	"context"
	"log/slog"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/alarms"
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// What is absent is looked for again soon at first, as when a cluster is being set up, and then seldom.
	firstLookAgain = time.Second
	lookAgainEvery = 30 * time.Second
	// firstAnswerGrace is the longest that a term's first marker waits to hear of the pools, so that a
	// pod is not told that there are none just before they are listed. Any answer ends the wait.
	firstAnswerGrace = time.Second
	discoveryWatch   = 10 * time.Minute
)

// discoverable is a kind that a cluster may lack, or that the watcher may have no permission to read.
type discoverable struct {
	record   state.Kind
	resource string
	trim     func(object) any
	// sources has one for each version of the resource, in order of preference.
	sources func(dynamic.Interface) []source
}

var discoverables = []discoverable{
	groupsOf(state.KindNodePool, trim.KarpenterNodePools),
	groupsOf(state.KindMachineDeployment, trim.ClusterAPIMachineDeployments),
	groupsOf(state.KindMachineSet, trim.ClusterAPIMachineSets),
	groupsOf(state.KindOpenShiftMachineSet, trim.OpenShiftMachineSets),
	{
		record: state.KindNotebook, resource: cluster.Notebooks.GroupResource().String(),
		trim:    func(o object) any { return trim.Notebook(o) },
		sources: func(c dynamic.Interface) []source { return []source{sourceOf(c.Resource(cluster.Notebooks), "")} },
	},
	{
		record: state.KindDaemonSet, resource: "daemonsets", trim: trimTyped(trim.DaemonSet),
		sources: func(c dynamic.Interface) []source {
			return []source{sourceOf(c.Resource(appsv1.SchemeGroupVersion.WithResource("daemonsets")), "")}
		},
	},
	{
		record: state.KindAutoscalerStatus, resource: cluster.AutoscalerStatusName, trim: trimTyped(trim.AutoscalerStatus),
		sources: func(c dynamic.Interface) []source {
			configMaps := c.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(cluster.AutoscalerStatusNamespace)
			return []source{sourceOf(configMaps, "metadata.name="+cluster.AutoscalerStatusName)}
		},
	},
}

func groupsOf(record state.Kind, api trim.GroupAPI) discoverable {
	return discoverable{
		record: record, resource: api.String(), trim: trimWith(api.Trim),
		sources: func(c dynamic.Interface) (sources []source) {
			for _, version := range api.Versions {
				sources = append(sources, sourceOf(c.Resource(api.WithVersion(version)), ""))
			}
			return sources
		},
	}
}

// trimTyped trims a built-in object that came through the dynamic client.
func trimTyped[Full, Trimmed any](trim func(*Full) *Trimmed) func(object) any {
	return trimWith(func(o runtime.Unstructured) *Trimmed {
		typed := new(Full)
		if runtime.DefaultUnstructuredConverter.FromUnstructured(o.UnstructuredContent(), typed) != nil {
			return nil // the API server has validated it
		}
		return trim(typed)
	})
}

// discover adds a lookout for each discoverable kind. It is called before the first Step.
func (w *worker) discover(env environment, client dynamic.Interface, inherited []service.Inherited) {
	for _, kind := range discoverables {
		l := newLookout(env, kind, client, w.heartbeat)
		l.store.problems = w.problems
		for _, record := range inherited {
			if record.Kind == kind.record {
				l.store.inherit(record.Key, record.Digest)
			}
		}
		w.tasks = append(w.tasks, l.run)
	}
}

// lookout mirrors a discoverable kind. Unlike a feed, it never makes the view unsynced: what is
// absent or forbidden has no records, and through any other failure the last ones stand.
type lookout struct {
	resource string
	sources  []source
	store    *store
	log      *slog.Logger
	trouble  *kube.Trouble
	// answered ends the first marker's wait.
	answered  func()
	forbidden bool
}

func newLookout(env environment, d discoverable, client dynamic.Interface, beat *heartbeat) *lookout {
	problems := &problemLog{log: env.log, said: map[string]bool{}}
	store := newStore(env, kind{record: d.record, resource: d.resource, key: byName, trim: func(o object) any {
		value := d.trim(o)
		problems.check(byName(o), value)
		return value
	}})
	store.observer = problems
	beat.expect(d.resource)
	return &lookout{
		resource: d.resource, sources: d.sources(client), store: store, log: env.log,
		trouble: kube.NewTrouble(env.log, "watch "+d.resource), answered: func() { beat.up(d.resource) },
	}
}

func (l *lookout) run(ctx context.Context) {
	defer time.AfterFunc(firstAnswerGrace, l.answered).Stop()
	for tries := 1; ctx.Err() == nil; tries++ {
		began := time.Now()
		from, version, err := l.list(ctx)
		l.answered()
		if from != nil {
			err = l.watch(ctx, from, version)
		}
		if ctx.Err() == nil {
			l.trouble.Report(err)
		}
		if time.Since(began) > lookAgainEvery {
			tries = 1
		}
		select {
		case <-ctx.Done():
		case <-time.After(alarms.Backoff(tries, firstLookAgain, lookAgainEvery)):
		}
	}
}

// list returns the source that answered, or nil if there is none.
func (l *lookout) list(ctx context.Context) (from *source, version string, err error) {
	for i := range l.sources {
		if version, err = l.store.replace(ctx, l.sources[i]); err == nil {
			l.forbidden = false
			return &l.sources[i], version, nil
		}
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return nil, "", err
	}
	if apierrors.IsForbidden(err) && !l.forbidden {
		l.log.Info("there is no permission to list " + l.resource + ", so Tidemark does without them")
	}
	l.forbidden = apierrors.IsForbidden(err)
	for key := range l.store.entries {
		l.store.bury(key)
	}
	return nil, "", nil
}

// watch follows the source until the watch ends, as it does when a CRD is deleted.
func (l *lookout) watch(ctx context.Context, from *source, version string) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryWatch)
	defer cancel()
	events, err := from.watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return err
	}
	defer events.Stop()
	l.trouble.Report(nil)
	for {
		var event watch.Event
		select {
		case <-ctx.Done():
			return nil
		case event = <-events.ResultChan():
		}
		switch o, isObject := event.Object.(object); {
		case event.Type == watch.Error || !isObject:
			return nil // the next list says whether anything is wrong
		case event.Type == watch.Deleted:
			l.store.remove(o)
		case event.Type != watch.Bookmark:
			l.store.put(o, false)
		}
	}
}

// problemLog warns once of each object that cannot be read, for as long as it stays so.
type problemLog struct {
	log  *slog.Logger
	said map[string]bool
}

func (p *problemLog) check(key string, value any) {
	var what, problem string
	switch value := value.(type) {
	case *cluster.NodeGroup:
		what, problem = "the "+value.Kind+" "+key, value.Problem
	case *cluster.AutoscalerStatus:
		what, problem = "Cluster Autoscaler's status in "+key, value.Problem
	}
	if problem == "" {
		delete(p.said, key)
	} else if !p.said[key] {
		p.said[key] = true
		p.log.Warn("cannot read " + what + ", so any pod may ask for a node: " + problem)
	}
}

func (p *problemLog) observe(any, bool, bool) {}

func (p *problemLog) forget(key string) { delete(p.said, key) }
