// Package wording writes durations, counts and other people's text the same way in every message.
package wording

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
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

// Escape spells out control characters, line breaks and invisible formatting as Go does.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}
