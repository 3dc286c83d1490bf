package queues

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/queuepath"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// cause is why a rule did not place a pod.
type cause int

const (
	accepted cause = iota
	filtered
	noQueueNamed
	noParentQueue
	badName
	badUserName
	missing
	underLeaf
	tooDeep
	notLeaf
	denied
	otherNamespace
)

// refusal is put into words only if every rule fails, which keeps passing over a rule cheap.
type refusal struct {
	cause cause
	queue string
}

// refusals keeps the first few distinct refusals, so that a message stays short.
type refusals struct {
	list  [3]refusal
	count int
}

func (r *refusals) add(why refusal) {
	if why.cause != filtered && r.count < len(r.list) && !slices.Contains(r.list[:r.count], why) {
		r.list[r.count] = why
		r.count++
	}
}

func (r *refusals) explain(user string) error {
	if r.count == 0 {
		return fmt.Errorf("no placement rule applies to user %s; ask an administrator to add one to %s", wording.Quote(user), config.QueuesFile)
	}
	reasons := make([]string, r.count)
	for i := range reasons {
		reasons[i] = r.list[i].explain(user)
	}
	return errors.New(strings.Join(reasons, ". Failing that, "))
}

func (r refusal) explain(user string) string {
	const choose = "set the label tidemark.dev/queue to"
	queue := wording.Quote(r.queue)
	switch r.cause {
	case noQueueNamed:
		return "the pod names no queue; " + choose + " the path of one"
	case noParentQueue:
		return "the namespace names no parent queue; ask an administrator to annotate it with " + parentQueueAnnotation
	case badName:
		return fmt.Sprintf("%s cannot name a queue; use %s between the dots", queue, queuepath.NameRule)
	case badUserName:
		return fmt.Sprintf("a queue cannot be named after user %s; set the label tidemark.dev/user to %s, or ask an administrator for another placement rule",
			wording.Quote(user), queuepath.NameRule)
	case missing:
		return fmt.Sprintf("queue %s does not exist; use one that does, or ask an administrator to add it to %s", queue, config.QueuesFile)
	case underLeaf:
		return fmt.Sprintf("no queue can be created under %s, which is a leaf; use that queue itself, or ask an administrator to make it a parent", queue)
	case tooDeep:
		return fmt.Sprintf("queue %s is more than %d levels under a configured queue; use a shorter path", queue, maxDynamicLevels)
	case notLeaf:
		return fmt.Sprintf("queue %s is a parent, and pods run only in leaves; use a queue under it", queue)
	case denied:
		return fmt.Sprintf("user %s may not use queue %s; use another, or ask an administrator to add the user or a group to its submitacl", wording.Quote(user), queue)
	default:
		return fmt.Sprintf("queue %s holds the quota of another namespace; use another queue, or run the pod in that namespace", queue)
	}
}
