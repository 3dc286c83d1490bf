package config

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"slices"
	"strings"
)

const gzipSuffix = ".gz"

// FromConfigMap takes the two files out of a ConfigMap. Each may be text, binary (where kubectl
// puts UTF-16) or, with ".gz" after its name, compressed. If a problem is an error, the files
// are incomplete and the configuration must be refused.
func FromConfigMap(data map[string]string, binaryData map[string][]byte) (queues, settings []byte, problems Problems) {
	contents := make(map[string][]byte, len(data)+len(binaryData))
	for key, text := range data {
		contents[key] = []byte(text)
	}
	maps.Copy(contents, binaryData)

	files := map[string][]byte{}
	for _, key := range slices.Sorted(maps.Keys(contents)) {
		r := report{file: key}
		name, compressed := strings.CutSuffix(key, gzipSuffix)
		switch _, repeated := files[name]; {
		case name != QueuesFile && name != SettingsFile:
			r.warnAt(position{}, "this key of the ConfigMap is not read").fix("%s", suggest(key, []string{QueuesFile, SettingsFile}))
		case repeated:
			r.errorAt(position{}, "the ConfigMap also has %s", name).fix("keep one of the two")
		case compressed:
			files[name] = r.decompress(contents[key])
		default:
			files[name] = contents[key]
		}
		problems = append(problems, r.problems()...)
	}
	return files[QueuesFile], files[SettingsFile], problems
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
