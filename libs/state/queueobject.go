package state

import "github.com/tidemark-dev/tidemark/libs/cluster"

// QueueObject is what the watcher knows under the name of a Queue object, which is its key. No service
// decides by it: the queues that are in force travel in Config.
type QueueObject struct {
	Name string `json:"name"`
	// Live is the object as it stands. It is nil for one that was deleted and is still in use.
	Live *cluster.Queue `json:"live,omitempty"`
	// LastGood is the last generation that was accepted, if any was.
	LastGood *cluster.Queue `json:"lastGood,omitempty"`
	// InForce is true if the queue at LastGood's path is this object's.
	InForce bool `json:"inForce,omitempty"`
	// Reason is QueueAccepted if Live is what is in force. Message says more.
	Reason  QueueReason `json:"reason,omitempty"`
	Message string      `json:"message,omitempty"`
}

// QueueReason is the reason of a Queue's condition Accepted.
type QueueReason string

// The reasons.
const (
	QueueAccepted      QueueReason = "Accepted"
	QueueInvalid       QueueReason = "Invalid"
	QueueInvalidParent QueueReason = "InvalidParent"
	QueueParentChanged QueueReason = "ParentChanged"
	QueueNameTaken     QueueReason = "NameTaken"
	QueueExceedsParent QueueReason = "ExceedsParent"
	QueueTooMany       QueueReason = "TooManyQueues"
	// QueueDeleted is of an object that is gone, so no condition shows it.
	QueueDeleted QueueReason = "Deleted"
)

// Path is the path of the queue that is in force, or "".
func (o *QueueObject) Path() string {
	if !o.InForce {
		return ""
	}
	return o.LastGood.Spec.Path
}

// Abandoned reports whether the object that LastGood came from has been deleted.
func (o *QueueObject) Abandoned() bool {
	return o.LastGood != nil && (o.Live == nil || o.Live.UID != o.LastGood.UID)
}

// The codes of the problems of Queue objects.
const (
	// ProblemQueueRefused is an object that is not accepted. It does not fail, since it may be a tenant's.
	ProblemQueueRefused = "queue-refused"
	// ProblemQueueDeleted is a queue that stays in force though its object is gone.
	ProblemQueueDeleted = "queue-deleted-in-use"
	// ProblemQueuesUnreadable is a definition that is gone or may not be read, or a last good copy that cannot be.
	ProblemQueuesUnreadable = "queues-unreadable"
)
