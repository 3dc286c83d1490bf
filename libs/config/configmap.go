package config

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

const gzipSuffix = ".gz"

// files is the text of both files. Either may be empty.
type files struct{ queues, settings []byte }

// filesOf takes the two files out of a ConfigMap. Each may be text, binary (where kubectl
// puts UTF-16) or, with ".gz" after its name, compressed. If a problem is an error, the files
// are incomplete and the configuration must be refused.
func filesOf(configMap *corev1.ConfigMap, how reading) (files, yamlfile.Problems) {
	contents := make(map[string][]byte, len(configMap.Data)+len(configMap.BinaryData))
	for key, text := range configMap.Data {
		contents[key] = []byte(text)
	}
	maps.Copy(contents, configMap.BinaryData)

	var problems yamlfile.Problems
	var strays []string
	found := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(contents)) {
		r := yamlfile.Report{File: key}
		name, compressed := strings.CutSuffix(key, gzipSuffix)
		switch _, repeated := found[name]; {
		case name != QueuesFile && name != SettingsFile:
			strays = append(strays, key)
		case repeated:
			r.ErrorAt(yamlfile.Position{}, "the ConfigMap also has %s", name).Advise("keep one of the two")
		case compressed:
			found[name] = decompress(&r, contents[key])
		default:
			found[name] = contents[key]
		}
		problems = append(problems, r.Problems()...)
	}
	for _, key := range strays {
		r := yamlfile.Report{File: key, Lenient: how}
		checkStray(&r, key, contents[key], found)
		problems = append(problems, r.Problems()...)
	}
	return files{found[QueuesFile], found[SettingsFile]}, problems
}

// checkStray tells a misnamed file from a key that has another use, such as a calendar or a backup.
func checkStray(r *yamlfile.Report, key string, content []byte, found map[string][]byte) {
	name, compressed := strings.CutSuffix(strings.ToLower(key), gzipSuffix)
	if compressed {
		content = decompress(new(yamlfile.Report), content)
	}
	for _, file := range []string{QueuesFile, SettingsFile} {
		stem := strings.TrimSuffix(file, ".yaml")
		misspelt := wording.Resembles(name, file) || wording.Resembles(name, stem) || wording.Resembles(name, stem+".json")
		if misspelt || len(topKeys(found[file])) == 0 && looksLike(content, file) {
			r.MistakeAt(yamlfile.Position{}, "this key of the ConfigMap is not read, and seems to be meant as %s", file).Advise("name it %s, or remove it", file)
			return
		}
	}
	r.WarnAt(yamlfile.Position{}, "this key of the ConfigMap is not read").Advise("only %s and %s are", QueuesFile, SettingsFile)
}

func looksLike(content []byte, file string) bool {
	own := []string{"partitions"}
	if file == SettingsFile {
		own = yamlfile.KeysOf[Settings]()
	}
	return slices.ContainsFunc(topKeys(content), func(key string) bool { return slices.Contains(own, key) })
}

// topKeys returns nothing for a text that is no YAML mapping.
func topKeys(content []byte) (keys []string) {
	var ignored yamlfile.Report
	if document := ignored.ReadDocument(plaintext.Of(content)); document != nil && document.Kind == yaml.MappingNode {
		for _, pair := range ignored.Pairs(document) {
			keys = append(keys, pair.Key.Value)
		}
	}
	return keys
}

func decompress(r *yamlfile.Report, compressed []byte) []byte {
	var content []byte
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(reader, MaxBytes+1))
	}
	switch {
	case err != nil:
		r.ErrorAt(yamlfile.Position{}, "it cannot be decompressed (%v)", err).Advise("put the output of gzip under binaryData")
	case len(content) > MaxBytes:
		r.ErrorAt(yamlfile.Position{}, "it is larger than %d KiB once decompressed", MaxBytes>>10).Advise("shorten it: YAML anchors can share what repeats")
	default:
		return content
	}
	return nil
}
