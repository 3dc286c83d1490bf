package config

import (
	"regexp/syntax"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark-dev/tidemark/libs/yamlfile"
)

// The limits of an edit, beside the tags "most" and "longest". They are far above real use. They keep each record
// and event within one message, and the work of reading in proportion to the text.
const (
	// MaxResources bounds the resources of one quota, node or seat.
	MaxResources = 128
	// maxPoolNameBytes is for all names together, since an attempt may name every pool.
	maxPoolNameBytes = 64 << 10
	maxListedNames   = 500_000
	// maxPatternSteps is for all regular expressions together. A few bytes can ask for a thousand steps.
	maxPatternSteps = 200_000
	// maxManifestSeparators leaves room for the largest files, twice.
	maxManifestSeparators = 400_000
)

// resourceEntries returns the pairs of a mapping from resources to amounts.
func (d *decoder) resourceEntries(node *yaml.Node, f yamlfile.Field) []yamlfile.Pair {
	entries := d.Entries(node, f)
	if len(entries) > MaxResources && d.Exceeds(yamlfile.PositionOf(node), "keep those that pods request", "%s names more than %d resources", f.Key, MaxResources) {
		return nil
	}
	return entries
}

// patternSteps is about the length of a regular expression's program, found without compiling it.
// A class of characters counts for its ranges too.
func patternSteps(pattern *syntax.Regexp) int {
	steps := 1 + len(pattern.Rune)
	for _, part := range pattern.Sub {
		steps += patternSteps(part)
	}
	if pattern.Op == syntax.OpRepeat {
		steps *= max(1, pattern.Min, pattern.Max)
	}
	return min(steps, maxPatternSteps+1)
}
