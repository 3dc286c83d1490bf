package config

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// LastGoodFormat is the format version of the last good ConfigMap, which has the keys of the one it copies.
const LastGoodFormat = "1"

// What an operator writes to have no limits, or every default, on purpose.
const (
	UnlimitedQueues = `partitions: [{name: default, placementrules: [{name: tag, value: namespace, create: true}], queues: [{name: root, submitacl: "*"}]}]`
	DefaultSettings = "formatVersion: 1"
)

// Verdict says which configuration is in force.
type Verdict struct {
	// Config is the ConfigMap's or, if that is refused, the last good one. It is nil if neither can be
	// used, and NoLastGood then says why.
	Config     *Config
	NoLastGood error
	// Queues and Settings are the text of Config.
	Queues, Settings []byte
	// Problems are those of the ConfigMap.
	Problems yamlfile.Problems
}

// Refused reports whether the ConfigMap is not what is in force.
func (v Verdict) Refused() bool { return len(v.Problems.Errors()) > 0 }

// Judge decides between the ConfigMap and the last good one. Either is nil if it does not exist.
// A file that goes missing is taken for an accident, so it lifts nothing.
func Judge(current, lastGood *corev1.ConfigMap) Verdict { return judge(current, lastGood, time.Time{}) }

// judge also warns of what has expired, unless the time is zero.
func judge(current, lastGood *corev1.ConfigMap, now time.Time) Verdict {
	config, text, problems := open(current, strict, now)
	saved, savedText, err := openLastGood(lastGood)
	if config != nil && lastGood != nil {
		problems = append(problems, missingFiles(config, saved, savedText, current == nil)...)
	}
	if len(problems.Errors()) == 0 {
		return Verdict{Config: config, Queues: text.queues, Settings: text.settings, Problems: problems}
	}
	if err != nil {
		return Verdict{NoLastGood: err, Problems: problems}
	}
	return Verdict{Config: saved, Queues: savedText.queues, Settings: savedText.settings, Problems: problems}
}

// Complete reports whether both files say something, so that no last good configuration could outrank it.
func (c *Config) Complete() bool { return c.hasQueues && c.hasSettings }

func open(configMap *corev1.ConfigMap, how reading, now time.Time) (*Config, files, yamlfile.Problems) {
	if configMap == nil {
		configMap = new(corev1.ConfigMap)
	}
	text, problems := filesOf(configMap)
	if len(problems.Errors()) > 0 {
		return nil, text, problems
	}
	contents := contentsOf(configMap)
	config, more := parse(text.queues, text.settings, how, surroundings{now: now, beside: contents.read})
	if problems = append(problems, checkStrays(contents, text, config, how)...); len(problems.Errors()) > 0 {
		return nil, text, problems
	}
	return config, text, append(problems, more...)
}

func openLastGood(lastGood *corev1.ConfigMap) (*Config, files, error) {
	if lastGood == nil {
		return nil, files{}, errors.New("none was ever saved")
	}
	config, text, problems := open(lastGood, lenient, time.Time{})
	if err := CheckFormat(lastGood, LastGoodFormat); err != nil {
		return nil, text, err
	}
	if config == nil {
		return nil, text, fmt.Errorf("the one in %s is invalid too: %s", LastGoodName, problems.Errors()[0])
	}
	return config, text, nil
}

// missingFiles finds the files that the last good configuration relies on and the new one lacks.
func missingFiles(next, saved *Config, savedText files, deleted bool) (problems yamlfile.Problems) {
	// One that cannot be read may have held anything.
	hadSettings := len(savedText.settings) > 0
	hadQueues := len(savedText.queues) > 0 || !hadSettings
	if saved != nil {
		defaults, _ := Parse(nil, nil) // no configuration is a valid one
		hadQueues, hadSettings = !reflect.DeepEqual(saved.Partition, defaults.Partition), !reflect.DeepEqual(saved.Settings, defaults.Settings)
	}
	cause := "the file is missing or empty"
	if deleted {
		cause = "the ConfigMap " + ConfigMapName + " does not exist"
	}
	if hadQueues && !next.hasQueues {
		problems = append(problems, yamlfile.Problem{
			File: QueuesFile, Severity: yamlfile.Error, Message: cause + ", which would lift every quota",
			Fix: "put it back or, to have no limits on purpose, let the file say: " + UnlimitedQueues,
		})
	}
	if hadSettings && !next.hasSettings {
		problems = append(problems, yamlfile.Problem{
			File: SettingsFile, Severity: yamlfile.Error, Message: cause + ", which would undo every setting",
			Fix: "put it back or, to have the defaults on purpose, let the file say: " + DefaultSettings,
		})
	}
	return problems
}
