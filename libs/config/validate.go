package config

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/wording"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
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
func Validate(name string, raw []byte) (Format, yamlfile.Problems) {
	format, _, problems := Examine(name, raw, Circumstances{})
	return format, problems
}

// Circumstances is what Examine may know besides the file. Any of it may be zero.
type Circumstances struct {
	// LastGood makes a ConfigMap the one that follows it.
	LastGood *corev1.ConfigMap
	// Now brings warnings of what has expired.
	Now time.Time
	// Beside finds the calendars of a tidemark.yaml.
	Beside Beside
}

// Examine is like Validate, and also returns the configuration, or nil if it is invalid or empty.
func Examine(name string, raw []byte, known Circumstances) (Format, *Config, yamlfile.Problems) {
	r := yamlfile.Report{File: name}
	text, document := ReadManifest(&r, raw)
	if document == nil {
		if !r.Failed() {
			r.WarnAt(yamlfile.Position{}, "the file is empty, so it sets no quota and cannot replace one that is in force")
		}
		return SettingsFile, nil, r.Problems()
	}

	var config *Config
	var problems yamlfile.Problems
	format := formatOf(document)
	switch format {
	case Manifest:
		config, problems = validateManifest(&r, document, strings.Split(string(text), "\n"), known)
		return format, config, problems
	case QueuesFile:
		config, problems = ParseEdit(raw, nil)
	default:
		config, problems = parse(nil, raw, strict, surroundings{known.Now, known.Beside, yamlfile.Warning})
	}
	for i := range problems {
		if problems[i].File == string(format) {
			problems[i].File = name
		}
	}
	return format, config, problems
}

// ReadManifest returns the text and the document of a file that may be as large as a ConfigMap.
// The document is nil if the file is empty, unreadable or past a limit.
func ReadManifest(r *yamlfile.Report, raw []byte) ([]byte, *yaml.Node) {
	if len(raw) > MaxManifestBytes {
		r.ErrorAt(yamlfile.Position{}, "the file is larger than %d MiB", MaxManifestBytes>>20).Advise("a configuration may have %d KiB", MaxBytes>>10)
		return nil, nil
	}
	text := plaintext.Of(raw)
	if len(raw) > MaxBytes && !r.CheckSeparators(text, maxManifestSeparators) {
		return nil, nil
	}
	return text, r.ReadDocument(text)
}

var manifestKeys = []string{"apiVersion", "kind", "metadata", "data", "binaryData", "immutable"}

// formatOf goes by the first key that belongs to a format, even if misspelt.
func formatOf(document *yaml.Node) Format {
	if document.Kind != yaml.MappingNode {
		return SettingsFile
	}
	queuesKeys := append(yamlfile.KeysOf[QueuesSpec](), "queues", "placementrules")
	known := slices.Concat(manifestKeys, queuesKeys, yamlfile.KeysOf[Settings]())
	for _, pair := range new(yamlfile.Report).Pairs(document) {
		switch key := wording.Closest(pair.Key.Value, known); {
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
	entries map[string]yamlfile.Pair
	// name is nil if it has none.
	name *yaml.Node
}

func validateManifest(r *yamlfile.Report, document *yaml.Node, lines []string, known Circumstances) (*Config, yamlfile.Problems) {
	m := readManifest(r, document)
	checkYuniKorn(r, m)
	verdict := judge(&corev1.ConfigMap{Data: m.data, BinaryData: m.binary}, known.LastGood, known.Now)
	problems := r.Problems()
	innerLines := map[string][]string{}
	for _, problem := range verdict.Problems {
		if innerLines[problem.File] == nil {
			innerLines[problem.File] = strings.Split(m.data[problem.File], "\n")
		}
		source, present := m.entries[problem.File]
		switch {
		case present && problem.Line == 0:
			problem.Message = wording.Quote(problem.File) + ": " + problem.Message
			problem.File, problem.Line, problem.Column = r.File, source.Key.Line, source.Key.Column
		case present && moveOutward(&problem, source.Value, innerLines[problem.File], lines):
			problem.File = r.File
		default:
			problem.File = r.File + "[" + problem.File + "]"
		}
		problems = append(problems, problem)
	}
	slices.SortStableFunc(problems, func(a, b yamlfile.Problem) int {
		if a.File != b.File {
			return strings.Compare(a.File, b.File)
		}
		return yamlfile.ByPosition(a, b)
	})
	if len(problems.Errors()) > 0 {
		return nil, problems
	}
	return verdict.Config, problems
}

// moveOutward turns a position within a literal block (|) into one in the file around it.
// No other style of scalar keeps its lines.
func moveOutward(problem *yamlfile.Problem, block *yaml.Node, inner, outer []string) bool {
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

func readManifest(r *yamlfile.Report, document *yaml.Node) manifest {
	m := manifest{data: map[string]string{}, binary: map[string][]byte{}, entries: map[string]yamlfile.Pair{}}
	for _, top := range r.Pairs(document) {
		switch key := top.Key.Value; {
		case !slices.Contains(manifestKeys, key):
			r.ErrorAt(yamlfile.PositionOf(top.Key), "unknown key %s in a ConfigMap", wording.Quote(key)).Advise("%s", wording.Suggest(key, manifestKeys))
		case key == "kind" && top.Value.Value != string(Manifest):
			r.ErrorAt(yamlfile.PositionOf(top.Value), "kind %s is not a ConfigMap", wording.Quote(top.Value.Value)).Advise("give the ConfigMap %s alone", ConfigMapName)
			return manifest{}
		case key == "metadata" && top.Value.Kind == yaml.MappingNode:
			m.name = readManifestName(r, top.Value)
		case (key == "data" || key == "binaryData") && !yamlfile.IsNull(top.Value):
			readManifestData(r, top, m)
		}
	}
	return m
}

func readManifestName(r *yamlfile.Report, metadata *yaml.Node) (name *yaml.Node) {
	for _, pair := range r.Pairs(metadata) {
		if pair.Key.Value != "name" {
			continue
		}
		name = pair.Value
		if name.Value == ConfigMapName {
			continue
		}
		// A quite different name is another program's ConfigMap, checked before a move.
		say := r.WarnAt
		if wording.Resembles(pair.Value.Value, ConfigMapName) {
			say = r.ErrorAt
		}
		say(yamlfile.PositionOf(pair.Value), "Tidemark does not read a ConfigMap named %s", wording.Quote(pair.Value.Value)).Advise("name it %s", ConfigMapName)
	}
	return name
}

func readManifestData(r *yamlfile.Report, section yamlfile.Pair, m manifest) {
	if section.Value.Kind != yaml.MappingNode {
		r.ErrorAt(yamlfile.PositionOf(section.Value), "%s cannot be %s", section.Key.Value, yamlfile.Describe(section.Value)).Advise("write a mapping from file names to their text")
		return
	}
	for _, file := range r.Pairs(section.Value) {
		name, at := file.Key.Value, yamlfile.PositionOf(file.Key)
		_, repeated := m.entries[name]
		m.entries[name] = file
		switch {
		case repeated:
			r.ErrorAt(at, "%s is in both data and binaryData", wording.Quote(name)).Advise("keep one")
		case yamlfile.IsNull(file.Value):
		case file.Value.Kind != yaml.ScalarNode:
			r.ErrorAt(at, "%s must be text, not %s", wording.Quote(name), yamlfile.Describe(file.Value)).Advise("write | after the colon")
		case section.Key.Value == "data":
			m.data[name] = file.Value.Value
		default:
			content, err := base64.StdEncoding.DecodeString(file.Value.Value)
			if err != nil {
				r.ErrorAt(at, "%s is not base64", wording.Quote(name)).Advise("encode it, or move it to data")
				continue
			}
			m.binary[name] = content
		}
	}
}
