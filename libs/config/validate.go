package config

import (
	"encoding/base64"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

// MaxManifestBytes bounds the input of Validate. It leaves room for the indentation of a
// ConfigMap, and for the copy of it that kubectl keeps in an annotation.
const MaxManifestBytes = 4 << 20

// Format is one of the things that Validate accepts: QueuesFile, SettingsFile or Manifest.
type Format string

// Manifest is the Format of a whole ConfigMap.
const Manifest Format = "ConfigMap"

// Validate checks a queues.yaml, a tidemark.yaml or a ConfigMap, which it tells apart by
// content. The problems carry the given file name.
func Validate(name string, raw []byte) (Format, Problems) { return ValidateAfter(nil, name, raw) }

// ValidateAfter is like Validate, and judges a ConfigMap as the one that follows a last good one.
func ValidateAfter(lastGood *corev1.ConfigMap, name string, raw []byte) (Format, Problems) {
	r := report{file: name}
	if len(raw) > MaxManifestBytes {
		r.errorAt(position{}, "the file is larger than %d MiB", MaxManifestBytes>>20).fix("a configuration may have %d KiB", MaxBytes>>10)
		return "", r.problems()
	}
	text := PlainText(raw)
	document := r.readDocument(text)
	if document == nil {
		if r.errors == 0 {
			r.warnAt(position{}, "the file is empty, so it cannot replace one that is in force")
		}
		return SettingsFile, r.problems()
	}

	var problems Problems
	format := formatOf(document)
	switch format {
	case Manifest:
		return format, r.validateManifest(document, strings.Split(string(text), "\n"), lastGood)
	case QueuesFile:
		_, problems = ParseEdit(raw, nil)
	default:
		_, problems = ParseEdit(nil, raw)
	}
	for i := range problems {
		problems[i].File = name
	}
	return format, problems
}

var manifestKeys = []string{"apiVersion", "kind", "metadata", "data", "binaryData", "immutable"}

// formatOf goes by the first key that belongs to a format, even if misspelt.
func formatOf(document *yaml.Node) Format {
	if document.Kind != yaml.MappingNode {
		return SettingsFile
	}
	queuesKeys := append(keysOf(fieldsOf(reflect.TypeFor[queuesSpec]())), "queues", "placementrules")
	known := slices.Concat(manifestKeys, queuesKeys, keysOf(fieldsOf(reflect.TypeFor[Settings]())))
	for _, pair := range new(report).pairs(document) {
		switch key := Closest(pair.key.Value, known); {
		case slices.Contains(manifestKeys, key):
			return Manifest
		case slices.Contains(queuesKeys, key):
			return QueuesFile
		case key != "":
			return SettingsFile
		}
	}
	return SettingsFile
}

// manifest is a ConfigMap's content, with the entry that each key came from.
type manifest struct {
	data    map[string]string
	binary  map[string][]byte
	entries map[string]pair
}

func (r *report) validateManifest(document *yaml.Node, lines []string, lastGood *corev1.ConfigMap) Problems {
	m := r.readManifest(document)
	inner := Judge(&corev1.ConfigMap{Data: m.data, BinaryData: m.binary}, lastGood).Problems
	problems := r.problems()
	innerLines := map[string][]string{QueuesFile: strings.Split(m.data[QueuesFile], "\n"), SettingsFile: strings.Split(m.data[SettingsFile], "\n")}
	for _, problem := range inner {
		source, present := m.entries[problem.File]
		switch {
		case present && problem.Line == 0:
			problem.Message = Quote(problem.File) + ": " + problem.Message
			problem.File, problem.Line, problem.Column = r.file, source.key.Line, source.key.Column
		case present && moveOutward(&problem, source.value, innerLines[problem.File], lines):
			problem.File = r.file
		default:
			problem.File = r.file + "[" + problem.File + "]"
		}
		problems = append(problems, problem)
	}
	slices.SortStableFunc(problems, func(a, b Problem) int {
		if a.File != b.File {
			return strings.Compare(a.File, b.File)
		}
		return byPosition(a, b)
	})
	return problems
}

// moveOutward turns a position within a literal block (|) into one in the file around it.
// No other style of scalar keeps its lines.
func moveOutward(problem *Problem, block *yaml.Node, inner, outer []string) bool {
	line := block.Line + problem.Line
	if block.Style&yaml.LiteralStyle == 0 || problem.Line > len(inner) || line > len(outer) {
		return false
	}
	indent, same := strings.CutSuffix(outer[line-1], inner[problem.Line-1])
	if same {
		problem.Line, problem.Column = line, problem.Column+len(indent)
	}
	return same
}

func (r *report) readManifest(document *yaml.Node) manifest {
	m := manifest{map[string]string{}, map[string][]byte{}, map[string]pair{}}
	for _, top := range r.pairs(document) {
		switch key := top.key.Value; {
		case !slices.Contains(manifestKeys, key):
			r.errorAt(positionOf(top.key), "unknown key %s in a ConfigMap", Quote(key)).fix("%s", suggest(key, manifestKeys))
		case key == "kind" && top.value.Value != string(Manifest):
			r.errorAt(positionOf(top.value), "kind %s is not a ConfigMap", Quote(top.value.Value)).fix("give the ConfigMap %s alone", ConfigMapName)
			return manifest{}
		case key == "metadata" && top.value.Kind == yaml.MappingNode:
			r.checkManifestName(top.value)
		case (key == "data" || key == "binaryData") && !isNull(top.value):
			r.readManifestData(top, m)
		}
	}
	return m
}

func (r *report) checkManifestName(metadata *yaml.Node) {
	for _, pair := range r.pairs(metadata) {
		if pair.key.Value != "name" || pair.value.Value == ConfigMapName {
			continue
		}
		// A quite different name is another program's ConfigMap, checked before a move.
		say := r.warnAt
		if Resembles(pair.value.Value, ConfigMapName) {
			say = r.errorAt
		}
		say(positionOf(pair.value), "Tidemark does not read a ConfigMap named %s", Quote(pair.value.Value)).fix("name it %s", ConfigMapName)
	}
}

func (r *report) readManifestData(section pair, m manifest) {
	if section.value.Kind != yaml.MappingNode {
		r.errorAt(positionOf(section.value), "%s cannot be %s", section.key.Value, describe(section.value)).fix("write a mapping from file names to their text")
		return
	}
	for _, file := range r.pairs(section.value) {
		name, at := file.key.Value, positionOf(file.key)
		_, repeated := m.entries[name]
		m.entries[name] = file
		switch {
		case repeated:
			r.errorAt(at, "%s is in both data and binaryData", Quote(name)).fix("keep one")
		case isNull(file.value):
		case file.value.Kind != yaml.ScalarNode:
			r.errorAt(at, "%s must be text, not %s", Quote(name), describe(file.value)).fix("write | after the colon")
		case section.key.Value == "data":
			m.data[name] = file.value.Value
		default:
			content, err := base64.StdEncoding.DecodeString(file.value.Value)
			if err != nil {
				r.errorAt(at, "%s is not base64", Quote(name)).fix("encode it, or move it to data")
				continue
			}
			m.binary[name] = content
		}
	}
}
