package warming

import (
	"strconv"
	"strings"
)

// numbering finds the lowest number that no placeholder or write has in its name.
type numbering struct {
	stem string
	// Every number below next was found taken, and freed has those that may since have come free.
	next  int
	freed sortedSet[int]
}

func (b *buffer) nameIsTaken(name string) bool {
	return len(b.named[name]) > 0 || b.writes[name] != nil
}

// freeName returns the name for the next placeholder. The buffer must have a seat.
func (b *buffer) freeName() string {
	n := &b.numbers
	if n.stem != b.seat.stem {
		*n = numbering{stem: b.seat.stem}
	}
	for number, found := n.freed.least(); found; number, found = n.freed.least() {
		if name := b.seat.name(number); !b.nameIsTaken(name) {
			return name
		}
		n.freed.remove(number)
	}
	for ; ; n.next++ {
		if name := b.seat.name(n.next); !b.nameIsTaken(name) {
			return name
		}
	}
}

// release notes that a placeholder or a write no longer has a name.
func (n *numbering) release(name string) {
	if suffix, ours := strings.CutPrefix(name, n.stem+"-"); ours {
		if number, err := strconv.Atoi(suffix); err == nil && number >= 0 && number < n.next {
			n.freed.add(number)
		}
	}
}
