package watcher

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/kube"
	"github.com/tidemark-dev/tidemark/libs/service"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// configInForce is what the heartbeat waits for besides the feeds.
const configInForce = "configuration"

func configSource(env environment) source {
	return sourceOf(env.kube.CoreV1().ConfigMaps(env.namespace), "metadata.name="+config.ConfigMapName)
}

// configuration is the sink of the ConfigMap. An absent ConfigMap is a valid, empty one, and is
// saved like any other, so that a restart never changes what is in force.
type configuration struct {
	stream    stream
	log       *slog.Logger
	invalid   prometheus.Gauge
	heartbeat *heartbeat
	lastGood  *lastGood
	events    *kube.Events

	// judged is the last ConfigMap looked at, valid or not.
	judged *corev1.ConfigMap
	// version names the configuration in force, if there is one yet.
	version   string
	published service.Digest
}

func newConfiguration(env environment, beat *heartbeat, lastGood *lastGood, events *kube.Events) *configuration {
	beat.expect(configInForce)
	return &configuration{
		stream: env.stream, log: env.log, invalid: env.metrics.configInvalid,
		heartbeat: beat, lastGood: lastGood, events: events,
	}
}

func (c *configuration) replace(ctx context.Context, from source) (string, error) {
	current := &corev1.ConfigMap{}
	version, err := from.list(ctx, func(page []object) error {
		for _, o := range page {
			if o.GetName() == config.ConfigMapName {
				current = o.(*corev1.ConfigMap)
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	if c.judge(current); c.version == "" {
		err = c.restore(ctx)
	}
	return version, err
}

func (c *configuration) put(o object, _ bool) { c.judge(o.(*corev1.ConfigMap)) }

func (c *configuration) remove(object) { c.judge(&corev1.ConfigMap{}) }

func (c *configuration) judge(configMap *corev1.ConfigMap) {
	if c.judged != nil && c.judged.UID == configMap.UID && sameContent(c.judged, configMap) {
		return
	}
	c.judged = configMap
	record, problems := readConfig(configMap)
	if errs := problems.Errors(); len(errs) > 0 {
		c.refuse(configMap, errs)
		return
	}
	c.invalid.Set(0)
	c.enact(record, problems.Warnings())
	c.lastGood.save(configMap)
}

func (c *configuration) refuse(configMap *corev1.ConfigMap, errs config.Problems) {
	c.invalid.Set(1)
	for _, problem := range errs {
		c.log.Error("the ConfigMap " + config.ConfigMapName + " is refused: " + problem.String())
	}
	c.events.Record(kube.Event{
		Object: corev1.ObjectReference{
			APIVersion: "v1", Kind: "ConfigMap", Namespace: configMap.Namespace, Name: configMap.Name, UID: configMap.UID,
		},
		Warning: true, Reason: "InvalidConfiguration",
		Message: "Refused; nothing has changed. " + errs.String(),
	})
}

// restore falls back on the last good configuration. It fails only if trying again could help.
// Without one the view stays unsynced, since no configuration would mean no quotas.
func (c *configuration) restore(ctx context.Context) error {
	saved, err := c.lastGood.load(ctx)
	if err == nil {
		record, problems := readConfig(saved)
		if errs := problems.Errors(); len(errs) > 0 {
			err = fmt.Errorf("%w: the one in %s is invalid too: %s", errNoLastGood, config.LastGoodName, errs[0])
		} else {
			c.log.Warn("using the last good configuration, from the ConfigMap " + config.LastGoodName)
			c.enact(record, problems.Warnings())
		}
	}
	if !errors.Is(err, errNoLastGood) {
		return err
	}
	c.log.Error("nothing is scheduled until the ConfigMap " + config.ConfigMapName + " is corrected or deleted, as " + err.Error())
	return nil
}

func (c *configuration) enact(record *state.Config, warnings config.Problems) {
	for _, problem := range warnings {
		c.log.Warn(problem.String(), "version", record.Version)
	}
	data, _ := service.Encode(record) // Text and bytes always encode.
	if digest := data.Digest(); digest != c.published {
		c.published = digest
		c.stream.Publish(state.Record{Kind: state.KindConfig, Key: state.Only, Value: data})
	}
	c.version = record.Version
	c.log.Info("configuration in force", "version", record.Version)
	c.heartbeat.up(configInForce)
}

// readConfig's record is of use only if no problem is an error.
func readConfig(configMap *corev1.ConfigMap) (*state.Config, config.Problems) {
	queues, settings, problems := config.FromConfigMap(configMap.Data, configMap.BinaryData)
	if len(problems.Errors()) == 0 {
		_, parsed := config.Parse(queues, settings)
		problems = append(problems, parsed...)
	}
	return &state.Config{Version: config.Digest(queues, settings), Queues: queues, Settings: settings}, problems
}
