package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Properties are a queue's policies, with those that it inherits.
type Properties struct {
	// FairApplications is application.sort.policy=fair.
	FairApplications bool
	// IgnoresPriority is application.sort.priority=disabled.
	IgnoresPriority    bool
	PriorityOffset     int32
	PriorityFence      bool
	PreemptionFence    bool
	PreemptionDisabled bool
	PreemptionDelay    time.Duration
	// Hold is the reason for which an operator holds this very queue, or "". It bears on those under it too: see queues.Queue.HeldBy.
	Hold string
}

// DefaultProperties are those of a queue that sets and inherits none.
func DefaultProperties() Properties { return Properties{PreemptionDelay: 30 * time.Second} }

// property is a key under "properties". A bad value in a stored configuration sets the default.
type property struct {
	// set is nil for a property that is not honoured.
	set func(p *Properties, value string) (valid bool)
	// advice gives the valid values, or what happens instead.
	advice string
}

const noBackoff = "a waiting pod is tried again when what blocked it changes"

var properties = map[string]property{
	"application.sort.policy": {func(p *Properties, value string) bool {
		p.FairApplications = value == "fair"
		return p.FairApplications || value == "fifo" || value == "stateaware"
	}, "write fifo or fair"},
	"application.sort.priority": {func(p *Properties, value string) bool {
		p.IgnoresPriority = value == "disabled"
		return p.IgnoresPriority || value == "enabled"
	}, "write enabled or disabled"},
	"priority.policy": {func(p *Properties, value string) bool {
		p.PriorityFence = value == "fence"
		return p.PriorityFence || value == "default"
	}, "write default or fence"},
	"priority.offset": {func(p *Properties, value string) bool {
		offset, err := strconv.ParseInt(value, 10, 32)
		if err == nil {
			p.PriorityOffset = int32(offset)
		}
		return err == nil
	}, "write a whole number that fits 32 bits"},
	"preemption.policy": {func(p *Properties, value string) bool {
		p.PreemptionFence, p.PreemptionDisabled = value == "fence", value == "disabled"
		return p.PreemptionFence || p.PreemptionDisabled || value == "default"
	}, "write default, fence or disabled"},
	"preemption.delay": {func(p *Properties, value string) bool {
		delay, err := time.ParseDuration(value)
		valid := err == nil && delay > 0
		if !valid {
			delay = DefaultProperties().PreemptionDelay
		}
		p.PreemptionDelay = min(delay, yamlfile.MaxDuration)
		return valid
	}, "write a duration above zero, such as 30s"},
	"quota.preemption.delay":                {nil, "a lowered maximum holds back new pods and stops no running one"},
	"application.unschedasks.backoff":       {nil, noBackoff},
	"application.unschedasks.backoff.delay": {nil, noBackoff},
}

func (p property) apply(to *Properties, value string) (valid bool) {
	return p.set != nil && p.set(to, strings.ToLower(strings.TrimSpace(value)))
}

// with applies written properties. No two set the same field, so their order is free.
func (p Properties) with(written map[string]string) Properties {
	for key, value := range written {
		properties[key].apply(&p, value)
	}
	p.Hold, _ = holdReason(written[HoldProperty])
	return p
}

// inheritable is what a configured child starts from.
func (p Properties) inheritable() Properties {
	p.PriorityOffset, p.PriorityFence, p.PreemptionFence = 0, false, false
	return p
}

func (d *decoder) checkProperties(written *map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(*written)) {
		at, value := d.AtEntry(written, key), (*written)[key]
		switch property, known := properties[key]; {
		case key == HoldProperty:
			d.checkHold(at, value)
		case !known && resemblesProperty(key):
			d.MistakeAt(at, "there is no property %s", wording.Quote(key)).Advise("%s", wording.Suggest(key, honouredProperties()))
		case !known:
			d.WarnAt(at, "unknown property %s has no effect", wording.Quote(key)).Advise("%s", wording.Suggest(key, honouredProperties()))
		case property.set == nil:
			d.WarnAt(at, "property %s is not honoured", key).Advise("%s", property.advice)
		case !property.apply(new(Properties), value):
			d.MistakeAt(at, "property %s cannot be %s", key, wording.Quote(value)).Advise("%s", property.advice)
		}
	}
}

// resemblesProperty tells a misspelt key from the free ones that YuniKorn allows.
func resemblesProperty(key string) bool {
	return wording.Closest(key, honouredProperties()) != "" || strings.EqualFold(key, "hold") || slices.ContainsFunc([]string{"preemption", "priority", "application.sort", "tidemark"},
		func(family string) bool { return strings.HasPrefix(strings.ToLower(key), family) })
}

func honouredProperties() []string {
	return append(slices.DeleteFunc(slices.Sorted(maps.Keys(properties)), func(key string) bool { return properties[key].set == nil }), HoldProperty)
}
