package config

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
	textunicode "golang.org/x/text/encoding/unicode"
)

// Limits on a document once its aliases are expanded.
const (
	maxNesting       = 64
	maxValues        = 250_000
	maxExpandedBytes = 8 << 20
)

// PlainText returns a file as UTF-8 with Unix line ends and no byte order mark.
func PlainText(raw []byte) []byte {
	if order, wide := utf16Order(raw); wide {
		// What is not UTF-16 after all stays as it is, and is refused for its zero bytes.
		if decoded, err := textunicode.UTF16(order, textunicode.UseBOM).NewDecoder().Bytes(raw); err == nil {
			raw = decoded
		}
	}
	raw = bytes.ReplaceAll(bytes.TrimLeft(raw, "\ufeff"), []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(raw, []byte("\r"), []byte("\n"))
}

// utf16Order recognises UTF-16 by its byte order mark, or by the zero half of a first ASCII character.
func utf16Order(raw []byte) (order textunicode.Endianness, wide bool) {
	switch {
	case len(raw) < 2:
		return order, false
	case raw[0] == 0xfe && raw[1] == 0xff, raw[0] == 0:
		return textunicode.BigEndian, true
	default:
		return textunicode.LittleEndian, raw[0] == 0xff && raw[1] == 0xfe || raw[1] == 0
	}
}

// readDocument returns the one document of a plain text, or nil if it is empty or unreadable.
func (r *report) readDocument(text []byte) *yaml.Node {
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
		r.errorAt(positionOf(documents[1]), "a second YAML document starts here").fix("keep one document in the file")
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
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
	return documents, nil
}

// checkCharacters finds what the YAML parser would refuse without saying where.
func (r *report) checkCharacters(text []byte) bool {
	at := position{1, 1}
	for len(text) > 0 {
		character, size := utf8.DecodeRune(text)
		switch {
		case character == utf8.RuneError && size == 1:
			r.errorAt(at, "byte 0x%02X is not UTF-8", text[0]).fix("save the file as UTF-8")
			return false
		case character == '\n':
			at = position{at.line + 1, 0}
		case character != '\t' && unicode.IsControl(character):
			r.errorAt(at, "control character %U is not allowed", character).fix("remove it, and save the file as UTF-8 text")
			return false
		}
		at.column++
		text = text[size:]
	}
	return true
}

var syntaxPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// reportSyntax places a syntax error. The parser names the line at which the enclosing block
// began, or none, so the culprit is found as the end of the shortest text that fails alike.
func (r *report) reportSyntax(text []byte, failure error) {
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
	r.errorAt(position{culprit + 1, utf8.RuneCountInString(indent) + 1},
		"invalid YAML: %.200s", syntaxPrefix.ReplaceAllString(failure.Error(), "")).fix("%s", fix)
}

type expansion struct{ values, bytes int }

// checkExpansion walks a document as decoding will, so that decoding needs no bounds of its own.
// An alias inside its own anchor ends at the limit on nesting.
func (r *report) checkExpansion(node *yaml.Node, depth int, total *expansion) bool {
	target := resolveAlias(node)
	total.values++
	total.bytes += len(target.Value)
	if depth > maxNesting {
		r.errorAt(positionOf(node), "values are nested more than %d deep", maxNesting).
			fix("flatten them, and check that no alias is used inside its own anchor")
		return false
	}
	if total.values > maxValues || total.bytes > maxExpandedBytes {
		r.errorAt(positionOf(node), "with its aliases expanded the file has more than %d values or %d MiB", maxValues, maxExpandedBytes>>20).
			fix("use fewer values or aliases")
		return false
	}
	for _, child := range target.Content {
		if !r.checkExpansion(child, depth+1, total) {
			return false
		}
	}
	return true
}

// pair is one entry of a mapping.
type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's own entries, then those that its merge keys add.
func (r *report) pairs(mapping *yaml.Node) []pair {
	var all, merged []pair
	lineOf := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := resolveAlias(mapping.Content[i]), resolveAlias(mapping.Content[i+1])
		if key.Kind != yaml.ScalarNode {
			r.errorAt(positionOf(key), "a key must be text, not %s", describe(key)).fix("if this is a template, render it first")
			continue
		}
		if first, repeated := lineOf[key.Value]; repeated {
			r.errorAt(positionOf(key), "key %s is given twice", Quote(key.Value)).
				fix("keep this one or the one %d lines above", key.Line-first)
			continue
		}
		lineOf[key.Value] = key.Line
		if key.ShortTag() == "!!merge" {
			merged = r.mergedPairs(value)
		} else {
			all = append(all, pair{key, value})
		}
	}
	for _, entry := range merged {
		if _, overridden := lineOf[entry.key.Value]; !overridden {
			lineOf[entry.key.Value] = entry.key.Line
			all = append(all, entry)
		}
	}
	return all
}

func (r *report) mergedPairs(value *yaml.Node) []pair {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	var merged []pair
	for _, source := range sources {
		if source = resolveAlias(source); source.Kind == yaml.MappingNode {
			merged = append(merged, r.pairs(source)...)
		} else {
			r.errorAt(positionOf(source), "<< merges mappings, not %s", describe(source)).fix("give it the alias of a mapping")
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

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func positionOf(node *yaml.Node) position { return position{node.Line, node.Column} }

// describe names a node's shape. It never repeats the value, which could be a misplaced token.
func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "empty"
	default:
		return "a single value"
	}
}
