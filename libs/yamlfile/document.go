package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/plaintext"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Limits on a document once its aliases are expanded.
const (
	maxNesting       = 64
	maxValues        = 250_000
	maxExpandedBytes = 8 << 20
)

// ReadDocument returns the one document of a plain text, or nil if it is empty or unreadable.
func (r *Report) ReadDocument(text []byte) *yaml.Node {
	if !r.checkCharacters(text) {
		return nil
	}
	documents, err := parseYAML(text)
	if err != nil {
		r.reportSyntax(text, err)
		return nil
	}
	if len(documents) == 0 {
		return nil
	}
	if len(documents) > 1 {
		r.ErrorAt(PositionOf(documents[1]), "a second YAML document starts here").Advise("keep one document in the file")
	}
	if !r.checkExpansion(documents[0], 1, new(expansion)) {
		return nil
	}
	return documents[0]
}

// parseYAML returns the first two documents that have content.
func parseYAML(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for parser := yaml.NewDecoder(bytes.NewReader(text)); len(documents) < 2; {
		var document yaml.Node
		if err := parser.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !IsNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
	return documents, nil
}

// checkCharacters finds what the YAML parser would refuse without saying where.
func (r *Report) checkCharacters(text []byte) bool {
	at := Position{1, 1}
	for len(text) > 0 {
		character, size := utf8.DecodeRune(text)
		switch {
		case character == utf8.RuneError && size == 1:
			r.ErrorAt(at, "byte 0x%02X is not UTF-8", text[0]).Advise("save the file as UTF-8")
			return false
		case character == '\n':
			at = Position{at.Line + 1, 0}
		case character == 0:
			r.ErrorAt(at, "%v", plaintext.ErrZeroByte).Advise("save it as UTF-8")
			return false
		case character != '\t' && unicode.IsControl(character):
			r.ErrorAt(at, "control character %U is not allowed", character).Advise("remove it, and save the file as UTF-8 text")
			return false
		}
		at.Column++
		text = text[size:]
	}
	return true
}

var syntaxPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// reportSyntax places a syntax error. The parser names the line at which the enclosing block
// began, or none, so the culprit is found as the end of the shortest text that fails alike.
func (r *Report) reportSyntax(text []byte, failure error) {
	lines := bytes.SplitAfter(bytes.TrimRight(text, "\n"), []byte("\n"))
	ends, end := make([]int, len(lines)), 0
	for i, line := range lines {
		end += len(line)
		ends[i] = end
	}
	culprit := sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseYAML(text[:ends[i]])
		return err != nil && err.Error() == failure.Error()
	})
	line := string(lines[culprit])
	indent := line[:len(line)-len(strings.TrimLeftFunc(line, unicode.IsSpace))]

	fix := "check the indentation, quotes and brackets here"
	switch {
	case strings.Trim(indent, " \n") != "":
		fix = "indent with plain spaces only"
	case bytes.ContainsRune(text[:ends[culprit]], '\u00a0'):
		fix = "replace the no-break spaces (U+00A0) on or above this line with plain ones"
	case strings.HasPrefix(line[len(indent):], "```"):
		fix = "remove the Markdown fence"
	case strings.Contains(line, "{{"):
		fix = "if this is a template, render it first"
	case strings.Contains(line, "*"):
		fix = `quote a value that starts with *, as in "*", and define an anchor before its alias`
	}
	r.ErrorAt(Position{culprit + 1, utf8.RuneCountInString(indent) + 1},
		"invalid YAML: %.200s", syntaxPrefix.ReplaceAllString(failure.Error(), "")).Advise("%s", fix)
}

type expansion struct{ values, bytes int }

// checkExpansion walks a document as decoding will, so that decoding needs no bounds of its own.
// An alias inside its own anchor ends at the limit on nesting.
func (r *Report) checkExpansion(node *yaml.Node, depth int, total *expansion) bool {
	target := resolveAlias(node)
	total.values++
	total.bytes += len(target.Value)
	if depth > maxNesting {
		r.ErrorAt(PositionOf(node), "values are nested more than %d deep", maxNesting).
			Advise("flatten them, and check that no alias is used inside its own anchor")
		return false
	}
	if total.values > maxValues || total.bytes > maxExpandedBytes {
		r.ErrorAt(PositionOf(node), "with its aliases expanded the file has more than %d values or %d MiB", maxValues, maxExpandedBytes>>20).
			Advise("use fewer values or aliases")
		return false
	}
	for _, child := range target.Content {
		if !r.checkExpansion(child, depth+1, total) {
			return false
		}
	}
	return true
}

// Pair is one entry of a mapping.
type Pair struct{ Key, Value *yaml.Node }

// Pairs returns a mapping's own entries, then those that its merge keys add.
func (r *Report) Pairs(mapping *yaml.Node) []Pair {
	var all, merged []Pair
	lineOf := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := resolveAlias(mapping.Content[i]), resolveAlias(mapping.Content[i+1])
		if key.Kind != yaml.ScalarNode {
			r.ErrorAt(PositionOf(key), "a key must be text, not %s", Describe(key)).Advise("if this is a template, render it first")
			continue
		}
		if first, repeated := lineOf[key.Value]; repeated {
			r.ErrorAt(PositionOf(key), "key %s is given twice", wording.Quote(key.Value)).
				Advise("keep this one or the one %d lines above", key.Line-first)
			continue
		}
		lineOf[key.Value] = key.Line
		if key.ShortTag() == "!!merge" {
			merged = r.mergedPairs(value)
		} else {
			all = append(all, Pair{key, value})
		}
	}
	for _, entry := range merged {
		if _, overridden := lineOf[entry.Key.Value]; !overridden {
			lineOf[entry.Key.Value] = entry.Key.Line
			all = append(all, entry)
		}
	}
	return all
}

func (r *Report) mergedPairs(value *yaml.Node) []Pair {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var merged []Pair
	for _, source := range sources {
		source = resolveAlias(source)
		if source.Kind == yaml.MappingNode {
			merged = append(merged, r.Pairs(source)...)
		} else {
			r.ErrorAt(PositionOf(source), "<< merges mappings, not %s", Describe(source)).Advise("give it the alias of a mapping")
		}
	}
	return merged
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether a node is an empty value.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// PositionOf returns where a node starts.
func PositionOf(node *yaml.Node) Position { return Position{node.Line, node.Column} }

// Describe names a node's shape. It never repeats the value, which could be a misplaced token.
func Describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case IsNull(node):
		return "empty"
	default:
		return "a single value"
	}
}
