package pools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark-dev/tidemark/libs/config"
)

// HistoryName is the ConfigMap, in Tidemark's namespace, that keeps the measured boot times.
const HistoryName = "tidemark-pools"

// MaxBoot is the longest wait that is taken for a boot, and not for an outage.
const MaxBoot = time.Hour

const (
	historyFormat = "1"
	historyKey    = "boots.json"
	// These keep the history recent, and far below the size of a ConfigMap.
	maxBoots        = 20
	maxHistoryPools = 250
)

// Boot is one measurement of the time from a mark to a usable node.
type Boot struct {
	// At is when the node became usable.
	At      time.Time `json:"at"`
	Seconds float64   `json:"seconds"`
}

// History holds each pool's recent boots, oldest first. It is never changed in place.
type History map[string][]Boot

// ReadHistory reads the ConfigMap HistoryName.
func ReadHistory(configMap *corev1.ConfigMap) (History, error) {
	if err := config.CheckFormat(configMap, historyFormat); err != nil {
		return nil, err
	}
	var stored History
	if err := json.Unmarshal([]byte(cmp.Or(configMap.Data[historyKey], "{}")), &stored); err != nil {
		return nil, fmt.Errorf("%s in the ConfigMap %s cannot be read: %w", historyKey, HistoryName, err)
	}
	return History{}.Merge(stored), nil
}

// WriteTo puts the history into a ConfigMap.
func (h History) WriteTo(configMap *corev1.ConfigMap) error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, config.FormatAnnotation, historyFormat)
	configMap.Data = map[string]string{historyKey: string(data)}
	return nil
}

// Merge returns the most recent boots of both histories. A boot that is in both counts once.
func (h History) Merge(other History) History {
	merged := History{}
	maps.Copy(merged, h)
	for pool, added := range other {
		boots := slices.DeleteFunc(slices.Concat(h[pool], added), func(b Boot) bool { return b.Seconds <= 0 || b.Seconds > MaxBoot.Seconds() })
		slices.SortFunc(boots, compareBoots)
		boots = slices.CompactFunc(boots, func(a, b Boot) bool { return compareBoots(a, b) == 0 })
		if len(boots) > 0 {
			merged[pool] = boots[max(0, len(boots)-maxBoots):]
		}
	}
	if extra := len(merged) - maxHistoryPools; extra > 0 {
		last := func(pool string) time.Time { return merged[pool][len(merged[pool])-1].At }
		byAge := slices.SortedFunc(maps.Keys(merged), func(a, b string) int { return cmp.Or(last(a).Compare(last(b)), cmp.Compare(a, b)) })
		for _, pool := range byAge[:extra] {
			delete(merged, pool)
		}
	}
	return merged
}

func compareBoots(a, b Boot) int {
	return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Seconds, b.Seconds))
}

// BootTime returns the median and the 90th percentile of a pool's recent boots, by nearest rank.
func (h History) BootTime(pool string) (median, p90 time.Duration, known bool) {
	if len(h[pool]) == 0 {
		return 0, 0, false
	}
	boots := slices.SortedFunc(slices.Values(h[pool]), func(a, b Boot) int { return cmp.Compare(a.Seconds, b.Seconds) })
	percentile := func(p int) time.Duration {
		return time.Duration(boots[(len(boots)*p+99)/100-1].Seconds * float64(time.Second)).Round(time.Millisecond)
	}
	return percentile(50), percentile(90), true
}
