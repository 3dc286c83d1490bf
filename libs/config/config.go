// Package config reads and validates queues.yaml and tidemark.yaml.
//
// A key is declared once, as a tagged struct field (see yamlfile.Field). Decoding, defaults, the
// suggestions for unknown keys and the JSON Schemas all follow from that declaration.
package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Where the configuration lives.
const (
	ConfigMapName = "tidemark-config"
	// LastGoodName is the watcher's copy of the last valid one.
	LastGoodName = "tidemark-last-good-config"
	QueuesFile   = "queues.yaml"
	SettingsFile = "tidemark.yaml"
)

// MaxBytes bounds both files together: they travel, in base64, in one NATS message of 1 MiB.
const MaxBytes = 640 << 10

// Config is a valid configuration. It is never changed once built, so it may be shared.
type Config struct {
	Partition Partition
	Settings  Settings
	// Calendars holds, by their keys, those that came with the two files. Parse and ParseEdit see none.
	Calendars map[string]CalendarFile

	// These are false for a file that is absent or says nothing.
	hasQueues, hasSettings bool
	limited                map[string]bool
}

// Limits reports whether any maximum, guarantee or child template in queues.yaml names a resource.
// A namespace's annotations may name others.
func (c *Config) Limits(resource string) bool { return c.limited[resource] }

// Limited returns, in order, the resources of which Limits is true.
func (c *Config) Limited() []string { return slices.Sorted(maps.Keys(c.limited)) }

// reading says whether a mistake is only a warning.
type reading = bool

const strict, lenient reading = false, true

// Parse reads a configuration that was accepted before, perhaps by an earlier release. It is like
// ParseEdit, but a mistake that leaves the rest usable is only a warning.
func Parse(queues, settings []byte) (*Config, yamlfile.Problems) {
	return parse(queues, settings, lenient, surroundings{})
}

// withByteOrderMark opens what format 1 could store and an edit cannot: UTF-16 that does not say so.
func withByteOrderMark(stored []byte) []byte {
	switch bytes.IndexByte(stored, 0) {
	case 0:
		return append([]byte("\xfe\xff"), stored...)
	case 1:
		return append([]byte("\xff\xfe"), stored...)
	default:
		return stored
	}
}

// ParseEdit validates both files, either of which may be empty. It returns every problem that
// it finds, and a nil Config if any of them is an error.
func ParseEdit(queues, settings []byte) (*Config, yamlfile.Problems) {
	return parse(queues, settings, strict, surroundings{})
}

// surroundings is what is known besides the two files. Any of it may be zero.
type surroundings struct {
	now      time.Time
	beside   Beside
	ifAbsent yamlfile.Severity
}

func parse(queues, settings []byte, how reading, around surroundings) (*Config, yamlfile.Problems) {
	if size := len(queues) + len(settings); size > MaxBytes {
		larger := yamlfile.Report{File: QueuesFile}
		if len(settings) > len(queues) {
			larger.File = SettingsFile
		}
		larger.ErrorAt(yamlfile.Position{}, "the configuration is larger than %d KiB", MaxBytes>>10).
			Advise("shorten it: the limit is for both files together, and YAML anchors can share what repeats")
		return nil, larger.Problems()
	}

	if how == lenient {
		queues, settings = withByteOrderMark(queues), withByteOrderMark(settings)
	}
	var config Config
	var spec QueuesSpec
	queuesDecoder := yamlfile.Decode(Schema, yamlfile.Report{File: QueuesFile, Lenient: how}, queues, &spec)
	config.Partition = spec.resolve()
	settingsDecoder := yamlfile.Decode(Schema, yamlfile.Report{File: SettingsFile, Lenient: how}, settings, &config.Settings)
	config.hasQueues, config.hasSettings = spec.inUse() != nil, settingsDecoder.Written(&config.Settings)
	// Without queues.yaml, tidemark.yaml may be being checked on its own.
	if config.hasQueues && !queuesDecoder.Failed() {
		config.Settings.checkQueues(&decoder{settingsDecoder}, &config.Partition)
	}

	if config.hasQueues && !queuesDecoder.Failed() && !settingsDecoder.Failed() {
		root := spec.inUse().root
		config.limited = map[string]bool{}
		root.eachQuota(func(amounts *quota) {
			for name := range kubernetesNames(*amounts) {
				config.limited[name] = true
			}
		})
		// Without tidemark.yaml, queues.yaml may be being checked on its own.
		if config.hasSettings {
			checkFlavorNames(&decoder{queuesDecoder}, root, config.Settings.Flavors)
		}
	}

	var inCalendars yamlfile.Problems
	config.Calendars, inCalendars = config.Settings.ReadCalendars(settingsDecoder, around.beside, around.ifAbsent)
	if !around.now.IsZero() && !settingsDecoder.Failed() {
		config.checkExpiry(&decoder{settingsDecoder}, around.now)
	}

	problems := slices.Concat(queuesDecoder.Problems(), hideURLs(settingsDecoder.Problems()), inCalendars)
	if queuesDecoder.Failed() || settingsDecoder.Failed() {
		return nil, problems
	}
	return &config, problems
}

// Digest names the content of both files in twelve hexadecimal digits.
func Digest(queues, settings []byte) string {
	hash := sha256.New()
	hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(queues))))
	hash.Write(queues)
	hash.Write(settings)
	return hex.EncodeToString(hash.Sum(nil)[:6])
}
