package warming

import (
	"cmp"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster/trim"
)

const (
	// batchSpan is how close in time the pods of one sender must be created to be one batch.
	batchSpan = 5 * time.Minute
	// batchMemory is how long the pods of a batch may wait for a node, and still be known as its own.
	batchMemory = 24 * time.Hour
)

// sender is who has created a pod, as far as the pod tells. It is zero for a pod that stands for a person of its own.
type sender struct{ user, namespace, template string }

func senderOf(r *realPod) sender {
	template := cmp.Or(r.labels.Get(appsv1.DefaultDeploymentUniqueLabelKey), r.labels.Get(appsv1.ControllerRevisionHashLabelKey))
	switch {
	case trim.LabelsServer(r.labels): // a whole course may be charged to one user
		return sender{}
	case r.user != "":
		return sender{user: r.user}
	case r.inApplication || r.labels.Has(batchv1.JobNameLabel):
		return sender{namespace: r.namespace}
	case template != "":
		return sender{namespace: r.namespace, template: template}
	}
	return sender{}
}

// batches holds when each sender's last batch began. Its pods come at once, so they say nothing of who comes next.
type batches map[sender]time.Time

// joins notes a pod, and reports whether it is a further one of a batch.
func (b batches) joins(r *realPod) bool {
	from := senderOf(r)
	if began, known := b[from]; known && r.created.Sub(began).Abs() < batchSpan {
		return true
	}
	if from != (sender{}) {
		b[from] = r.created
	}
	return false
}

func (b batches) forget(now time.Time) {
	maps.DeleteFunc(b, func(_ sender, began time.Time) bool { return now.Sub(began) > batchMemory })
}
