// Package wording writes durations, counts and other people's text the same way in every message.
package wording

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

var withoutZeros = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// Duration reads like "45s", "4m30s" or "2h", and is valid as a flag or a setting. Round it first.
func Duration(d time.Duration) string { return withoutZeros.Replace(d.String()) }

// Roughly is Duration as kubectl rounds an age, for reading at a glance.
func Roughly(d time.Duration) string { return duration.HumanDuration(d) }

// Count reads like "1 pod" or "3 pods".
func Count[N int | int32 | int64](n N, noun string) string {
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

// Quote makes a user's text safe and short enough for a one-line message.
func Quote(text string) string {
	const longest = 100
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return strconv.Quote(text)
}
