package config

import (
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// Fraction is in thousandths.
type Fraction int64

// maxCharge bounds a Fraction, in whole units.
const maxCharge = 1000

// fractionText bounds the digits, so that thousandths fit an int64.
var fractionText = regexp.MustCompile(`^(?:(\d{1,15})(m|/\d{1,15})?|(\d{0,15})\.(\d{1,3})0*)$`)

// hasParts reports whether a resource is a device of which a part can be charged.
func hasParts(name string) bool {
	return name != resources.CPU && resources.Unit(name) == resources.Thousandths
}

// parseThousandths reads 1, 0.25, 250m or 1/7. It rounds down, so that seven sevenths fit one, but never to nothing.
func parseThousandths(text string) (int64, bool) {
	parts := fractionText.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, false
	}
	number := func(digits string) int64 {
		value, _ := strconv.ParseInt(digits, 10, 64)
		return value
	}
	switch whole, suffix := number(parts[1]), parts[2]; {
	case parts[4] != "":
		return number(parts[3] + (parts[4] + "00")[:3]), true
	case suffix == "":
		return whole * resources.Thousandths, true
	case suffix == "m":
		return whole, true
	default:
		divisor := number(suffix[1:])
		value := whole * resources.Thousandths / max(1, divisor)
		return value, divisor > 0 && (value > 0 || whole == 0)
	}
}

func (d *decoder) readFraction(node *yaml.Node, f yamlfile.Field) Fraction {
	const wanted = "a number from 0.001 to 1000, such as 1, 0.25, 250m or 1/7"
	if !d.Expect(node, yaml.ScalarNode, f, wanted) {
		return 0
	}
	value, ok := parseThousandths(node.Value)
	if !ok || value <= 0 || value > maxCharge*resources.Thousandths {
		d.ErrorAt(yamlfile.PositionOf(node), "%s cannot be %s", f.Key, yamlfile.Describe(node)).Advise("write %s", wanted)
	}
	return Fraction(value)
}
