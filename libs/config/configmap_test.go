package config

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func gzipped(t *testing.T, text string) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return compressed.Bytes()
}

func TestFilesAreTakenFromEitherSection(t *testing.T) {
	text, problems := filesOf(&corev1.ConfigMap{BinaryData: map[string][]byte{"queues.yaml.gz": gzipped(t, "q"), "tidemark.yaml": []byte("s")}})
	assert.Equal(t, files{[]byte("q"), []byte("s")}, text)
	assert.Empty(t, problems)

	for text, binary := range map[string]map[string][]byte{
		"also has queues.yaml": {"queues.yaml": nil, "queues.yaml.gz": gzipped(t, "q")},
		"invalid header":       {"queues.yaml.gz": []byte("partitions: []")},
		"unexpected EOF":       {"queues.yaml.gz": gzipped(t, "partitions: []")[:20]},
		"larger than 640 KiB":  {"queues.yaml.gz": gzipped(t, strings.Repeat("#", MaxBytes+1))},
	} {
		_, problems := filesOf(&corev1.ConfigMap{BinaryData: binary})
		assert.Contains(t, problems.Errors().String(), text)
	}
}

func TestValidateTellsFormatsApart(t *testing.T) {
	for text, want := range map[string]Format{
		fixture(t, QueuesFile):   QueuesFile,
		fixture(t, SettingsFile): SettingsFile,
		"partitons: []":          QueuesFile,
		"queues: []":             QueuesFile,
		"data: {}":               Manifest,
		"kind: Pod":              Manifest,
	} {
		format, _ := Validate("file", []byte(text))
		assert.Equal(t, want, format, text)
	}
}

func TestValidatePointsIntoAConfigMap(t *testing.T) {
	const header = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: tidemark-config}\n"
	compressed := base64.StdEncoding.EncodeToString(gzipped(t, "\npartition: []"))
	for manifest, want := range map[string]string{
		header + "data:\n  tidemark.yaml: |\n\n    signal:\n      enabld: true\n": `file:8:7: error: unknown key "enabld"`,
		header + "data:\r\n  tidemark.yaml: |- # note\r\n     signal: 1\r\n":      `file:6:14: error: signal cannot be`,
		header + "data:\n  tidemark.yaml: \"signal:\\n  enabld: true\"\n":         `file[tidemark.yaml]:2:3: error: unknown key`,
		header + "binaryData:\n  queues.yaml.gz: " + compressed:                   `file[queues.yaml]:2:1: error: unknown key "partition"`,
		header + "binaryData:\n  queues.yaml.gz: '???'":                           `file:5:3: error: "queues.yaml.gz" is not base64`,
		header + "data:\n  queues.yml: |\n    partitions: []\n":                   `file:5:3: error: "queues.yml": this key`,
		header + "data:\n  queues.yaml:\n    partitions: []\n":                    `file:5:3: error: "queues.yaml" must be text`,
		header + "date: {}\n": `file:4:1: error: unknown key "date" in a ConfigMap; did you mean "data"?`,
		"kind: ConfigMap\nmetadata: {name: another-programs}\n": `file:2:18: warning: Tidemark does not read`,
		"kind: ConfigMap\nmetadata: {name: tidemark-configs}\n": `file:2:18: error: Tidemark does not read`,
		"kind: Secret\nstringData: {}\n":                        `file:1:7: error: kind "Secret"`,
		strings.Repeat("#", MaxManifestBytes+1):                 `file: error: the file is larger than 4 MiB`,
	} {
		_, problems := Validate("file", []byte(manifest))
		require.Len(t, problems, 1, want)
		assert.Contains(t, problems.String(), want)
	}
}
