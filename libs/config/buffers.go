package config

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone database.

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/resources"
)

// Buffer is warm capacity, held by placeholder pods.
type Buffer struct {
	Name         string              `key:"name" required:"true" is:"dnsLabel" doc:"The value of its placeholders' tidemark.dev/buffer label."`
	Pool         string              `key:"pool" is:"word" doc:"A pool whose selector the placeholders take and whose taints they tolerate."`
	NodeSelector map[string]string   `key:"nodeSelector" is:"labelValue" doc:"The node selector of a placeholder."`
	Tolerations  []corev1.Toleration `key:"tolerations" doc:"The tolerations of a placeholder."`
	Images       []string            `key:"images" is:"word" doc:"Images to pull onto the warm node ahead of time."`
	// Queue is in lower case.
	Queue    string         `key:"queue" is:"queuePath" doc:"Never warm more than this queue could use."`
	Requests resources.List `key:"requests" required:"true" doc:"The size of one seat."`
	Replicas int            `key:"replicas" default:"0" doc:"Spare seats, refilled as they are taken."`
	// Lead is nil where the pool's measured boot time is to be used.
	Lead     *time.Duration `key:"lead" doc:"How long before people arrive warming starts. If absent, the pool's measured boot time."`
	Schedule []Window       `key:"schedule" doc:"Times at which more seats are wanted."`
	Forecast *Forecast      `key:"forecast" doc:"Follow the learned pattern of arrivals."`
}

// Window is a recurring time at which a buffer is larger. It has either Seats or Replicas.
type Window struct {
	Cron     string        `key:"cron" required:"true" doc:"When people arrive: minute, hour, day of month, month, day of week."`
	For      time.Duration `key:"for" required:"true" min:"1s" doc:"How long the window stays open."`
	Timezone string        `key:"timezone" default:"UTC" doc:"The IANA time zone of cron."`
	Seats    int           `key:"seats" doc:"Seats that count down as they are taken."`
	Replicas int           `key:"replicas" doc:"Spare seats that are refilled while the window is open."`
	// Lead is the buffer's own where the window has none.
	Lead *time.Duration `key:"lead" doc:"How long before the window warming starts. If absent, the buffer's lead."`

	schedule cron.Schedule
}

// Next returns the first time after the given one at which the window opens.
func (w Window) Next(after time.Time) time.Time { return w.schedule.Next(after) }

// Forecast lets a buffer follow the learned pattern of arrivals.
type Forecast struct {
	Max int `key:"max" required:"true" min:"1" doc:"The most seats that the forecast may keep warm."`
}

func (b *Buffer) check(d *decoder) {
	b.Queue = strings.ToLower(b.Queue)
	holdsRoom := slices.ContainsFunc(b.Requests, func(amount resources.Amount) bool { return amount.Value > 0 })
	if !holdsRoom && d.written(&b.Requests) && d.sound(&b.Requests) {
		d.errorAt(d.at(&b.Requests), "a seat that requests nothing keeps nothing warm").fix("write what one pod needs, such as {cpu: 1, memory: 4Gi}")
	}
	if _, named := b.Requests.Lookup(resources.Pods); named {
		d.errorAt(d.at(&b.Requests), "a pod cannot request pods").fix("set the number of seats with replicas")
	}
	for i := range b.Schedule {
		if b.Schedule[i].Lead == nil {
			b.Schedule[i].Lead = b.Lead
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
		if buffer.Pool != "" && len(pools) > 0 && d.sound(&buffer.Pool) && !slices.Contains(declared, buffer.Pool) {
			d.warnAt(d.at(&buffer.Pool), "pool %s is not declared here", Quote(buffer.Pool)).fix("check its name, unless it is a discovered pool")
		}
	}
}

func (w *Window) check(d *decoder) {
	if d.written(&w.Seats) == d.written(&w.Replicas) && d.sound(w) {
		d.errorAt(d.at(w), "a window needs exactly one of seats and replicas").fix("seats count down as people arrive, and replicas are refilled")
	}
	zone, err := time.LoadLocation(w.Timezone)
	// "Local" would differ from one service's machine to another's.
	if err != nil || zone == time.Local {
		d.errorAt(d.at(&w.Timezone), "unknown time zone %s", Quote(w.Timezone)).fix("write an IANA name, such as Europe/Berlin")
		zone = time.UTC
	}
	if w.Cron != "" {
		w.schedule = d.parseCron(&w.Cron, zone)
	}
}

func (d *decoder) parseCron(text *string, zone *time.Location) cron.Schedule {
	const fix = `write minute, hour, day of month, month and day of week (0-6 or SUN-SAT), such as "0 9 * * MON-FRI"`
	if strings.Contains(*text, "TZ=") {
		d.errorAt(d.at(text), "cron cannot name a time zone").fix("use the key timezone")
		return nil
	}
	parsed, err := cron.ParseStandard(strings.TrimSpace(*text))
	// "@every" parses, but to an interval with no fixed start.
	schedule, ok := parsed.(*cron.SpecSchedule)
	if err != nil || !ok {
		d.errorAt(d.at(text), "cron cannot be %s", Quote(*text)).fix(fix)
		return nil
	}
	// Any date that exists comes within the five years that Next searches.
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		d.errorAt(d.at(text), "cron %s never comes", Quote(*text)).fix("check the day and the month")
	}
	schedule.Location = zone
	return schedule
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
	case !d.sound(t):
	case t.Key == "" && !exists:
		d.errorAt(d.at(t), "a toleration without a key needs operator Exists").fix("add the key or the operator")
	case exists && t.Value != "":
		d.errorAt(d.at(&t.Value), "operator Exists takes no value").fix("remove the value, or use Equal")
	case t.Seconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		d.errorAt(d.at(&t.Seconds), "tolerationSeconds needs effect NoExecute").fix("remove it, or set the effect")
	}
}

func (t *toleration) kubernetes() corev1.Toleration {
	return corev1.Toleration{Key: t.Key, Operator: t.Operator, Value: t.Value, Effect: t.Effect, TolerationSeconds: t.Seconds}
}
