package accounting

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Describe returns the pod with this UID and the account that it waits in, as far as they are known.
func (a *Accountant) Describe(uid string) (pod schemas.Pod, account cluster.Account) {
	pod.UID = uid
	t := a.pods[uid]
	if t != nil {
		pod = t.ref()
	}
	if t != nil && t.attempt != nil {
		account = t.attempt.Account
	}
	return pod, account
}
