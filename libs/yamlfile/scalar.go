package yamlfile

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Scalars are read from their text, so quotes make no difference.

func (d *Decoder) readBool(node *yaml.Node, f Field) bool {
	if !d.Expect(node, yaml.ScalarNode, f, "true or false") {
		return false
	}
	switch strings.ToLower(strings.TrimSpace(node.Value)) {
	case "true", "yes", "y", "on":
		return true
	case "false", "no", "n", "off":
	default:
		d.ErrorAt(PositionOf(node), "%s cannot be %s", f.Key, wording.Quote(node.Value)).Advise("write true or false")
	}
	return false
}

// Decimal is the form of a number. It leaves out leading zeros, which mean octal to some YAML readers and not to others.
var Decimal = regexp.MustCompile(`^\+?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)

func (d *Decoder) readNumber(node *yaml.Node, f Field) float64 {
	if !d.Expect(node, yaml.ScalarNode, f, "a number") {
		return 0
	}
	text := strings.TrimSpace(node.Value)
	least, _ := strconv.ParseFloat(f.Tag.Get("min"), 64)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !Decimal.MatchString(text) || number < least || number > math.MaxInt32 {
		d.ErrorAt(PositionOf(node), "%s cannot be %s", f.Key, wording.Quote(node.Value)).
			Advise("write a number from %v to %d, without separators or leading zeros", least, math.MaxInt32)
		return 0
	}
	return number
}

func (d *Decoder) readCount(node *yaml.Node, f Field) int64 {
	number := d.readNumber(node, f)
	if number != math.Trunc(number) {
		d.ErrorAt(PositionOf(node), "%s cannot be %s", f.Key, wording.Quote(node.Value)).Advise("write a whole number")
		return 0
	}
	return int64(number)
}

// MaxDuration keeps sums of times and durations from overflowing.
const MaxDuration = 10 * 365 * 24 * time.Hour

func (d *Decoder) readDuration(node *yaml.Node, f Field) time.Duration {
	const example = "a duration in s, m or h, such as 90s, 15m or 1h30m"
	if !d.Expect(node, yaml.ScalarNode, f, example) {
		return 0
	}
	least, _ := time.ParseDuration(f.Tag.Get("min"))
	duration, err := time.ParseDuration(strings.TrimSpace(node.Value))
	switch {
	case err != nil:
		d.ErrorAt(PositionOf(node), "%s cannot be %s", f.Key, wording.Quote(node.Value)).Advise("write %s", example)
	case duration < least || duration > MaxDuration:
		d.ErrorAt(PositionOf(node), "%s cannot be %s", f.Key, wording.Quote(node.Value)).Advise("write at least %s and at most ten years", least)
	default:
		return duration
	}
	return 0
}

func (d *Decoder) readText(node *yaml.Node, f Field) string {
	if !d.Expect(node, yaml.ScalarNode, f, "a text") || d.tooLong(node, f) {
		return ""
	}
	if node.Value == "" && f.Required() {
		d.ErrorAt(PositionOf(node), "%s cannot be empty", f.Key).Advise("give it a value")
		return ""
	}
	// Templates write "" for a key that is not set. In a list it has no such meaning.
	if node.Value == "" && !f.inList {
		return f.Tag.Get("default")
	}
	if words := f.Words(); len(words) > 0 {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, node.Value) })
		if i < 0 {
			d.ErrorAt(PositionOf(node), "%s cannot be %s", f.Key, wording.Quote(node.Value)).Advise("%s", wording.Suggest(node.Value, words))
			return ""
		}
		return words[i]
	}
	if format := f.Tag.Get("is"); format != "" {
		d.checkFormat(node, f.Key, format)
	}
	return node.Value
}

// Format is a kind of text that a field's "is" tag can ask for.
type Format struct {
	Valid func(string) bool
	// Wanted follows "write" in the advice.
	Wanted string
	// Secret keeps a refused text out of the message, since it may hold a token or password.
	Secret bool
	// Keys names the format of the keys of a map whose values have this one, if they have any.
	Keys string
}

func (d *Decoder) checkFormat(node *yaml.Node, what, name string) {
	switch format := d.schema.Formats[name]; {
	case format.Valid(node.Value):
	case format.Secret:
		d.ErrorAt(PositionOf(node), "%s is not valid", what).Advise("write %s", format.Wanted)
	default:
		d.ErrorAt(PositionOf(node), "%s cannot be %s", what, wording.Quote(node.Value)).Advise("write %s", format.Wanted)
	}
}
