package queueobjects

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// The ConfigMap in which the watcher keeps the last good generation of each object.
const (
	LastGoodName   = "tidemark-last-good-queues"
	LastGoodFormat = "1"
	lastGoodKey    = "queues.json"
)

// ReadLastGood reads that ConfigMap, which may be nil, as objects that are not Live.
func ReadLastGood(stored *corev1.ConfigMap) (objects []state.QueueObject, err error) {
	if stored == nil {
		return nil, nil
	}
	if err := config.CheckFormat(stored, LastGoodFormat); err != nil {
		return nil, err
	}
	var saved []cluster.Queue
	if err := json.Unmarshal([]byte(stored.Data[lastGoodKey]), &saved); err != nil {
		return nil, fmt.Errorf("%s in the ConfigMap %s is damaged: %w", lastGoodKey, LastGoodName, err)
	}
	for i := range saved {
		objects = append(objects, state.QueueObject{Name: saved[i].Name, LastGood: &saved[i]})
	}
	return objects, nil
}

// LastGood returns the content of that ConfigMap.
func LastGood(objects []state.QueueObject) *corev1.ConfigMap {
	saved := []*cluster.Queue{}
	for _, o := range objects {
		if o.LastGood != nil {
			saved = append(saved, o.LastGood)
		}
	}
	return &corev1.ConfigMap{Data: map[string]string{lastGoodKey: string(encode(saved))}}
}

// Join gives what was known of objects their present generations. A deleted one stays if it was ever accepted.
func Join(known []state.QueueObject, live []*cluster.Queue) []state.QueueObject {
	byName := map[string]state.QueueObject{}
	for _, o := range known {
		if o.LastGood != nil {
			byName[o.Name] = state.QueueObject{Name: o.Name, LastGood: o.LastGood}
		}
	}
	for _, queue := range live {
		byName[queue.Name] = state.QueueObject{Name: queue.Name, Live: queue, LastGood: byName[queue.Name].LastGood}
	}
	joined := make([]state.QueueObject, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		joined = append(joined, byName[name])
	}
	return joined
}

// Retire takes compiled objects, and forgets the deleted ones that have no pods and no child that stays.
// It reports whether there were any.
func Retire(objects []state.QueueObject, unused func(*state.QueueObject) bool) (kept []state.QueueObject, retired bool) {
	stays := func(o *state.QueueObject) bool { return !o.Abandoned() || !unused(o) }
	needed := map[string]bool{}
	for i := range objects {
		if o := &objects[i]; stays(o) {
			for path := o.Path(); path != ""; path = queuepath.Parent(path) {
				needed[path] = true
			}
		}
	}
	for _, o := range objects {
		if !stays(&o) && !needed[o.Path()] {
			o.LastGood, o.InForce, retired = nil, false, true
		}
		if o.Live != nil || o.LastGood != nil {
			kept = append(kept, o)
		}
	}
	return kept, retired
}
