package accounting

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// tenant is what it takes to charge a pod. It is all that is kept of one that is bound, and a
// third of its size.
type tenant struct {
	namespace, name, buffer string
	load                    quota.Load
	wanted                  cluster.Account
	stamp                   *cluster.Account
	bound                   bool
}

func tenantOf(pod *cluster.Pod) *tenant {
	return &tenant{
		namespace: pod.Namespace, name: pod.Name, buffer: pod.Buffer,
		load: quota.LoadOf(pod), wanted: pod.Wanted, stamp: pod.Stamp, bound: pod.Node != "",
	}
}

// accountIn says whose quota the pod uses, once it is bound.
func (t *tenant) accountIn(tree *queues.Tree) cluster.Account {
	return tree.AccountOf(&cluster.Pod{Namespace: t.namespace, Buffer: t.buffer, Wanted: t.wanted, Stamp: t.stamp})
}

func (t *tracked) ref() schemas.Pod {
	if t.tenant == nil {
		return schemas.Pod{UID: t.uid}
	}
	return schemas.Pod{Namespace: t.tenant.namespace, Name: t.tenant.name, UID: t.uid}
}
