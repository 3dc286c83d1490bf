package reporting

import (
	"slices"
	"strings"

	"github.com/tidemark-dev/tidemark/libs/resources"
	"github.com/tidemark-dev/tidemark/libs/state"
)

// maxListBytes bounds one list of resources as JSON. A status has 14, and must fit one message. A list that an edit
// may have always fits; a stored configuration, a namespace's annotation or the requests of many pods may not.
const maxListBytes = 48 << 10

// encodedBytes is at least what an amount takes in JSON.
func encodedBytes(name string) int {
	const punctuationAndDigits, longestEscape = 24, 6
	if strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(`"\<>&`, c) }) {
		return longestEscape*len(name) + punctuationAndDigits
	}
	return len(name) + punctuationAndDigits
}

// abridged returns the amounts that fit. CPU, memory and pods come first, then what is in use, then the rest by name.
func abridged(list resources.List, inUse func(name string) bool) resources.List {
	size := 0
	for _, amount := range list {
		size += encodedBytes(amount.Name)
	}
	if size <= maxListBytes {
		return list
	}
	basic := func(name string) bool {
		return name == resources.CPU || name == resources.Memory || name == resources.Pods
	}
	kept, room := map[string]bool{}, maxListBytes
	for _, wanted := range []func(string) bool{basic, inUse, func(string) bool { return true }} {
		for _, amount := range list {
			if size := encodedBytes(amount.Name); size <= room && !kept[amount.Name] && wanted(amount.Name) {
				kept[amount.Name], room = true, room-size
			}
		}
	}
	return slices.Clone(slices.DeleteFunc(slices.Clone(list), func(amount resources.Amount) bool { return !kept[amount.Name] }))
}

// abridge makes a standing, and the further lists of its status, fit one message. Usage keeps first what is limited.
func abridge(standing *state.Standing, more ...*resources.List) {
	cut := func(list *resources.List, first func(string) bool) {
		kept := abridged(*list, first)
		*list, standing.Abridged = kept, standing.Abridged || len(kept) < len(*list)
	}
	for _, list := range append(more, &standing.Max) {
		cut(list, func(name string) bool { return standing.Used.Get(name)+standing.Granted.Get(name) > 0 })
	}
	shares := []*state.Share{&standing.Share}
	for i := range standing.Holders {
		shares = append(shares, &standing.Holders[i].Share)
	}
	limited := func(name string) bool {
		_, named := standing.Max.Lookup(name)
		return named
	}
	for _, share := range shares {
		cut(&share.Used, limited)
		cut(&share.Granted, limited)
	}
}
