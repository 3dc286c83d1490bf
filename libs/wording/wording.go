// Package wording writes durations and counts the same way in every message.
package wording

import (
	"fmt"
	"strings"
	"time"
)

var withoutZeros = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// Duration reads like "45s", "4m30s" or "2h", and is valid as a flag or a setting. Round it first.
func Duration(d time.Duration) string { return withoutZeros.Replace(d.String()) }

// Count reads like "1 pod" or "3 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
