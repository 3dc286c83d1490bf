package warming

import (
	"cmp"
	"time"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
)

// setRequest takes both forms of a request, either of which may be nil. The ConfigMap holds until
// the watcher has copied it, and the copy goes on with its count.
func (b *buffer) setRequest(stored, object *cluster.WarmRequest) {
	request := cmp.Or(object, stored)
	if stored != nil && stored.Problem == "" && !request.Replaces(stored) {
		request = stored
	}
	if request != nil && b.request != nil && request.Origin() != b.request.Origin() {
		b.open = nil
	}
	b.request, b.stored, b.object, b.replanAt = request, stored, object, time.Time{}
}

// deleteRequests deletes a ConfigMap that has been copied, and then a request that has ended.
func (w *Warmer) deleteRequests(b *buffer, ended bool) {
	r := b.request
	switch {
	case r == nil || r.Problem != "":
		return
	case b.stored != nil && r.Replaces(b.stored):
		r = b.stored
	case !ended:
		return
	}
	write := Write{Name: r.Name, UID: r.UID, Version: r.Version, Request: true, Object: r == b.object}
	if !write.Object {
		write.Name = trim.WarmConfigMapName(r.Name)
	}
	if b.writes[write.Name] == nil {
		w.start(b, write)
	}
}
