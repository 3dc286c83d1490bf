package calendar

import (
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/wording"
)

// Size is what an event asks for. At most one of its counts is above zero.
type Size struct {
	Seats, Replicas, Nodes int
	// Given tells "seats: 0" from an event that names no size.
	Given bool
}

const maxSizePhrases = 8

var (
	// A count may have digits after a separator, so that "1,200" or "30-40" is refused, and not read as its start.
	sizePhrase = regexp.MustCompile(`(?i)\b(seats|replicas|nodes)[*\pZ\t]*[:=：][*\pZ\t]*(\d+(?:[.,'’–-]\d+|\pZ\d{3}\b)*\w*|\S{0,20})`)
	lineBreak  = regexp.MustCompile(`(?i)</?(br|p|div|li|tr|h\d)\b[^<>]*>`)
	tag        = regexp.MustCompile(`</?[A-Za-z][^<>]*>`)
)

// withoutMarkup reads a description as Google Calendar keeps it, which is HTML once anything in it is formatted.
func withoutMarkup(text string) string {
	return html.UnescapeString(tag.ReplaceAllString(lineBreak.ReplaceAllString(text, "\n"), " "))
}

// readSize takes the size from the first text of an event that has one. Of several, seats count before
// the others, since a lesson may well speak of nodes, and then the first.
func readSize(event *component) (Size, *fault) {
	var unreadable *fault
	for _, name := range []string{"DESCRIPTION", "X-ALT-DESC", "SUMMARY"} {
		p := event.first(name)
		phrases := sizePhrase.FindAllStringSubmatch(withoutMarkup(p.value), maxSizePhrases)
		size := Size{Given: true}
		for _, unit := range []struct {
			name  string
			count *int
		}{{"seats", &size.Seats}, {"replicas", &size.Replicas}, {"nodes", &size.Nodes}} {
			for _, phrase := range phrases {
				isProse := unit.count != &size.Seats && !strings.ContainsAny(phrase[2], "0123456789")
				if isProse || !strings.EqualFold(phrase[1], unit.name) {
					continue
				}
				count, err := strconv.Atoi(phrase[2])
				if err == nil && count >= 0 && count <= cluster.MaxSeats {
					*unit.count = count
					return size, nil
				}
				unreadable = &fault{p.line, fmt.Sprintf("%s cannot be %s, only a whole number up to %d", unit.name, wording.Quote(phrase[2]), cluster.MaxSeats)}
			}
			if unreadable != nil {
				return Size{}, unreadable
			}
		}
	}
	return Size{}, nil
}
