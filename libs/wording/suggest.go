package wording

import (
	"strings"

	"github.com/hbollon/go-edlib"
)

// Closest returns the candidate of which word is a likely misspelling, or "".
func Closest(word string, candidates []string) string {
	best, least := "", 2+len(word)/5
	for _, candidate := range candidates {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= least {
			continue
		}
		if edits := slips(word, candidate); edits < least {
			best, least = candidate, edits
		}
	}
	return best
}

// Resembles reports whether a name is within two slips of another, whatever their case.
func Resembles(name, other string) bool {
	return max(len(name)-len(other), len(other)-len(name)) <= 2 && slips(name, other) <= 2
}

// Suggest is the fix for a word that should have been one of the candidates.
func Suggest(word string, candidates []string) string {
	if match := Closest(word, candidates); match != "" {
		return "did you mean " + Quote(match) + "?"
	}
	return "use one of: " + strings.Join(candidates, ", ")
}

// slips counts a swap of two neighbours as one edit, so that "naem" is close to "name".
func slips(a, b string) int {
	return edlib.OSADamerauLevenshteinDistance(strings.ToLower(a), strings.ToLower(b))
}
