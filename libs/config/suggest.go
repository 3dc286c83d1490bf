package config

import "strings"

// Closest returns the candidate of which word is a likely misspelling, or "".
func Closest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, least := "", 2+len(word)/5
	for _, candidate := range candidates {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= least {
			continue
		}
		if edits := editDistance(word, strings.ToLower(candidate)); edits < least {
			best, least = candidate, edits
		}
	}
	return best
}

// Resembles reports whether a name is within two slips of another, whatever their case.
func Resembles(name, other string) bool {
	const slips = 2
	return max(len(name)-len(other), len(other)-len(name)) <= slips && editDistance(strings.ToLower(name), strings.ToLower(other)) <= slips
}

// suggest is the fix for a word that should have been one of the candidates.
func suggest(word string, candidates []string) string {
	if match := Closest(word, candidates); match != "" {
		return "did you mean " + Quote(match) + "?"
	}
	return "use one of: " + strings.Join(candidates, ", ")
}

// editDistance counts insertions, deletions, substitutions and swaps of neighbours.
func editDistance(a, b string) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range len(b) {
			edits := last[j]
			if a[i] != b[j] {
				edits = 1 + min(edits, last[j+1], row[j])
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				edits = min(edits, older[j-1]+1)
			}
			row[j+1] = edits
		}
	}
	return row[len(b)]
}
