package core

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/scheduler-core/scheduling"
)

func TestAVictimIsToldOfNoOtherTenantsNames(t *testing.T) {
	eviction := scheduling.Eviction{Node: "n", By: schemas.Pod{Namespace: "secret", Name: "train", UID: "42"}, Cause: schemas.PreemptedByGuarantee}
	assert.Contains(t, explainEviction(eviction), "by a pod of another queue (UID 42), which took back what its queue is guaranteed")
	eviction.SameQueue, eviction.Cause = true, schemas.PreemptedByPriority
	assert.Contains(t, explainEviction(eviction), "by another pod of this queue (UID 42), which has a higher priority")
	eviction.SameOwner = true
	assert.Contains(t, explainEviction(eviction), "by your pod train, which")
}
