package explain

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/schemas"
	"github.com/tidemark-dev/tidemark/services/console/api"
)

const gated schemas.Reason = corev1.PodReasonSchedulingGated

// otherSteps is for what Tidemark does not write.
var otherSteps = map[schemas.Reason]string{gated: "was held by its scheduling gates", "": "had further reasons from some time on, which are not on record"}

type timeline []api.Moment

func (t *timeline) add(at time.Time, reason schemas.Reason, what string) {
	if !at.IsZero() {
		*t = append(*t, api.Moment{Time: at, Reason: reason, What: what})
	}
}

func (t *timeline) addSpells(spells []state.EarlierReason) {
	var before schemas.Reason
	for _, spell := range spells {
		what := cmp.Or(phrases[spell.Reason].step, otherSteps[spell.Reason], "was given a new reason")
		if before == schemas.ReasonUnschedulable && spell.Reason != before && spell.Reason != "" {
			what += ", and stopped asking for a node"
		}
		t.add(spell.Since, spell.Reason, what)
		before = spell.Reason
	}
}

// sorted keeps the order of adding within a second, since Kubernetes keeps only whole ones.
func (t timeline) sorted() timeline {
	slices.SortStableFunc(t, func(a, b api.Moment) int { return cmp.Compare(a.Time.Unix(), b.Time.Unix()) })
	return t
}
