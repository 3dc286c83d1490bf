package accounting

import (
	"unique"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// tenant is what it takes to charge a pod. It is all that is kept of one that is bound, and a
// fraction of its size.
type tenant struct {
	name, application string
	groups            []string
	payer             unique.Handle[payer]
	load              quota.Load
	bound             bool
}

// payer is the part of a tenant that many pods have in common, and that is held once.
type payer struct {
	namespace, buffer, queue, user string
	// stamped is true for the account that a bind recorded, and false for the one that the pod asks for.
	stamped bool
}

func tenantOf(pod *cluster.Pod) *tenant {
	account, stamped := pod.Wanted, pod.ChargedTo != nil && pod.ChargedTo.Queue != ""
	if stamped {
		account = *pod.ChargedTo
	}
	return &tenant{
		name: pod.Name, application: account.Application, groups: account.Groups, load: quota.LoadOf(pod), bound: pod.Node != "",
		payer: unique.Make(payer{pod.Namespace, pod.Buffer, account.Queue, account.User, stamped}),
	}
}

// accountIn says whose quota the pod uses, once it is bound.
func (t *tenant) accountIn(tree *queues.Tree) cluster.Account {
	payer := t.payer.Value()
	pod := cluster.Pod{
		Namespace: payer.namespace, Buffer: payer.buffer,
		Wanted: cluster.Account{Queue: payer.queue, User: payer.user, Groups: t.groups, Application: t.application},
	}
	if payer.stamped {
		pod.ChargedTo = &pod.Wanted
	}
	return tree.AccountOf(&pod)
}

func (t *tracked) ref() schemas.Pod {
	if t.tenant == nil {
		return schemas.Pod{UID: t.uid}
	}
	return schemas.Pod{Namespace: t.tenant.payer.Value().namespace, Name: t.tenant.name, UID: t.uid}
}
