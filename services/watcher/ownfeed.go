package watcher

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tidemark-dev/tidemark/libs/kube"
)

// Whoever installs Tidemark's own definitions is about to use them, so they are looked for often.
var ownBackoff = wait.Backoff{Duration: time.Second, Factor: 2, Steps: 10, Cap: 4 * time.Second}

// newOwnFeed follows a resource of Tidemark's own API. Its definition is optional, but its objects
// hold limits and seats, so the view is not synced until the API server has said whether there are any.
func newOwnFeed(env environment, resource schema.GroupVersionResource, to optionalSink, beat *heartbeat) *optionalFeed {
	name := resource.GroupResource().String()
	beat.expect(name)
	return &optionalFeed{
		resource: name, sources: []source{sourceOf(env.kube.Dynamic.Resource(resource), selector{})}, sink: to,
		heartbeat: beat, log: env.log, trouble: kube.NewTrouble(env.log, "watch "+name), backoff: ownBackoff, awaited: true,
	}
}

// ownTasks returns all that is done for Queue and WarmRequest objects.
func ownTasks(env environment, queues *queueObjects, warm *warmObjects, beat *heartbeat) []func(context.Context) {
	return []func(context.Context){
		newOwnFeed(env, queues.statuses.resource, queues, beat).run, every(queuesTick, queues.tick), queues.lastGood.run, queues.statuses.run,
		newRetirement(env, queues).run,
		newOwnFeed(env, warm.statuses.resource, warm, beat).run, warm.statuses.run, warm.migration.run,
	}
}
