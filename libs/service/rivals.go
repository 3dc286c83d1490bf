package service

import (
	"slices"

	"github.com/spf13/pflag"
)

const rivalsAnnotation = "tidemark.dev/rivals"

// MarkRivals says that a flag and each of the others ask for opposite things. Where one is on the command
// line, the variable of the other is not read: it may have been set for another command, or another cluster.
func MarkRivals(flags *pflag.FlagSet, name string, others ...string) {
	add := func(flag *pflag.Flag, rival string) {
		_ = flags.SetAnnotation(flag.Name, rivalsAnnotation, append(flag.Annotations[rivalsAnnotation], rival))
	}
	for _, other := range others {
		add(flags.Lookup(name), other)
		add(flags.Lookup(other), name)
	}
}

// settleRivals has the rivals of the flags that were given count as given too, with the values that they have.
func settleRivals(flags *pflag.FlagSet) {
	var outranked []string
	flags.Visit(func(given *pflag.Flag) { outranked = slices.Concat(outranked, given.Annotations[rivalsAnnotation]) })
	for _, name := range outranked {
		flags.Lookup(name).Changed = true
	}
}
