package config

import (
	"math"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Scalars are read from their text, so quotes make no difference.

func (d *decoder) readBool(node *yaml.Node, f field) bool {
	if !d.expect(node, yaml.ScalarNode, f, "true or false") {
		return false
	}
	switch strings.ToLower(strings.TrimSpace(node.Value)) {
	case "true", "yes", "y", "on":
		return true
	case "false", "no", "n", "off":
	default:
		d.errorAt(positionOf(node), "%s cannot be %s", f.key, Quote(node.Value)).fix("write true or false")
	}
	return false
}

// decimal leaves out leading zeros, which mean octal to some YAML readers and not to others.
var decimal = regexp.MustCompile(`^\+?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)

func (d *decoder) readNumber(node *yaml.Node, f field) float64 {
	if !d.expect(node, yaml.ScalarNode, f, "a number") {
		return 0
	}
	text := strings.TrimSpace(node.Value)
	least, _ := strconv.ParseFloat(f.tag.Get("min"), 64)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimal.MatchString(text) || number < least || number > math.MaxInt32 {
		d.errorAt(positionOf(node), "%s cannot be %s", f.key, Quote(node.Value)).
			fix("write a number from %v to %d, without separators or leading zeros", least, math.MaxInt32)
		return 0
	}
	return number
}

func (d *decoder) readCount(node *yaml.Node, f field) int64 {
	number := d.readNumber(node, f)
	if number != math.Trunc(number) {
		d.errorAt(positionOf(node), "%s cannot be %s", f.key, Quote(node.Value)).fix("write a whole number")
		return 0
	}
	return int64(number)
}

// maxDuration keeps sums of times and durations from overflowing.
const maxDuration = 10 * 365 * 24 * time.Hour

func (d *decoder) readDuration(node *yaml.Node, f field) time.Duration {
	const example = "a duration in s, m or h, such as 90s, 15m or 1h30m"
	if !d.expect(node, yaml.ScalarNode, f, example) {
		return 0
	}
	least, _ := time.ParseDuration(f.tag.Get("min"))
	duration, err := time.ParseDuration(strings.TrimSpace(node.Value))
	switch {
	case err != nil:
		d.errorAt(positionOf(node), "%s cannot be %s", f.key, Quote(node.Value)).fix("write %s", example)
	case duration < least || duration > maxDuration:
		d.errorAt(positionOf(node), "%s cannot be %s", f.key, Quote(node.Value)).fix("write at least %s and at most ten years", least)
	default:
		return duration
	}
	return 0
}

func (d *decoder) readText(node *yaml.Node, f field) string {
	if !d.expect(node, yaml.ScalarNode, f, "a text") {
		return ""
	}
	if node.Value == "" && f.required() {
		d.errorAt(positionOf(node), "%s cannot be empty", f.key).fix("give it a value")
		return ""
	}
	// Templates write "" for a key that is not set. In a list it has no such meaning.
	if node.Value == "" && !strings.HasPrefix(f.key, entryOf) {
		return f.tag.Get("default")
	}
	if words := f.words(); len(words) > 0 {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, node.Value) })
		if i < 0 {
			d.errorAt(positionOf(node), "%s cannot be %s", f.key, Quote(node.Value)).fix("%s", suggest(node.Value, words))
			return ""
		}
		return words[i]
	}
	if format := f.tag.Get("is"); format != "" {
		d.checkFormat(node, f.key, format)
	}
	return node.Value
}

// textFormat is a kind of text that a field's "is" tag can ask for.
type textFormat struct {
	valid  func(string) bool
	wanted string
	// secret keeps a refused text out of the message, since it may hold a token or password.
	secret bool
}

var textFormats = map[string]textFormat{
	"dnsLabel":   {valid: passes(validation.IsDNS1123Label), wanted: "up to 63 lowercase letters, digits and inner dashes"},
	"labelKey":   {valid: passes(validation.IsQualifiedName), wanted: "a Kubernetes label key, such as example.com/team"},
	"labelValue": {valid: passes(validation.IsValidLabelValue), wanted: "up to 63 letters and digits, with - _ or . between them"},
	"word":       {valid: regexp.MustCompile(`^[[:graph:]]{1,512}$`).MatchString, wanted: "up to 512 ASCII characters without spaces"},
	"queuePath":  {valid: isQueuePath, wanted: "a queue's full path, such as root.students"},
	"envName":    {valid: regexp.MustCompile(`^[A-Za-z_]\w*$`).MatchString, wanted: "the name of an environment variable, not its value", secret: true},
	"url":        {valid: isPlainURL, wanted: "an http:// or https:// URL without credentials, query or fragment", secret: true},
}

func (d *decoder) checkFormat(node *yaml.Node, what, name string) {
	switch format := textFormats[name]; {
	case format.valid(node.Value):
	case format.secret:
		d.errorAt(positionOf(node), "%s is not valid", what).fix("write %s", format.wanted)
	default:
		d.errorAt(positionOf(node), "%s cannot be %s", what, Quote(node.Value)).fix("write %s", format.wanted)
	}
}

func passes(complaints func(string) []string) func(string) bool {
	return func(text string) bool { return len(complaints(text)) == 0 }
}

func isPlainURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") &&
		parsed.Hostname() != "" && parsed.User == nil && !strings.ContainsAny(text, "?# ")
}
