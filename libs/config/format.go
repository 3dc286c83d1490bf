package config

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// FormatAnnotation holds the format version of each ConfigMap that Tidemark writes for itself.
const FormatAnnotation = "tidemark.dev/format-version"

// ErrFormat means that another release wrote a ConfigMap, which must then be left as it is.
var ErrFormat = errors.New("this release cannot read it")

// CheckFormat accepts a ConfigMap of the version, or one that is yet to be written.
func CheckFormat(configMap *corev1.ConfigMap, version string) error {
	if found := configMap.Annotations[FormatAnnotation]; found != version && found != "" {
		return fmt.Errorf("the ConfigMap %s has format version %.20q and not %s: %w", configMap.Name, found, version, ErrFormat)
	}
	return nil
}
