package forecast

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
)

const (
	// ConfigMapName is the ConfigMap, in Tidemark's namespace, that keeps the histories.
	ConfigMapName = "tidemark-forecast"
	// MaxBuffers is how many histories are sure to fit it.
	MaxBuffers = 50

	format = "1"
)

// Histories holds a history for each buffer's name.
type Histories map[string]History

// Read reads the ConfigMap. Under each buffer's name it has unsigned varints: the number of the
// first slot, then the cells. A history that cannot be read does not keep the others from being.
func Read(configMap *corev1.ConfigMap) (Histories, error) {
	if err := config.CheckFormat(configMap, format); err != nil {
		return nil, err
	}
	histories := Histories{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(configMap.BinaryData)) {
		if history, whole := decode(configMap.BinaryData[name]); whole {
			histories[name] = history
		} else {
			problems = append(problems, fmt.Errorf("%s in the ConfigMap %s is no history of arrivals", name, ConfigMapName))
		}
	}
	return histories, errors.Join(problems...)
}

func decode(data []byte) (h History, whole bool) {
	first, size := binary.Uvarint(data)
	if size <= 0 || first > math.MaxInt32 {
		return h, false
	}
	for h.first, data = int64(first), data[size:]; len(data) > 0; data = data[size:] {
		var cell uint64
		cell, size = binary.Uvarint(data)
		if size <= 0 || cell > maxCell || len(h.cells) == maxSlots {
			return h, false
		}
		h.cells = append(h.cells, uint16(cell))
	}
	return h, true
}

// WriteTo puts the histories into a ConfigMap.
func (all Histories) WriteTo(configMap *corev1.ConfigMap) error {
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, config.FormatAnnotation, format)
	configMap.BinaryData = map[string][]byte{}
	for name, history := range all {
		data := binary.AppendUvarint(nil, uint64(history.first))
		for _, cell := range history.cells {
			data = binary.AppendUvarint(data, uint64(cell))
		}
		configMap.BinaryData[name] = data
	}
	return nil
}

// Merge returns all that either has seen, and shares no memory with them. Past MaxBuffers it
// drops those of batches, and then those that ended longest ago, which are those of removed buffers.
func (all Histories) Merge(other Histories) Histories {
	merged := Histories{}
	for _, histories := range []Histories{all, other} {
		for name, history := range histories {
			merged[name] = merged[name].merged(history)
		}
	}
	newestFirst := slices.SortedFunc(maps.Keys(merged), func(a, b string) int {
		return cmp.Or(cmp.Compare(lastIfBatched(a), lastIfBatched(b)), cmp.Compare(new(merged[b]).end(), new(merged[a]).end()), cmp.Compare(a, b))
	})
	for _, name := range newestFirst[min(len(merged), MaxBuffers):] {
		delete(merged, name)
	}
	return merged
}
