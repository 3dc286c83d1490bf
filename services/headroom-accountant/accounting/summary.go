package accounting

import (
	"unique"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/queues"
	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/schemas"
)

// summary is what it takes to charge a pod. It is all that is kept of one that is bound, and a
// fraction of its size.
type summary struct {
	name, application string
	groups            []string
	common            unique.Handle[common]
	load              quota.Load
	on                unique.Handle[string]
}

// common is the part of a summary that many pods have in common, and that is stored once.
type common struct {
	namespace, buffer, queue, user string
	// charged is true for the account that a bind recorded, and false for the one that the pod asks for.
	charged bool
}

func summaryOf(pod *cluster.Pod) *summary {
	account, charged := pod.Wanted, pod.ChargedTo != nil && pod.ChargedTo.Queue != ""
	if charged {
		account = *pod.ChargedTo
	}
	return &summary{
		name: pod.Name, application: account.Application, groups: account.Groups, load: quota.LoadOf(pod), on: unique.Make(pod.Node),
		common: unique.Make(common{pod.Namespace, pod.Buffer, account.Queue, account.User, charged}),
	}
}

// node is empty until the pod is bound. The summary may be nil.
func (t *summary) node() string {
	if t == nil {
		return ""
	}
	return t.on.Value()
}

// accountIn says whose quota the pod uses, once it is bound.
func (t *summary) accountIn(tree *queues.Tree) cluster.Account {
	common := t.common.Value()
	pod := cluster.Pod{
		Namespace: common.namespace, Buffer: common.buffer,
		Wanted: cluster.Account{Queue: common.queue, User: common.user, Groups: t.groups, Application: t.application},
	}
	if common.charged {
		pod.ChargedTo = &pod.Wanted
	}
	return tree.AccountOf(&pod)
}

func (t *tracked) ref() schemas.Pod {
	if t.summary == nil {
		return schemas.Pod{UID: t.uid}
	}
	return schemas.Pod{Namespace: t.summary.common.Value().namespace, Name: t.summary.name, UID: t.uid}
}
