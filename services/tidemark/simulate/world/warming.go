package world

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/services/autoscale-signaler/warming"
	"github.com/tidemark-dev/tidemark/services/tidemark/simulate/workload"
)

const (
	// placeholderPriority is that of the chart's class: the lowest for which the autoscaler buys a node.
	placeholderPriority = -10
	// warmGrace is how long a warm request outlasts the arrival that it is for.
	warmGrace = 30 * time.Minute
)

// write carries out what the warmer wants.
func (w *world) write(write *warming.Write) {
	switch {
	case write.Create != nil:
		write.Create.UID, write.Create.Spec.Priority = types.UID(w.nextSerial()), new(int32(placeholderPriority))
		w.create(&pod{Pod: trim.PodFor(home, write.Create), pulls: len(write.Create.Spec.Containers) > 1})
	case write.Request:
		w.publish(nil, state.Record{Kind: state.KindWarmRequest, Key: home + "/" + write.Name})
	default:
		w.remove(w.pods[write.UID])
	}
}

// scheduleWarmRequests runs `tidemark warm` once for the jobs that arrive together.
func (w *world) scheduleWarmRequests(jobs []workload.Job) {
	type rollout struct {
		name string
		at   time.Time
	}
	requests := map[rollout]*cluster.WarmRequest{}
	for _, job := range jobs {
		if job.WarmAhead == 0 || !w.policy.warms {
			continue
		}
		key := rollout{job.Name, job.Arrives}
		if requests[key] == nil {
			request := &cluster.WarmRequest{Name: w.nextSerial(), Spec: cluster.WarmSpec{
				Expires: job.Arrives.Add(warmGrace), Pool: job.Pool, Queue: job.Queue, Requests: job.Requests, Images: []string{job.Name},
				NodeSelector: w.NodeSelector(job.Pool, job.Requests),
			}}
			requests[key] = request
			w.at(job.Arrives.Add(-job.WarmAhead), func() {
				request.UID, request.Created = request.Name, w.now
				w.publish(nil, state.Record{Kind: state.KindWarmRequest, Key: home + "/" + trim.WarmConfigMapName(request.Name), Value: request})
			})
		}
		requests[key].Spec.Seats++
	}
}
