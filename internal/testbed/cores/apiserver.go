package cores

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

// apiServer holds the truth. Each change waits in unwatched until the watcher passes it on.
type apiServer struct {
	objects   map[subject]any
	version   int
	unwatched []state.Record
}

func (a *apiServer) set(kind state.Kind, key string, value any) {
	if value == nil {
		delete(a.objects, subject{kind, key})
	} else {
		a.objects[subject{kind, key}] = value
	}
	a.unwatched = append(a.unwatched, state.Record{Kind: kind, Key: key, Value: value})
}

func all[T any](a *apiServer, kind state.Kind) (values []*T) {
	var keys []string
	for s := range a.objects {
		if s.kind == kind {
			keys = append(keys, s.key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		values = append(values, a.objects[subject{kind, key}].(*T))
	}
	return values
}

func (a *apiServer) pods() []*cluster.Pod   { return all[cluster.Pod](a, state.KindPod) }
func (a *apiServer) nodes() []*cluster.Node { return all[cluster.Node](a, state.KindNode) }

func (a *apiServer) pod(uid string) *cluster.Pod {
	pod, _ := a.objects[subject{state.KindPod, uid}].(*cluster.Pod)
	return pod
}

func (a *apiServer) setPod(pod cluster.Pod) {
	a.version++
	pod.Version = strconv.Itoa(a.version)
	if pod.Node != "" {
		pod.Version, pod.Condition, pod.Nominated = "", cluster.Condition{}, ""
	}
	if pod.Member != nil {
		pod.InGang, pod.Withheld = true, pod.Node == ""
		pod.Wanted.Application = cmp.Or(pod.Wanted.Application, pod.Namespace+"/"+pod.Member.Gang)
	}
	if pod.Devices != nil {
		pod.Withheld = pod.Node == ""
	}
	a.set(state.KindPod, pod.UID, &pod)
}

func (a *apiServer) edit(uid string, change func(*cluster.Pod)) {
	if old := a.pod(uid); old != nil {
		pod := *old
		change(&pod)
		a.setPod(pod)
	}
}

// asWatchedOnceBound adds the binding's annotations, and drops what the watcher keeps only of a pending pod.
func asWatchedOnceBound(pod cluster.Pod, bind scheduling.Bind) cluster.Pod {
	if bind.DoNotDisrupt {
		pod.Mobility |= cluster.DoNotDisrupt
	}
	if bind.NotSafeToEvict {
		pod.Mobility |= cluster.UnsafeToEvict
	}
	if bind.GangMinimum > 0 {
		pod.Member = new(*pod.Member)
		pod.Member.BoundWith = bind.GangMinimum
	}
	pod.Protectable, pod.Evictable = false, false
	if c := pod.Constraints; c != nil {
		pod.Constraints = &cluster.Constraints{Ports: c.Ports, Affinity: c.Affinity, AntiAffinity: c.AntiAffinity, Claims: c.Claims, Disks: c.Disks}
		if reflect.ValueOf(*pod.Constraints).IsZero() {
			pod.Constraints = nil
		}
	}
	return pod
}

func (a *apiServer) node(name string) *cluster.Node {
	node, _ := a.objects[subject{state.KindNode, name}].(*cluster.Node)
	return node
}

func (a *apiServer) config() *state.Config { return all[state.Config](a, state.KindConfig)[0] }

func (a *apiServer) configure(queues, settings []byte) {
	a.set(state.KindConfig, state.Only, &state.Config{Version: config.Digest(queues, settings), Queues: queues, Settings: settings})
}

// list returns every object, as a watcher that starts afresh publishes them.
func (a *apiServer) list() (records []state.Record) {
	for _, s := range slices.SortedFunc(maps.Keys(a.objects), func(x, y subject) int {
		return slices.Compare([]string{string(x.kind), x.key}, []string{string(y.kind), y.key})
	}) {
		records = append(records, state.Record{Kind: s.kind, Key: s.key, Value: a.objects[s]})
	}
	return records
}
