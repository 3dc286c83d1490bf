package snapshot

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
)

// readQueues follows readConfig. Where the objects cannot be listed, Config still gets those that were accepted.
func (r *reader) readQueues(ctx context.Context) error {
	live, served, listErr := r.listQueues(ctx)
	stored, err := r.configMap(ctx, r.Home, queueobjects.LastGoodName)
	if !served && stored == nil {
		return listErr
	}
	accepted, damage := queueobjects.ReadLastGood(stored)
	result := queueobjects.Compile(r.Config, queueobjects.Join(accepted, live), r.Namespaces)
	r.Config, r.Queues, r.ConfigProblems = result.Config, result.Objects, result.Config.StillTrue(r.ConfigProblems)
	return cmp.Or(listErr, err, damage)
}

func (r *reader) listQueues(ctx context.Context) (live []*cluster.Queue, served bool, err error) {
	if served, err = r.serves(ctx, "/apis/"+cluster.API.String()); !served {
		return nil, false, err
	}
	objects, err := dynamic.NewForConfig(r.client.Config)
	if err == nil {
		err = each(ctx, objects.Resource(cluster.Queues).List, "", func(object *unstructured.Unstructured) { live = append(live, trim.Queue(object)) })
	}
	return live, true, err
}
