package watcher

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/bus"
	"github.com/tidemark-dev/tidemark/libs/calendarfeed"
	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/queueobjects"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// configInForce is what the heartbeat waits for besides the feeds.
const configInForce = "configuration"

// configuration is the sink of the ConfigMap, of its last good copy, and of the other ConfigMaps in Tidemark's namespace.
type configuration struct {
	namespace string
	log       *slog.Logger
	invalid   prometheus.Gauge
	heartbeat *heartbeat
	lastGood  *lastGood
	calendars *calendars
	queues    *queueObjects
	migration *migration
	problems  *problems
	events    *kube.Events

	// current and saved are the ConfigMap and its copy, or nil where there is none.
	current, saved *corev1.ConfigMap
	// inForce is what this term has published, and inherited what an earlier one did. Either may be nil.
	inForce, inherited *corev1.ConfigMap
}

func newConfiguration(env environment, beat *heartbeat, lastGood *lastGood, calendars *calendars, queues *queueObjects, migration *migration, events *kube.Events) *configuration {
	beat.expect(configInForce)
	return &configuration{
		namespace: env.namespace, log: env.log, invalid: env.metrics.configInvalid,
		heartbeat: beat, lastGood: lastGood, calendars: calendars, queues: queues, migration: migration, problems: queues.problems, events: events,
	}
}

// noteConfig turns an inherited configuration back into a ConfigMap, in case the last good copy is gone.
func noteConfig(data bus.Encoded) any {
	var text state.Config
	if json.Unmarshal(data, &text) != nil {
		return nil
	}
	return &corev1.ConfigMap{BinaryData: map[string][]byte{config.QueuesFile: text.Queues, config.SettingsFile: text.Settings}}
}

func (c *configuration) replace(ctx context.Context, from source) (string, error) {
	var current, saved, copies, queues *corev1.ConfigMap
	c.migration.forgetAll()
	version, err := from.list(ctx, func(page []object) error {
		for _, o := range page {
			switch o.GetName() {
			case config.ConfigMapName:
				current = o.(*corev1.ConfigMap)
			case config.LastGoodName:
				saved = o.(*corev1.ConfigMap)
			case calendarfeed.CopiesName:
				copies = o.(*corev1.ConfigMap)
			case queueobjects.LastGoodName:
				queues = o.(*corev1.ConfigMap)
			default:
				c.migration.see(o.GetName(), o.(*corev1.ConfigMap))
			}
		}
		return nil
	})
	if err == nil {
		c.calendars.seeStored(copies)
		c.queues.seeStored(queues)
		c.take(current, saved)
	}
	return version, err
}

func (c *configuration) put(o object, _ bool) { c.change(o.GetName(), o.(*corev1.ConfigMap)) }

func (c *configuration) remove(o object) { c.change(o.GetName(), nil) }

func (c *configuration) change(name string, to *corev1.ConfigMap) {
	switch name {
	case config.ConfigMapName:
		c.take(to, c.saved)
	case config.LastGoodName:
		c.take(c.current, to)
	case calendarfeed.CopiesName:
		c.calendars.seeStored(to)
	case queueobjects.LastGoodName:
		c.queues.seeStored(to)
	default:
		c.migration.see(name, to)
	}
}

func (c *configuration) take(current, saved *corev1.ConfigMap) {
	edited := (current == nil) != (c.current == nil) || current != nil && (current.UID != c.current.UID || !sameContent(current, c.current))
	c.current, c.saved = current, saved
	if edited || c.inForce == nil {
		c.judge()
	}
	if c.inForce != nil && !c.lastGood.isCopy(saved, c.inForce) {
		c.lastGood.save(c.inForce)
	}
}

func (c *configuration) judge() {
	previous := cmp.Or(c.inForce, c.saved, c.inherited)
	verdict := config.Judge(c.current, previous)
	c.problems.setVerdict(verdict)
	if !verdict.Refused() {
		c.invalid.Set(0)
		c.putInForce(cmp.Or(c.current, new(corev1.ConfigMap)), verdict)
		return
	}
	c.refuse(verdict.Problems.Errors())
	switch {
	case verdict.Config == nil:
		// The view stays unsynced, since no configuration would mean no quotas.
		c.log.Error("nothing is scheduled until the ConfigMap " + config.ConfigMapName +
			" is corrected, as there is no last good configuration to use: " + verdict.NoLastGood.Error())
	case c.inForce == nil:
		c.log.Warn("using the last good configuration")
		c.putInForce(previous, verdict)
	}
}

func (c *configuration) refuse(errs yamlfile.Problems) {
	c.invalid.Set(1)
	for _, problem := range errs {
		c.log.Error("the ConfigMap " + config.ConfigMapName + " is refused: " + problem.String())
	}
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: c.namespace, Name: config.ConfigMapName}
	if c.current != nil {
		about.UID = c.current.UID
	}
	c.events.Record(kube.Event{Object: about, Warning: true, Reason: "InvalidConfiguration", Message: "Refused; nothing has changed. " + errs.String()})
}

func (c *configuration) putInForce(configMap *corev1.ConfigMap, verdict config.Verdict) {
	version := config.Digest(verdict.Queues, verdict.Settings)
	for _, problem := range verdict.Problems.Warnings() {
		c.log.Warn(problem.String(), "version", version)
	}
	c.calendars.configure(verdict.Config, func() { c.queues.setFiles(verdict) })
	c.inForce = &corev1.ConfigMap{Data: configMap.Data, BinaryData: configMap.BinaryData}
	// Even if the copy already has this, a write of an earlier edit may be under way.
	c.lastGood.save(c.inForce)
	c.log.Info("configuration in force", "version", version)
	c.heartbeat.up(configInForce)
}
