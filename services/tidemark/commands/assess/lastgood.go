package assess

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/tidemark-dev/tidemark/libs/config"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// readLastGood reads a ConfigMap from its manifest, or from a directory at which it is mounted.
// It returns nil for an empty manifest, which is what kubectl prints for one that is not found.
func readLastGood(path string) (*corev1.ConfigMap, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return readMounted(path)
	}
	content, err := readUpTo(path, config.MaxManifestBytes)
	if err != nil {
		return nil, err
	}
	r := yamlfile.Report{File: path}
	text, _ := config.ReadManifest(&r, content)
	if r.Failed() {
		return nil, fmt.Errorf("%s is not the manifest of a ConfigMap: %s", path, r.Problems().Errors()[0])
	}
	var saved *corev1.ConfigMap
	if err := yaml.Unmarshal(text, &saved); err != nil || saved != nil && saved.Kind != string(config.Manifest) {
		return nil, fmt.Errorf("%s is not the manifest of a ConfigMap", path)
	}
	return saved, nil
}

func readMounted(directory string) (*corev1.ConfigMap, error) {
	saved := &corev1.ConfigMap{BinaryData: map[string][]byte{}}
	for _, key := range []string{config.QueuesFile, config.SettingsFile, config.QueuesFile + ".gz", config.SettingsFile + ".gz"} {
		switch content, err := readUpTo(filepath.Join(directory, key), config.MaxManifestBytes); {
		case err == nil:
			saved.BinaryData[key] = content
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return saved, nil
}
