package config

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Buffer is warm capacity, held by placeholder pods.
type Buffer struct {
	Name         string              `key:"name" required:"true" is:"dnsLabel" doc:"The value of its placeholders' tidemark.dev/buffer label."`
	Pool         string              `key:"pool" is:"word" doc:"A pool whose selector the placeholders take and whose taints they tolerate."`
	NodeSelector map[string]string   `key:"nodeSelector" is:"labelValue" doc:"The node selector of a placeholder."`
	Tolerations  []corev1.Toleration `key:"tolerations" doc:"The tolerations of a placeholder."`
	Images       []string            `key:"images" is:"word" doc:"Images to pull onto the warm node ahead of time."`
	// Queue is in lower case.
	Queue          string         `key:"queue" longest:"4096" is:"queuePath" doc:"Never warm more than this queue could use."`
	Requests       resources.List `key:"requests" required:"true" doc:"The size of one seat."`
	ClaimTemplates []string       `key:"resourceClaimTemplates" is:"objectName" doc:"ResourceClaimTemplates in Tidemark's namespace. Each placeholder gets a claim from each."`
	Replicas       int            `key:"replicas" default:"0" doc:"Spare seats, refilled as they are taken."`
	Nodes          int            `key:"nodes" doc:"Spare seats, as many as fill this many new nodes of the pool."`
	// Lead is nil where the pool's measured boot time is to be used.
	Lead            *time.Duration `key:"lead" doc:"How long before people arrive warming starts. If absent, the pool's measured boot time."`
	Timezone        string         `key:"timezone" longest:"64" doc:"The IANA time zone of its windows and its forecast. If absent, UTC."`
	Holidays        []string       `key:"holidays" most:"10000" doc:"Days on which no recurring window opens, such as 2027-02-15 or 2027-03-22..2027-03-26."`
	HolidayCalendar CalendarSource `key:"holidayCalendar" longest:"4096" is:"calendar" doc:"An iCalendar file whose all-day events are holidays: another key of the ConfigMap, or a URL."`
	Schedule        []Window       `key:"schedule" most:"5000" doc:"Times at which more seats are wanted."`
	Forecast        *Forecast      `key:"forecast" doc:"Follow the learned pattern of arrivals."`

	holidays []span
}

// ListsHoliday reports whether Holidays has the day that a time's own clock shows.
func (b *Buffer) ListsHoliday(local time.Time) bool {
	noon := time.Date(local.Year(), local.Month(), local.Day(), 12, 0, 0, 0, time.UTC)
	return !opening{holidays: b.holidays}.breakEnd(noon).IsZero()
}

// Placeholders holds what the pods of every buffer share.
type Placeholders struct {
	Image string `key:"image" is:"word" doc:"The image that holds a seat by doing nothing. If absent, Kubernetes' pause image."`
}

func (b *Buffer) check(d *decoder) {
	b.Queue = strings.ToLower(b.Queue)
	takesRoom := len(b.ClaimTemplates) > 0 || slices.ContainsFunc(b.Requests, func(amount resources.Amount) bool { return amount.Value > 0 })
	if !takesRoom && d.Written(&b.Requests) && d.Sound(&b.Requests) {
		d.ErrorAt(d.At(&b.Requests), "a seat that requests nothing keeps nothing warm").Advise("write what one pod needs, such as {cpu: 1, memory: 4Gi}")
	}
	if _, named := b.Requests.Lookup(resources.Pods); named {
		d.ErrorAt(d.At(&b.Requests), "a pod cannot request pods").Advise("set the number of seats with replicas")
	}
	if len(b.Images) > cluster.MaxWarmImages {
		d.ErrorAt(d.At(&b.Images), "a buffer pulls at most %d images", cluster.MaxWarmImages).Advise("keep the large ones")
	}
	if len(b.ClaimTemplates) > cluster.MaxWarmClaims {
		d.ErrorAt(d.At(&b.ClaimTemplates), "a seat has at most %d claims", cluster.MaxWarmClaims).Advise("ask for several devices in one template")
	}
	if b.Replicas > 0 && b.Nodes > 0 {
		d.ErrorAt(d.At(&b.Nodes), "a buffer takes only one of replicas and nodes").Advise("remove one")
	}
	b.checkSize(d, &b.Nodes, &b.Replicas)
	zone, holidays := ParseZone(d.Decoder, &b.Timezone), d.parseDays(b.Holidays)
	if b.Forecast != nil && b.Timezone != "" && !d.Written(&b.Forecast.Timezone) {
		b.Forecast.Timezone, b.Forecast.zone = b.Timezone, zone
	}
	b.holidays = holidays
	if len(b.Schedule) == 0 && b.Forecast == nil && (len(holidays) > 0 || b.HolidayCalendar != "") {
		d.WarnAt(d.At(&b.Holidays, &b.HolidayCalendar), "holidays close only windows, and the buffer has none").Advise("move its spare seats into a window")
	}
	for i := range b.Schedule {
		window := &b.Schedule[i]
		b.checkSize(d, &window.Nodes, &window.Replicas, &window.Seats)
		window.inherit(b, zone, holidays)
	}
}

func (b *Buffer) checkSize(d *decoder, nodes *int, seats ...*int) {
	if *nodes > 0 && b.Pool == "" && d.Sound(&b.Pool) {
		d.ErrorAt(d.At(nodes), "nodes needs the buffer's pool, whose node size it reads").Advise("name the pool, or count in replicas")
	}
	for _, count := range append(seats, nodes) {
		if *count > cluster.MaxSeats {
			d.ErrorAt(d.At(count), "a buffer holds at most %d seats", cluster.MaxSeats).Advise("use fewer, larger seats")
		}
	}
}

func checkBuffers(d *decoder, buffers []Buffer, pools []Pool) {
	seen, declared := names{}, make([]string, len(pools))
	for i, pool := range pools {
		declared[i] = pool.Name
	}
	for i := range buffers {
		buffer := &buffers[i]
		seen.checkUnique(d, "buffer", &buffer.Name)
		if buffer.Pool != "" && len(pools) > 0 && d.Sound(&buffer.Pool) && !slices.Contains(declared, buffer.Pool) {
			d.WarnAt(d.At(&buffer.Pool), "pool %s is not declared here", wording.Quote(buffer.Pool)).Advise("check its name, unless it is a discovered pool")
		}
	}
}

// toleration declares the keys of a corev1.Toleration.
type toleration struct {
	Key      string                    `key:"key" is:"labelKey" doc:"The taint's key. If absent, every taint."`
	Operator corev1.TolerationOperator `key:"operator" oneOf:"Equal Exists" doc:"Whether the value must be equal (the default) or may be anything."`
	Value    string                    `key:"value" is:"labelValue" doc:"The taint's value."`
	Effect   corev1.TaintEffect        `key:"effect" oneOf:"NoSchedule PreferNoSchedule NoExecute" doc:"The taint's effect. If absent, every effect."`
	Seconds  *int64                    `key:"tolerationSeconds" doc:"How long a NoExecute taint is tolerated."`
}

// check refuses here what the API server would refuse in every placeholder.
func (t *toleration) check(d *decoder) {
	switch exists := t.Operator == corev1.TolerationOpExists; {
	case !d.Sound(t):
	case t.Key == "" && !exists:
		d.ErrorAt(d.At(t), "a toleration without a key needs operator Exists").Advise("add the key or the operator")
	case exists && t.Value != "":
		d.ErrorAt(d.At(&t.Value), "operator Exists takes no value").Advise("remove the value, or use Equal")
	case t.Seconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		d.ErrorAt(d.At(&t.Seconds), "tolerationSeconds needs effect NoExecute").Advise("remove it, or set the effect")
	}
}
