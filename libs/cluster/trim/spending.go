package trim

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/config"
)

// Spending reads the ConfigMap cluster.SpendingName. It returns nil for one that cannot be read, which is then written again.
func Spending(configMap *corev1.ConfigMap) *cluster.Spending {
	var spending cluster.Spending
	text, err := gzip.NewReader(bytes.NewReader(configMap.BinaryData[cluster.SpendingKey]))
	if err != nil || config.CheckFormat(configMap, cluster.SpendingFormat) != nil ||
		json.NewDecoder(io.LimitReader(text, cluster.MaxSpendingBytes)).Decode(&spending) != nil {
		return nil
	}
	return &spending
}
