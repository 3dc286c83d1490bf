package config

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

const (
	gzipSuffix = ".gz"
	// These bound the keys that are neither file. The bytes are as many as a ConfigMap holds uncompressed.
	maxStrays, maxStrayBytes = 256, 1 << 20
)

// files is the text of both files. Either may be empty.
type files struct{ queues, settings []byte }

// contents holds every key of a ConfigMap.
type contents map[string][]byte

func contentsOf(configMap *corev1.ConfigMap) contents {
	all := make(contents, len(configMap.Data)+len(configMap.BinaryData))
	for key, text := range configMap.Data {
		all[key] = []byte(text)
	}
	maps.Copy(all, configMap.BinaryData)
	return all
}

func (c contents) read(key string) ([]byte, error) {
	if content, present := c[key]; present {
		return content, nil
	}
	return nil, fs.ErrNotExist
}

// filesOf takes the two files out of a ConfigMap. Each may be text, binary (where kubectl
// puts UTF-16) or, with ".gz" after its name, compressed. If a problem is an error, the files
// are incomplete and the configuration must be refused.
func filesOf(configMap *corev1.ConfigMap) (files, yamlfile.Problems) {
	contents := contentsOf(configMap)
	var problems yamlfile.Problems
	found := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(contents)) {
		r := yamlfile.Report{File: key}
		name, compressed := strings.CutSuffix(key, gzipSuffix)
		switch _, repeated := found[name]; {
		case name != QueuesFile && name != SettingsFile:
		case repeated:
			r.ErrorAt(yamlfile.Position{}, "the ConfigMap also has %s", name).Advise("keep one of the two")
		case compressed:
			found[name] = decompress(&r, contents[key])
		default:
			found[name] = contents[key]
		}
		problems = append(problems, r.Problems()...)
	}
	return files{found[QueuesFile], found[SettingsFile]}, problems
}

// checkStrays looks inside the other keys only while a file is missing, which one of them may be meant as.
// Without a valid configuration to say which keys are calendars, their names do.
func checkStrays(contents contents, text files, valid *Config, how reading) (problems yamlfile.Problems) {
	found := map[string][]byte{QueuesFile: text.queues, SettingsFile: text.settings}
	var calendars []CalendarUse
	if valid != nil {
		calendars = valid.Settings.Calendars()
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(contents)), func(key string) bool {
		name := strings.TrimSuffix(key, gzipSuffix)
		return name == QueuesFile || name == SettingsFile || valid == nil && strings.HasSuffix(name, ".ics") ||
			slices.ContainsFunc(calendars, func(use CalendarUse) bool { return string(use.Source) == key || string(use.Source) == name })
	})
	if len(keys) == 0 {
		return nil
	}
	missing := slices.DeleteFunc([]string{QueuesFile, SettingsFile}, func(file string) bool { return len(topKeys(found[file])) > 0 })
	unread := maxStrayBytes
	for i, key := range keys {
		r := yamlfile.Report{File: key, Lenient: how}
		if i == maxStrays {
			r.MistakeAt(yamlfile.Position{}, "the ConfigMap has more than %d keys that are not read", maxStrays).Advise("move them to another")
			return append(problems, r.Problems()...)
		}
		name, compressed := strings.CutSuffix(strings.ToLower(key), gzipSuffix)
		var content []byte
		if len(missing) > 0 && unread >= 0 {
			content = contents[key]
			if compressed {
				content = decompress(new(yamlfile.Report), content)
			}
			unread -= len(content)
			if unread < 0 {
				r.MistakeAt(yamlfile.Position{}, "the keys that are not read hold more than %d MiB, so %s may be among them", maxStrayBytes>>20, missing[0]).
					Advise("move them to another ConfigMap")
				content = nil
			}
		}
		checkStray(&r, name, topKeys(content), missing)
		problems = append(problems, r.Problems()...)
	}
	return problems
}

// checkStray tells a misnamed file from a key that has another use, such as a backup.
func checkStray(r *yamlfile.Report, name string, inside, missing []string) {
	for _, file := range []string{QueuesFile, SettingsFile} {
		stem := strings.TrimSuffix(file, ".yaml")
		misspelt := wording.Resembles(name, file) || wording.Resembles(name, stem) || wording.Resembles(name, stem+".json")
		if misspelt && !strings.HasSuffix(name, ".ics") || slices.Contains(missing, file) && looksLike(inside, file) {
			r.MistakeAt(yamlfile.Position{}, "this key of the ConfigMap is not read, and seems to be meant as %s", file).Advise("name it %s, or remove it", file)
			return
		}
	}
	r.WarnAt(yamlfile.Position{}, "this key of the ConfigMap is not read").Advise("only %s and %s are, and the calendars that a buffer names", QueuesFile, SettingsFile)
}

func looksLike(keys []string, file string) bool {
	own := []string{"partitions"}
	if file == SettingsFile {
		own = yamlfile.KeysOf[Settings]()
	}
	return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(own, key) })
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

// decompress returns what it has read even if it reports an error.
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
	}
	return content
}
