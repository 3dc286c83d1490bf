package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark-dev/tidemark/schemas"
)

// EventNames returns the name of every public event.
func EventNames() (names []string) {
	for _, data := range schemas.All() {
		names = append(names, string(data.EventName()))
	}
	return names
}

// ExpandEventNames takes whole names, and first words that stand for all the names that they start.
func ExpandEventNames(words []string) (names []schemas.Name, err error) {
	for _, word := range words {
		matches := slices.DeleteFunc(EventNames(), func(name string) bool { return !strings.HasPrefix(name+".", word+".") })
		if len(matches) == 0 {
			return nil, fmt.Errorf("there is no event %.80q: want one of %s", word, strings.Join(EventNames(), ", "))
		}
		for _, name := range matches {
			names = append(names, schemas.Name(name))
		}
	}
	return names, nil
}

// ParseSince reads --since. It returns the zero time for the whole history.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if text == "all" {
		return time.Time{}, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 12); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if start, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return start, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since is %.80q: want a duration such as 10m or 2d, a time such as 2026-01-02T15:04:05Z, or all", text)
}
