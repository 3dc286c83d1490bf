package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/schemas"
)

// Gist says what tells this pod's wait from others of the same reason, for a row of a list. It needs only the
// Signal, Queue, Limit, Resource, Pools, Needs and Attempt. Like an explanation, it may name other users.
func (f Facts) Gist(now time.Time) string {
	var gist string
	switch reason := f.Signal.Reason; {
	case reason == schemas.ReasonQuotaExceeded && f.Limit != nil:
		gist = f.gistOfQuota()
	case reason == schemas.ReasonQueueHeld && f.Queue != nil && f.Queue.HeldBy != "":
		gist = "Queue " + f.Queue.HeldBy + " is held: " + f.Queue.Hold
	case reason == schemas.ReasonUnschedulable && len(f.Pools) > 0:
		gist = f.gistOfMark(now)
	case reason == schemas.ReasonUnschedulable, reason == schemas.ReasonPoolAtMaximum, reason == schemas.ReasonAutoscalingDisabled, reason == schemas.ReasonNoMatchingPool:
		// The rest of these messages is advice, or goes through the other pools.
		gist, _, _ = strings.Cut(strings.TrimPrefix(f.Signal.Message, "No pool could host this pod. "), ". ")
		if gist != "" {
			gist = strings.TrimSuffix(gist, ".") + "."
		}
	}
	switch {
	case gist == "":
		return cmp.Or(f.Signal.Message, phraseOf(f.Signal).summary)
	case f.Attempt != nil && f.Attempt.Reserves != nil:
		return gist + " It reserves what frees up."
	case f.Attempt != nil && f.Attempt.Behind != state.Behind{}:
		return gist + " It is behind a reservation."
	default:
		return gist
	}
}

// gistOfQuota is empty if the figures do not show what is short.
func (f Facts) gistOfQuota() string {
	limit := f.Limit
	var short []string
	for _, most := range limit.Max {
		wanted, left := f.wanted(most.Name), most.Value-limit.Used.Get(most.Name)-limit.Granted.Get(most.Name)
		if wanted > most.Value {
			return fmt.Sprintf("It can never run: %s allows %s in all.", limit.Limit, most)
		}
		if wanted > 0 && wanted > left {
			short = append(short, resources.Amount{Name: most.Name, Value: max(0, left)}.Figure()+" of "+strings.Replace(most.String(), resources.FlavorPrefix, "", 1))
		}
	}
	who := strings.ToUpper(limit.Limit.String()[:1]) + limit.Limit.String()[1:]
	switch {
	case len(short) > 0:
		return who + " has " + strings.Join(short, " and ") + " left" + f.heldBy() + "."
	case f.Resource == quota.Applications && limit.MaxApplications > 0:
		return who + " is at its limit of " + wording.Count(limit.MaxApplications, "application") + f.heldBy() + "."
	case f.Attempt != nil && f.Attempt.Behind.Quota != "":
		return who + " has enough left."
	default:
		return ""
	}
}

func (f Facts) heldBy() string {
	switch limit := f.Limit; {
	case limit.Limit.User != "" || len(limit.Holders) == 0:
		return ""
	case limit.Users <= 1:
		return "; " + limit.Holders[0].User + " holds it"
	default:
		return "; " + limit.Holders[0].User + " and " + wording.Count(limit.Users-1, "other") + " hold it"
	}
}

func (f Facts) gistOfMark(now time.Time) string {
	var sound []string
	for _, pool := range f.Pools {
		if !isTroubled(pool) {
			sound = append(sound, pool.Pool)
		}
	}
	switch soonest, due := f.soonest(); {
	case len(sound) == 0:
		return strings.TrimSpace(fmt.Sprintf("Pool %s is in trouble (%s). %s", f.Pools[0].Pool, f.Pools[0].Condition, f.Pools[0].Message))
	case soonest != nil && due.After(now):
		return fmt.Sprintf("A node of pool %s is due in %s.", soonest.Pool, wording.Roughly(due.Sub(now)))
	case soonest != nil:
		return fmt.Sprintf("A node of pool %s was due %s ago.", soonest.Pool, wording.Roughly(now.Sub(due)))
	case len(sound) > 2:
		return fmt.Sprintf("It asks for a node of pool %s, or of %d others.", sound[0], len(sound)-1)
	default:
		return "It asks for a node of pool " + strings.Join(sound, " or ") + "."
	}
}
