package ledger

import (
	"context"
	"slices"
	"strings"
)

// Erased stands in for a name that was erased. No queue or namespace can have it.
const Erased = "(erased)"

// Erasure says whose name is to go.
type Erasure struct {
	User string
	// Names are further ones that point to the user, as their own namespace's does. They go from every row.
	Names []string
}

// Erase takes a user's name out of every table, and returns in how many it was. The figures stay, under Erased, so that the totals and the bill do.
func (s *Store) Erase(ctx context.Context, erasure Erasure) (count int, err error) {
	for _, in := range []section{days, hours} {
		periods, err := s.periods(ctx, in)
		for at := 0; at < len(periods) && err == nil; at++ {
			found := false
			err = s.update(ctx, func(*Head) ([]change, error) {
				table, err := s.table(ctx, in, periods[at])
				if found = table != nil && slices.ContainsFunc(table.keys, erasure.changes); !found {
					return nil, err
				}
				var erased Table
				erased.Fold(table, 1, func(key Key) (Key, bool) { return erasure.apply(key), true })
				return []change{{in, periods[at].field(), erased.Pack()}}, nil
			})
			if found && err == nil {
				count++
			}
		}
		if err != nil {
			return count, err
		}
	}
	return count, nil
}

func (e Erasure) changes(key Key) bool { return e.apply(key) != key }

// apply also erases, in the user's own rows, a namespace, a group or a level of the queue that is named after them.
func (e Erasure) apply(key Key) Key {
	names := e.Names
	if key.User == e.User {
		// That is how a placement rule spells a user's queue.
		key.User, names = Erased, append([]string{e.User, strings.ReplaceAll(e.User, ".", "_dot_")}, names...)
	}
	if len(names) == 0 {
		return key
	}
	erase := func(list, separator string, from int) string {
		parts := strings.Split(list, separator)
		for at := from; at < len(parts); at++ {
			if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, parts[at]) }) {
				parts[at] = Erased
			}
		}
		return strings.Join(parts, separator)
	}
	key.Queue, key.Group, key.Namespace = erase(key.Queue, ".", 1), erase(key.Group, ",", 0), erase(key.Namespace, ",", 0)
	return key
}
