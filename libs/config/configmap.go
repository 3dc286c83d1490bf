package config

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

const gzipSuffix = ".gz"

// files is the text of both files. Either may be empty.
type files struct{ queues, settings []byte }

// filesOf takes the two files out of a ConfigMap. Each may be text, binary (where kubectl
// puts UTF-16) or, with ".gz" after its name, compressed. If a problem is an error, the files
// are incomplete and the configuration must be refused.
func filesOf(configMap *corev1.ConfigMap, how reading) (files, Problems) {
	contents := make(map[string][]byte, len(configMap.Data)+len(configMap.BinaryData))
	for key, text := range configMap.Data {
		contents[key] = []byte(text)
	}
	maps.Copy(contents, configMap.BinaryData)

	var problems Problems
	var strays []string
	found := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(contents)) {
		r := report{file: key}
		name, compressed := strings.CutSuffix(key, gzipSuffix)
		switch _, repeated := found[name]; {
		case name != QueuesFile && name != SettingsFile:
			strays = append(strays, key)
		case repeated:
			r.errorAt(position{}, "the ConfigMap also has %s", name).fix("keep one of the two")
		case compressed:
			found[name] = r.decompress(contents[key])
		default:
			found[name] = contents[key]
		}
		problems = append(problems, r.problems()...)
	}
	for _, key := range strays {
		r := report{file: key, reading: how}
		r.checkStray(key, contents[key], found)
		problems = append(problems, r.problems()...)
	}
	return files{found[QueuesFile], found[SettingsFile]}, problems
}

// checkStray tells a misnamed file from a key that has another use, such as a calendar or a backup.
func (r *report) checkStray(key string, content []byte, found map[string][]byte) {
	name, compressed := strings.CutSuffix(strings.ToLower(key), gzipSuffix)
	if compressed {
		content = new(report).decompress(content)
	}
	for _, file := range []string{QueuesFile, SettingsFile} {
		stem := strings.TrimSuffix(file, ".yaml")
		misspelt := Resembles(name, file) || Resembles(name, stem) || Resembles(name, stem+".json")
		if misspelt || len(topKeys(found[file])) == 0 && looksLike(content, file) {
			r.mistakeAt(position{}, "this key of the ConfigMap is not read, and seems to be meant as %s", file).fix("name it %s, or remove it", file)
			return
		}
	}
	r.warnAt(position{}, "this key of the ConfigMap is not read").fix("only %s and %s are", QueuesFile, SettingsFile)
}

func looksLike(content []byte, file string) bool {
	own := []string{"partitions"}
	if file == SettingsFile {
		own = keysOf(fieldsOf(reflect.TypeFor[Settings]()))
	}
	return slices.ContainsFunc(topKeys(content), func(key string) bool { return slices.Contains(own, key) })
}

// topKeys returns nothing for a text that is no YAML mapping.
func topKeys(content []byte) (keys []string) {
	var ignored report
	if document := ignored.readDocument(PlainText(content)); document != nil && document.Kind == yaml.MappingNode {
		for _, pair := range ignored.pairs(document) {
			keys = append(keys, pair.key.Value)
		}
	}
	return keys
}

func (r *report) decompress(compressed []byte) []byte {
	var content []byte
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(reader, MaxBytes+1))
	}
	switch {
	case err != nil:
		r.errorAt(position{}, "it cannot be decompressed (%v)", err).fix("put the output of gzip under binaryData")
	case len(content) > MaxBytes:
		r.errorAt(position{}, "it is larger than %d KiB once decompressed", MaxBytes>>10).fix("shorten it: YAML anchors can share what repeats")
	default:
		return content
	}
	return nil
}
