package preview

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/quota"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/schemas"
)

// OverQuota is a limit that would be exceeded, or by more than it is, and the pods that use it.
type OverQuota struct {
	Limit    schemas.Limit `json:"limit"`
	Resource string        `json:"resource"`
	// Used and Max are in the units of events: millicores, bytes or devices.
	Used json.Number `json:"used"`
	Max  json.Number `json:"max"`
	Pods []Pod       `json:"pods"`

	used, most resources.Amount
}

// String reads like "queue root.a uses 6 cpu, and may use 4".
func (o OverQuota) String() string {
	return o.Limit.String() + " uses " + o.used.String() + ", and may use " + o.most.Figure()
}

type meterKey struct {
	limit    schemas.Limit
	resource string
}

// overdrawn names each pod by its UID alone.
func (u usages) overdrawn() map[meterKey]*OverQuota {
	found := map[meterKey]*OverQuota{}
	for usage := range u {
		for _, meter := range usage.Book.Meters {
			if meter.Room() >= 0 || meter.Resource != quota.Applications && usage.Load.Requests.Get(meter.Resource) == 0 {
				continue
			}
			key := meterKey{meter.Scope.Limit, meter.Resource}
			if found[key] == nil {
				used, most := resources.Amount{Name: key.resource, Value: meter.Used}, resources.Amount{Name: key.resource, Value: meter.Max}
				found[key] = &OverQuota{
					Limit: key.limit, Resource: key.resource, Used: json.Number(used.AppendJSON(nil)), Max: json.Number(most.AppendJSON(nil)), used: used, most: most,
				}
			}
			found[key].Pods = append(found[key].Pods, Pod{Pod: usage.Pod()})
		}
	}
	return found
}

func newlyOverQuota(before, after map[meterKey]*OverQuota, pods map[string]Pod) []OverQuota {
	newly := []OverQuota{}
	for key, over := range after {
		if was := before[key]; was != nil && was.excess() >= over.excess() {
			continue
		}
		holders := []Pod{}
		for _, holder := range over.Pods {
			if pod := pods[holder.UID]; pod.Running {
				holders = append(holders, pod)
			}
		}
		slices.SortFunc(holders, func(a, b Pod) int {
			return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
		})
		over.Pods = holders
		newly = append(newly, *over)
	}
	slices.SortFunc(newly, func(a, b OverQuota) int {
		return cmp.Or(strings.Compare(a.Limit.Queue, b.Limit.Queue), strings.Compare(a.Limit.Group, b.Limit.Group),
			strings.Compare(a.Limit.User, b.Limit.User), strings.Compare(a.Resource, b.Resource))
	})
	return newly
}

func (o *OverQuota) excess() int64 { return o.used.Value - o.most.Value }
