package calendarfeed

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/state"
)

const (
	// CopiesName is the ConfigMap in which the watcher keeps the last good copy of each feed, and why it fails if it does.
	CopiesName = "tidemark-calendars"
	// CopiesFormat is its format version.
	CopiesFormat = "1"
	// MaxCopiesBytes bounds the copies together, within what a ConfigMap holds.
	MaxCopiesBytes = 1000 << 10

	copySuffix, failureSuffix = ".ics.gz", ".failure.json"
)

// Copies holds feeds by their keys.
type Copies map[string]state.Calendar

// ReadCopies takes nil for a ConfigMap that does not exist.
func ReadCopies(stored *corev1.ConfigMap) (Copies, error) {
	copies := Copies{}
	if stored == nil {
		return copies, nil
	}
	if err := config.CheckFormat(stored, CopiesFormat); err != nil {
		return copies, err
	}
	for name, packed := range stored.BinaryData {
		copies[config.FeedPrefix+strings.TrimSuffix(name, copySuffix)] = state.Calendar{Packed: packed}
	}
	for name, failure := range stored.Data {
		key := config.FeedPrefix + strings.TrimSuffix(name, failureSuffix)
		if value := copies[key]; json.Unmarshal([]byte(failure), &value) == nil {
			copies[key] = value
		}
	}
	return copies, nil
}

// ConfigMap returns the content to store.
func (c Copies) ConfigMap() *corev1.ConfigMap {
	stored := &corev1.ConfigMap{Data: map[string]string{}, BinaryData: map[string][]byte{}}
	for key, value := range c {
		name := strings.TrimPrefix(key, config.FeedPrefix)
		if len(value.Packed) > 0 {
			stored.BinaryData[name+copySuffix] = value.Packed
		}
		if value.Packed = nil; value.Failure != "" {
			failure, _ := json.Marshal(value) // Text and a time always encode.
			stored.Data[name+failureSuffix] = string(failure)
		}
	}
	return stored
}
